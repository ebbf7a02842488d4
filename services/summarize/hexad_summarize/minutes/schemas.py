"""What meeting-minutes takes as options, and what it gives."""

from typing import Literal, Self

from pydantic import Field, model_validator

from hexad.schema import Options, Schema
from hexad.task import Output
from hexad_summarize.text.dates import MeetingDate
from hexad_summarize.text.procedure import Outcome
from hexad_summarize.text.speaker_names import SpeakerNames


class MinutesOptions(Options):
    """The options of `meeting-minutes`."""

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
    speakers: SpeakerNames | None = Field(
        None, description="names for labels, as in SPEAKER_00=Ana Ruiz, SPEAKER_01=Ben"
    )
    date: MeetingDate | None = Field(
        None, description="the meeting's, such as 2024-02-01; it gives each action a `due_date`"
    )
    instructions: str | None = Field(
        None, max_length=4000, description="for the model at HEXAD_LLM_URL, such as what to stress"
    )
    context_tokens: int = Field(
        4096, ge=2048, le=1_000_000, description="how much the model at HEXAD_LLM_URL takes at once"
    )

    @property
    def needs_detector(self) -> bool:
        """Whether these options ask for the bundle's pipeline, even if there is an endpoint."""
        method = (self.segmenter, self.wording, self.action_driven, self.merge)
        return self.local or method != ("topic", "rewrite", False, "join")

    @model_validator(mode="after")
    def _instructions_have_a_reader(self) -> Self:
        if self.instructions and self.needs_detector:
            others = "`local`, `segmenter`, `wording`, `action_driven` or `merge`"
            raise ValueError(f"instructions: they cannot be combined with {others}")
        return self


class Topic(Schema):
    """One section of the meeting."""

    title: str
    summary: str
    start: float | None = Field(description="seconds; null if the transcript has no times")
    end: float | None
    first: int = Field(description="its first utterance")
    last: int


class Decision(Schema):
    """Something that the meeting settled, turned down or put off."""

    text: str = Field(description="in quotation marks if it is the speaker's own words")
    outcome: Outcome | None = Field(None, description="null if it could not be confirmed")
    vote: str | None = Field(None, description="for and against, such as `2-3`, if it was counted")
    evidence: list[int] = Field(description="up to five utterances from 0, the stating one first")
    score: float


class ActionItem(Schema):
    """Something that is to be done after the meeting."""

    text: str = Field(description="in quotation marks if it is the speaker's own words")
    owner: str | None
    due: str | None = Field(description="as it was said")
    evidence: list[int] = Field(description="up to five utterances from 0, the stating one first")
    score: float
    due_date: str | None = Field(None, description="`due` as an ISO date, given the option `date`")


class Line(Schema):
    """An utterance that an item cites."""

    index: int
    speaker: str | None
    start: float | None
    text: str


class Minutes(Output):
    """The minutes of one meeting."""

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
    notes: list[str] = Field([], description="what the checks changed in a large model's answer")
