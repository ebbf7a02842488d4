"""What eeg-seizure takes and gives."""

from pydantic import Field

from hexad.schema import Schema, Text
from hexad.task import Output
from hexad_eeg.inputs import RuleOptions


class SeizureOptions(RuleOptions):
    """The options of eeg-seizure."""

    labels: Text | None = Field(
        None, description="the annotations that are seizures, as Anfall:seizure or On:start,Off:end"
    )
    threshold: float = Field(0.7, gt=0, lt=1, description="the risk at which an alarm sounds")
    refractory: float | None = Field(
        None, ge=0, description="minutes after an alarm in which none sounds; the model's horizon"
    )
    causal: bool = Field(True, description="changes nothing: a forecast never looks ahead")


class Window(Schema):
    """One window's seizure risk; times are in seconds."""

    start: float
    end: float
    risk: float | None = Field(description="0 to 1 over the last two minutes; 0.5 says nothing")
    alarm: bool
    problem: str | None = Field(description="why it was not scored")


class Alarm(Schema):
    """An alarm and its warning period; times are in seconds."""

    time: float
    until: float = Field(description="the end of the horizon in which a seizure is expected")
    risk: float


class Risks(Output):
    """The risk over one recording, and its alarms."""

    windows: list[Window]
    alarms: list[Alarm]
    notes: list[str]
