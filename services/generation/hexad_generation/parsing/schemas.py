"""What rst-parse takes and gives."""

from pydantic import Field

from hexad.schema import Schema
from hexad.task import Output
from hexad_generation.parsing.trees import Node

MAX_CHARACTERS = 5_000_000  # characters


class Document(Schema):
    """A text to parse."""

    text: str = Field(max_length=MAX_CHARACTERS)


class Unit(Schema):
    """An elementary discourse unit (EDU)."""

    start: int = Field(description="in characters (Unicode code points), from 0")
    end: int = Field(description="one past its last character")
    text: str


class ParseResult(Output):
    """A document's units, and the binary RST tree over them."""

    units: list[Unit]
    tree: Node
