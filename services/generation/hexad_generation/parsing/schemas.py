"""What rst-parse takes and gives."""

from typing import Any, Literal, Self

import orjson
from pydantic import Field, model_validator

from hexad.schema import Schema
from hexad.task import Output
from hexad_generation.parsing.trees import Node

MAX_CHARACTERS = 5_000_000  # characters
Kind = Literal["text", "heading", "row", "code", "link"]
UNITS = "a list of texts, or of {start, end} in the text"


class Span(Schema):
    """Where a unit is in its text."""

    start: int = Field(description="in characters (Unicode code points), from 0")
    end: int = Field(description="one past its last character")


class Document(Schema):
    """A text to parse. If it has `units` that are texts, `text` may be left out."""

    text: str = Field(max_length=MAX_CHARACTERS)
    units: list[Span] | None = Field(None, description=f"your own, to build the tree over: {UNITS}")
    markdown: bool | None = Field(None, description="otherwise told from the text")

    @model_validator(mode="before")
    @classmethod
    def _locate_units(cls, given: Any) -> Any:
        if not isinstance(given, dict) or (units := given.get("units")) is None:
            return given
        try:
            units = orjson.loads(units) if isinstance(units, str) else units  # a table's cell
        except orjson.JSONDecodeError:
            units = None
        if not isinstance(units, list) or not units:
            raise ValueError(f"units: give {UNITS}; in a table, as JSON")
        units = [x.get("text", x) if isinstance(x, dict) and "start" not in x else x for x in units]
        if not all(isinstance(unit, str) for unit in units):
            return given | {"units": list(map(_as_span, units))}
        if not (text := given.get("text")):
            given = {"markdown": False} | given | {"text": (text := " ".join(units))}
        return given | {"units": _found(units, text) if isinstance(text, str) else None}

    @model_validator(mode="after")
    def _units_in_order(self) -> Self:
        done = 0
        for index, unit in enumerate(self.units or ()):
            if not done <= unit.start <= unit.end <= len(self.text):
                raise ValueError(
                    f"units[{index}]: {unit.start} to {unit.end} is not within {done} to "
                    f"{len(self.text)}; give them in order and without overlap, in characters"
                )
            if not self.text[unit.start : unit.end].strip():
                raise ValueError(f"units[{index}]: it is empty; leave it out")
            done = unit.end
        return self


def _as_span(unit: Any) -> Any:
    is_pair = isinstance(unit, list | tuple) and len(unit) == 2
    return {"start": unit[0], "end": unit[1]} if is_pair else unit


def _found(units: list[str], text: str) -> list[Span]:
    """Each unit's next place in the text, however its words are spaced there."""
    places = [index for index, letter in enumerate(text[:MAX_CHARACTERS]) if not letter.isspace()]
    letters, spans, done = "".join(text.split()), [], 0
    for index, unit in enumerate(units):
        if not (own := "".join(unit.split())):
            raise ValueError(f"units[{index}]: it is empty; leave it out")
        if (start := letters.find(own, done, len(places))) < 0:
            raise ValueError(f"units[{index}]: it is not in the text after the unit before it")
        done = start + len(own)
        spans.append(Span(start=places[start], end=places[done - 1] + 1))
    return spans


class Unit(Span):
    """An elementary discourse unit (EDU)."""

    text: str
    kind: Kind = Field("text", description="in Markdown, a row is a table's and a link a bare URL")


class ParseResult(Output):
    """A document's units, and the binary RST tree over them."""

    units: list[Unit]
    tree: Node
    notes: list[str] = Field([], description="what to know before trusting it")
