"""What meeting-minutes takes as options, and what it gives."""

from typing import Literal

from pydantic import Field

from hexad.schema import Options, Schema
from hexad.task import Output

Outcome = Literal["adopted", "rejected", "deferred"]


class MinutesOptions(Options):
    segmenter: Literal["topic", "linear", "turn", "simple-cosine", "complex-cosine"] = Field(
        "topic", description="how the meeting is cut into sections; all but `topic` are the paper's"
    )
    topics: int | None = Field(
        None, ge=1, le=100, description="how many `topic` aims for; by default, by the length"
    )
    similarity: float = Field(
        0,
        ge=-1,
        le=1,
        description="a cosine segmenter cuts where a turn is no more alike than this",
    )
    wording: Literal["rewrite", "neighbourhood", "quote"] = Field(
        "rewrite",
        description="of items: rewritten, the paper's summary of six sentences, or as said",
    )
    action_driven: bool = Field(
        False, description="summarise each section again with its action items, as the paper does"
    )
    merge: Literal["join", "recursive"] = Field(
        "join", description="join the sections' summaries, or summarise them as the paper does"
    )
    local: bool = Field(False, description="write here even if an endpoint is configured")


class Topic(Schema):
    title: str
    summary: str
    start: float | None = Field(description="seconds; null if the transcript has no times")
    end: float | None
    first: int = Field(description="its first utterance")
    last: int


class Decision(Schema):
    """Something that the meeting settled, turned down or put off."""

    text: str = Field(description="in quotation marks if it is the speaker's own words")
    outcome: Outcome | None = Field(None, description="null only in results stored by 0.1.0")
    vote: str | None = Field(None, description="for and against, such as `2-3`, if it was counted")
    evidence: list[int] = Field(description="up to five utterances from 0, the stating one first")
    score: float


class ActionItem(Schema):
    text: str = Field(description="in quotation marks if it is the speaker's own words")
    owner: str | None
    due: str | None = Field(description="as it was said")
    evidence: list[int] = Field(description="up to five utterances from 0, the stating one first")
    score: float


class Line(Schema):
    index: int
    speaker: str | None
    start: float | None
    text: str


class Minutes(Output):
    summary: str
    topics: list[Topic]
    decisions: list[Decision]
    action_items: list[ActionItem]
    possible_items: list[ActionItem] = Field(
        [], description="the next likeliest actions, quoted, for the reader to tick or drop"
    )
    speakers: list[str]
    lines: list[Line] = Field(description="the utterances that `evidence` points to")
    written_by: str = Field(description="the model that wrote the text")
