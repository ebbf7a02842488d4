"""What `splice-sites` takes and gives."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from hexad.schema import Options, Schema
from hexad.task import Output
from hexad_splice import dna

DEFAULT_MIN_SCORE = 0.5


class Bases(Schema):
    """The input of `splice-sites` and `splice-window`."""

    sequence: Annotated[str, AfterValidator(dna.checked)] = Field(
        description="DNA or RNA, in either case; IUPAC codes count as unknown bases"
    )


class SiteOptions(Options):
    """The options of `splice-sites`."""

    min_score: float = Field(DEFAULT_MIN_SCORE, ge=0, le=1, description="the least score to report")
    strand: Literal["both", "+", "-"] = Field("both", description="which strands to scan")


class Site(Schema):
    """One donor or acceptor."""

    position: int = Field(description="the exon's base at the junction, from 1 on the input")
    strand: Literal["+", "-"]
    kind: Literal["donor", "acceptor"]
    score: float = Field(description="the probability that a main transcript is spliced here")


class Sites(Output):
    """The sites that were called in one sequence."""

    sites: list[Site] = Field(description="in order of position")
