"""What rst-complete takes and gives."""

import re
from typing import Literal

from pydantic import Field, field_validator

from hexad.schema import Options, Schema
from hexad.task import Output

MAX_CHARACTERS = 100_000  # characters; far past any context, and refused before tokenising
MAX_UNITS = 32
RELATION = "such as Cause_NS, cause or none; a list writes one unit for each"


def split_relations(relations: str | list[str]) -> list[str]:
    """A table's cell or a tensor holds a list as text, with or without JSON's marks."""
    if isinstance(relations, list):
        return relations
    return re.findall(r"""[^\s,;|"'\[\]][^,;|"'\[\]]*""", relations)


class Prompt(Schema):
    """A text to continue, and the relation that the continuation should have to it."""

    prompt: str = Field(max_length=MAX_CHARACTERS)
    relation: str | list[str] | None = Field(None, description=RELATION)


class CompletionOptions(Options):
    """The options of rst-complete."""

    relation: str | list[str] = Field("none", description="for records that name none")
    top_p: float = Field(0.75, gt=0, le=1, description="the nucleus's share of probability")
    top_k: int = Field(100, ge=1, le=500, description="the most tokens in the nucleus")
    alpha: float = Field(0.7, ge=0, le=1, description="the parser's weight in the mix")
    parser_temperature: float = Field(0.1, ge=0.001)
    enough: float = Field(0.85, gt=0, le=1, description="the parser asks for no more than this")
    openers: bool = Field(True, description="also try the relation's usual first words")
    specific: float = Field(1.2, ge=0, le=2, description="how far stock second words are held back")
    temperature: float = Field(0, ge=0, le=2, description="0 is greedy; 1 samples the mix")
    seed: int = 0
    max_tokens: int | None = Field(None, ge=1, description="in all; otherwise 30 for each unit")
    min_words: int | None = Field(None, ge=1, description="in a unit; otherwise 6 if it is steered")
    stop_at_unit_end: bool = True
    stop_at_full_stop: bool = True
    stop: list[str] = Field([], max_length=16, description="end before any of these")
    trace: bool = Field(False, description="score every candidate, and report `spread`")

    @field_validator("stop", mode="before")
    @classmethod
    def _one_or_many(cls, stop: object) -> object:
        return [str(stop)] if isinstance(stop, str | int | float) else stop


class GeneratedUnit(Schema):
    """One generated discourse unit (EDU), with the relation asked for and the one parsed."""

    text: str
    asked: str | None
    relation: str | None = Field(description="to the text before it, as parsed")
    score: float | None = Field(description="the probability of that")
    spread: list[float] = Field(description="at each step, the best less the worst parser score")


class CompletionResult(Output):
    """A continuation, with its units and token counts."""

    completion: str = Field(description="to be put straight after the prompt")
    relation: str | None = Field(description="of its first unit to the prompt, as parsed")
    finish_reason: Literal["stop", "length"]
    prompt_tokens: int
    completion_tokens: int
    units: list[GeneratedUnit]
