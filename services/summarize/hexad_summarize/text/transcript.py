"""The task's input: who said what, and when."""

import math
import re
import unicodedata
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from hexad.schema import Schema

MOST_CHARACTERS = 5_000_000  # about a hundred hours of talk
MOST_UTTERANCES = 200_000
LONGEST_NAME = 200
CLOCK = r"(?:\d{1,3}:)?\d{1,3}:\d{1,2}(?:[.,]\d{1,9})?"
_UNSEEN = re.compile(r"\x1b\[[\d;]{0,20}m|[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]")


def tidy(text: str) -> str:
    """Accents in one piece, and no terminal colours or invisible marks."""
    return unicodedata.normalize("NFC", _UNSEEN.sub("", text))


def seconds(clock: str) -> float:
    parts = reversed(clock.replace(",", ".").split(":"))
    return round(sum(float(part) * 60**place for place, part in enumerate(parts)), 3)


def clock(time: float) -> str:
    minutes, second = divmod(math.floor(time), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def _time(value: Any) -> Any:
    if hasattr(value, "total_seconds"):  # a spreadsheet's duration
        return value.total_seconds()
    text = str(value).strip()
    if re.fullmatch(rf"{CLOCK}|\d+,\d+", text):
        return seconds(text)
    return None if text.lower() in ("", "na", "n/a", "nan") else value


def _name(value: Any) -> Any:
    return " ".join(tidy(str(value)).split()) or None if isinstance(value, str | int) else value


Time = Annotated[Annotated[float, Field(ge=0)] | None, BeforeValidator(_time)]
Name = Annotated[Annotated[str, Field(max_length=LONGEST_NAME)] | None, BeforeValidator(_name)]


class Utterance(Schema):
    """One turn or caption of a transcript."""

    speaker: Name = None
    start: Time = Field(None, description="seconds, or a clock time such as 0:12:30")
    end: Time = None
    text: Annotated[str, AfterValidator(tidy)]
