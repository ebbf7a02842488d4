"""What rst-parse takes and gives."""

from pydantic import Field

from hexad.schema import Schema
from hexad.task import Output
from hexad_generation.parsing.trees import Node

LONGEST = 5_000_000  # characters


class Document(Schema):
    text: str = Field(max_length=LONGEST)


class Unit(Schema):
    start: int = Field(description="in characters (Unicode code points), from 0")
    end: int = Field(description="one past its last character")
    text: str


class Parsed(Output):
    units: list[Unit]
    tree: Node
