"""What rst-complete takes and gives."""

import re
import secrets
from typing import Literal, Self

from pydantic import Field, field_validator

from hexad.schema import Options, Schema
from hexad.task import Output
from hexad_generation.config import SteeringDefaults

MAX_CHARACTERS = 100_000  # characters; far past any context, and refused before tokenising
MAX_UNITS, MAX_ALTERNATIVES, MAX_MESSAGES = 32, 16, 1000
RELATION = "such as Cause_NS, cause or none; a list writes one unit for each"


def split_relations(relations: str | list[str]) -> list[str]:
    """A table's cell or a tensor holds a list as text, with or without JSON's marks."""
    if isinstance(relations, list):
        return relations
    return re.findall(r"""[^\s,;|"'\[\]][^,;|"'\[\]]*""", relations)


class Message(Schema):
    """One turn of a chat."""

    role: Literal["system", "user", "assistant"]
    content: str


class Prompt(Schema):
    """A text to continue, and the relation that the continuation should have to it."""

    prompt: str = Field(max_length=MAX_CHARACTERS)
    relation: str | list[str] | None = Field(None, description=RELATION)
    messages: list[Message] | None = Field(
        None,
        max_length=MAX_MESSAGES,
        description="a chat to answer; the prompt is then how the answer begins, and may be empty",
    )

    @field_validator("messages")
    @classmethod
    def _not_too_long(cls, messages: list[Message] | None) -> list[Message] | None:
        if sum(len(message.content) for message in messages or ()) > MAX_CHARACTERS:
            raise ValueError(f"they have over {MAX_CHARACTERS:,} characters; shorten them")
        return messages


class Mix(SteeringDefaults):
    """How tokens are chosen: a request's options, over its model's defaults."""

    top_k: int = 100
    temperature: float = 0
    openers: bool = True
    trace: bool = False


class CompletionOptions(Options):
    """The options of rst-complete. Those of the steering that are None are the model's own."""

    relation: str | list[str] = Field("none", description="for records that name none")
    n: int = Field(
        1,
        ge=1,
        le=MAX_ALTERNATIVES,
        title="Alternatives",
        description="how many completions to write",
        json_schema_extra={"common": True},
    )
    top_p: float | None = Field(None, gt=0, le=1, description="the nucleus's share of probability")
    top_k: int = Field(100, ge=1, le=500, description="the most tokens in the nucleus")
    alpha: float | None = Field(None, ge=0, le=1, description="the parser's weight in the mix")
    parser_temperature: float | None = Field(None, ge=0.001)
    enough: float | None = Field(None, gt=0, le=1, description="the parser asks for no more")
    openers: bool = Field(True, description="also try the relation's usual first words")
    primer: bool | None = Field(None, description="first show the model examples of the relation")
    specific: float | None = Field(None, ge=0, le=2, description="holds back stock second words")
    temperature: float = Field(0, ge=0, le=2, description="0 is greedy; 1 samples the mix")
    seed: int | None = Field(None, description="for sampling; otherwise a new one each time")
    frequency_penalty: float = Field(0, ge=-2, le=2, description="off a logit for each earlier use")
    presence_penalty: float = Field(0, ge=-2, le=2, description="off a logit for any earlier use")
    max_tokens: int | None = Field(None, ge=1, description="in all; otherwise 30 for each unit")
    min_words: int | None = Field(None, ge=1, description="in a unit")
    stop_at_unit_end: bool = True
    stop_at_full_stop: bool = True
    stop: list[str] = Field([], max_length=16, description="end before any of these")
    trace: bool = Field(False, description="score every candidate, and report `spread`")

    @field_validator("stop", mode="before")
    @classmethod
    def _one_or_many(cls, stop: object) -> object:
        return [str(stop)] if isinstance(stop, str | int | float) else stop

    def seeded(self) -> Self:
        """Return these options, with a new seed if they sample and have none."""
        if self.temperature and self.seed is None:
            return self.model_copy(update={"seed": secrets.randbits(31)})
        return self

    def mix(self, defaults: SteeringDefaults) -> Mix:
        """Return how to choose tokens with a model that has these `defaults`."""
        return Mix(**defaults.model_dump() | self.model_dump(exclude_none=True))


class GeneratedUnit(Schema):
    """One generated discourse unit (EDU), with the relation asked for and the one parsed."""

    text: str
    asked: str | None = None
    relation: str | None = Field(None, description="to the text before it, as parsed")
    score: float | None = Field(None, description="the probability of that")
    spread: list[float] = Field([], description="at each step, the best less the worst score")


class Alternative(Schema):
    """One of several continuations. Its fields mean what a result's do."""

    completion: str
    relation: str | None
    finish_reason: Literal["stop", "length"]
    units: list[GeneratedUnit]
    notes: list[str]


class CompletionResult(Output):
    """A continuation, with its units and token counts."""

    completion: str = Field(description="to be put straight after the prompt")
    relation: str | None = Field(description="of its first unit to the prompt, as parsed")
    finish_reason: Literal["stop", "length"]
    prompt_tokens: int
    completion_tokens: int
    units: list[GeneratedUnit]
    notes: list[str] = Field([], description="whether it missed its relation or was cut off")
    seed: int | None = Field(None, description="give it as an option to sample the same again")
    alternatives: list[Alternative] = Field(
        [], description="all `n`, if several; this is the first"
    )
