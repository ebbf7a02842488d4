"""What text-classify takes and gives."""

from pydantic import Field

from hexad.task import Output
from hexad_text_defense.classify.config import BaseClassifierName, Method, Rule, Stop
from hexad_text_defense.rows import TextColumn


class Voting(TextColumn):
    """An option that is left out has the model's own setting."""

    rate: float | None = Field(None, ge=0, le=1, description="the share of words to mask")
    rare_rate: float | None = Field(None, ge=0, le=1, description="the same for rare words")
    copies: int | None = Field(None, ge=1, le=101, description="the most that vote")
    vote: Rule | None = None
    stop: Stop | None = Field(None, description="when the lead is clear, or cannot be overturned")
    temperature: float | None = Field(None, ge=0, le=5, description="0 takes the likeliest fill")
    spelling: bool | None = Field(None, description="correct misspellings and leetspeak")
    seed: int = Field(0, ge=0, lt=2**63)

    certify: bool = Field(False, description="say how many words may be replaced")
    confidence: float = Field(0.95, ge=0.5, le=0.999999, description="of a certificate")
    certify_by: BaseClassifierName | None = Field(
        None, description="what classifies the words kept"
    )
    certify_rate: float | None = Field(
        None, ge=0.5, lt=1, description="the share of words masked; else by the text's length"
    )
    samples: int | None = Field(None, ge=10, le=100_000, description="behind a certificate")

    def over(self, usual: Method) -> Method:
        """A model's `usual` method, with the options that were given."""
        return usual.model_copy(
            update=self.model_dump(include=set(Method.model_fields), exclude_none=True)
        )


class Classifying(Voting):
    """The options of text-classify."""

    show: bool = Field(False, description="return the purified copies")


class Classified(Output):
    """One text's label. `certify` adds a radius or a reason, and changes nothing else."""

    label: str
    scores: dict[str, float]
    votes: dict[str, int] = Field(description="of the purified copies")
    certified_radius: int | None = Field(
        None, description="with `certify`: no text within so many words is certified otherwise"
    )
    reason: str | None = Field(None, description="with `certify`, why there is no radius")
    purified: list[str] | None = Field(None, description="with `show`, the copies that voted")
