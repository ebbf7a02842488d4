"""Texts and their labels, as users bring them."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from hexad.schema import Options, Schema
from hexad_text_defense.words import cleaned

LONGEST = 1_000_000  # characters, or about 170,000 words


def _not_empty(text: str) -> str:
    if not cleaned(text):
        raise ValueError("it is empty; fill it in")
    return text


def _label(value: object) -> object:
    """One spelling for 1, 1.0 and "1.0": a column with a gap is saved as floats."""
    if not isinstance(value, str | int | float):
        return value
    text = cleaned(str(value))
    whole, _, fraction = text.partition(".")
    if whole.lstrip("-").isdecimal() and not fraction.strip("0"):
        return whole
    return text.lower() if isinstance(value, bool) else text


Text = Annotated[str, Field(max_length=LONGEST), AfterValidator(_not_empty)]
Label = Annotated[str, Field(max_length=200), BeforeValidator(_label), AfterValidator(_not_empty)]


class Passage(Schema):
    """A text to classify."""

    text: Text


class Row(Passage):
    """A labelled text."""

    label: Label = Field(description="a word or a number")


class TextColumn(Options):
    """The option that names a file's column of texts."""

    text_column: str = Field("text", description="where a file has its texts")


class Columns(TextColumn):
    """The options that name a file's columns of texts and labels."""

    label_column: str = Field("label", description="where a file has its labels")


def folded(label: str) -> str:
    """Spam, spam and "spam." are one label."""
    return label.casefold().removesuffix(".")


def spellings(labels: Iterable[str]) -> dict[str, str]:
    """Each label's commonest spelling."""
    counts = Counter(labels)
    commonest = {folded(label): label for label, _ in reversed(counts.most_common())}
    return {label: commonest[folded(label)] for label in counts}
