"""What eeg-motor and eeg-finger take and give."""

from pydantic import Field

from hexad.schema import Schema
from hexad.task import Output
from hexad_eeg.inputs import LabelOptions


class DecodeOptions(LabelOptions):
    """The options of eeg-motor and eeg-finger."""

    causal: bool = Field(False, description="re-centre on the past alone, as a live session does")
    step: float | None = Field(
        None, ge=0.05, description="slide a window by so many seconds, whatever the events; 1"
    )


class Trial(Schema):
    """One trial's decoded label, with the probability of each class."""

    onset: float = Field(description="the cue, or a sliding window's start, in seconds")
    label: str | None
    scores: dict[str, float] | None
    event: str | None = Field(None, description="what the recording calls it")
    problem: str | None = Field(None, description="why it was not scored")
    run: str | None = Field(None, description="its run, where the file or its name says")
    person: str | None = Field(None, description="whose it is, where a table or a name says")
    session: str | None = Field(None, description="its session, likewise")


class Trials(Output):
    """The decoded trials of one recording."""

    trials: list[Trial]
    notes: list[str]
