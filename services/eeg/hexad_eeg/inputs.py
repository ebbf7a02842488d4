"""What all three tasks take: a recording as a file or as JSON, and the options for reading it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, InstanceOf, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from hexad.errors import BadInput, HexadError
from hexad.schema import Options, Schema, Text
from hexad_eeg.formats.choices import Choices
from hexad_eeg.formats.files import RecordingFile
from hexad_eeg.signal.channels import canonical_name, name_list, pick_eeg, without_reference
from hexad_eeg.signal.events import apply_rejections, parse_rules
from hexad_eeg.signal.recording import Event, Recording, from_array, from_epochs

UNITS = {"v": "V", "volts": "V", "mv": "mV", "uv": "uV", "µv": "uV", "μv": "uV", "microvolts": "uV"}


def _as_unit(value: Any) -> Any:
    return UNITS.get(value.strip().lower(), value) if isinstance(value, str) else value


def split_names(text: str | None) -> list[str]:
    """Split a comma-separated option into its names."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]


class ReadOptions(Options):
    """The options for reading a recording."""

    sfreq: float | None = Field(None, gt=0, description="Hz, for a table or arrays that lack it")
    unit: Annotated[Literal["V", "mV", "uV"] | None, BeforeValidator(_as_unit)] = Field(
        None, description="of the samples, if their size does not tell"
    )
    exclude: Text | None = Field(None, description="bad channels, with commas between")
    rename: Text | None = Field(
        None, description="channels, as OLD:NEW,OLD:NEW, or the new names of all in their order"
    )
    marker: Text | None = Field(
        None, description="the column, stimulus channel or XDF stream that holds the markers"
    )
    stream: Text | None = Field(None, description="the EEG stream of an XDF file that has several")

    @field_validator("rename")
    @classmethod
    def _are_names(cls, text: str | None) -> str | None:
        pairs = [name.rpartition(":") for name in split_names(text)]
        if len({bool(old) for old, _, _ in pairs}) > 1 or not all(new for _, _, new in pairs):
            raise ValueError("write it as OLD:NEW,OLD:NEW, or as C3,Cz,C4 for all in their order")
        return text


class RuleOptions(ReadOptions):
    """The option that says what a recording's events mean."""

    labels: Text | None = Field(
        None, description="the events that are trials, as T1:left,T2:right or FILES=...;FILES=..."
    )

    @field_validator("labels")
    @classmethod
    def _are_rules(cls, text: str | None) -> str | None:
        parse_rules(text or "")
        return text


class LabelOptions(RuleOptions):
    """The options that say which events are trials."""

    runs: Text | None = Field(None, description="of a file of epochs, only these runs, as 4,5")


class Cue(Schema):
    """An event that starts a trial."""

    onset: float = Field(ge=0, lt=1e9, description="seconds from the first sample")
    label: Text | None = None
    marker: Text | None = Field(
        None, description="or a marker stream's word, which need not start a trial"
    )


class Signal(Schema):
    """A recording or its epochs.

    In a session, only the first message needs `ch_names` and `sfreq`.
    """

    data: list[list[float | None]] = Field([], description="each channel's samples")
    epochs: list[list[list[float | None]]] = Field([], description="or trials, each like that")
    ch_names: list[Text] = []
    sfreq: float | None = Field(None, gt=0)
    tmin: float = Field(0, gt=-1e3, lt=1e3, description="an epoch's first sample, from its cue")
    events: list[Cue] | None = Field(None, description="without any, a window slides")
    # Only a reader can make one, so no request can name a file.
    file: SkipJsonSchema[InstanceOf[RecordingFile] | None] = None

    @model_validator(mode="after")
    def _is_regular(self) -> Self:
        if self.data and self.epochs:
            raise ValueError("give `data` or `epochs`, not both")
        trials = self.epochs or [self.data]
        if len({len(x) for x in trials}) > 1 or len({len(row) for x in trials for row in x}) > 1:
            raise ValueError("every channel needs the same number of samples")
        if self.ch_names and trials[0] and len(trials[0]) != len(self.ch_names):
            count = f"{len(self.ch_names)} ch_names but {len(trials[0])} rows"
            raise ValueError(f"there are {count}; give a row of samples for each channel")
        return self

    def cues(self) -> list[Event]:
        """Return the events, sorted by onset."""
        found = (
            Event(cue.onset, cue.marker)
            if cue.marker and not cue.label
            else Event(cue.onset, cue.label, label=cue.label or "cue")
            for cue in self.events or ()
        )
        return sorted(found, key=lambda event: event.onset)

    def recording(self, options: ReadOptions) -> Recording:
        """Return the JSON samples as a recording."""
        names, rate = list(map(canonical_name, self.ch_names)), self.sfreq or options.sfreq
        if not (names and rate):
            raise BadInput("give `ch_names` and `sfreq` with `data` or `epochs`, or upload a file")
        if self.epochs:
            epochs = np.array(self.epochs, float)
            if not (length := epochs.shape[-1]):
                raise BadInput("the epochs have no samples")
            events = [Event(n * length / rate) for n in range(len(epochs))]
            return from_epochs("the epochs", names, rate, epochs, self.tmin, events)
        found = from_array(
            "the data", names, rate, np.array(self.data, float).reshape(len(names), -1)
        )
        found.events = self.cues()
        apply_rejections(found)
        return found


def _renamed(recording: Recording, rename: str | None) -> list[str]:
    names, given = recording.channels, [x.rpartition(":") for x in split_names(rename)]
    new = [canonical_name(name) for _, _, name in given]
    if not given or not given[0][0]:
        eeg = pick_eeg(names)
        if given and len(new) not in (len(names), len(eeg)):
            raise BadInput(f"the option rename has {len(new)} names for {name_list(eeg)}")
        old = names if len(new) == len(names) else eeg
    else:
        old = [canonical_name(name) for name, _, _ in given]
        if absent := [x for x, y in zip(old, new, strict=True) if {x, y}.isdisjoint(names)]:
            raise BadInput(f"option rename: it has no {name_list(absent)}, but {name_list(names)}")
    renamed = dict(zip(old, new, strict=False))
    found = [renamed.get(name, name) for name in names]
    if len(set(found)) < len(set(names)):
        raise BadInput("the option rename gives two channels one name")
    return found


def apply_options(recording: Recording, options: ReadOptions) -> Recording:
    """Apply the options `unit`, `rename`, `exclude` and `runs` to a recording, and return it."""
    recording.unit = options.unit or recording.unit
    own, renamed = recording.channels, _renamed(recording, options.rename)
    recording.channels, recording.reference = without_reference(renamed)
    # A channel answers to any name that it has had.
    now = {
        name: last
        for names in (own, renamed, recording.channels)
        for name, last in zip(names, recording.channels, strict=True)
    }
    excluded = list(map(canonical_name, split_names(options.exclude)))
    recording.bad_channels = frozenset(now.get(x, x) for x in [*recording.bad_channels, *excluded])
    if absent := [name for name in excluded if name not in now]:
        recording.notes.append(
            f"the option exclude names {name_list(absent)}, which it does not have"
        )
    if runs := split_names(getattr(options, "runs", None)):
        known = list(dict.fromkeys(event.run for event in recording.events))
        recording.events = [event for event in recording.events if event.run in runs]
        if not recording.events:
            raise BadInput(
                f"it has none of those runs; it has {', '.join(known) or 'no numbered runs'}"
            )
    return recording


@contextmanager
def named_errors(name: str | None) -> Iterator[None]:
    """Prefix any HexadError that is raised inside with a file's name."""
    try:
        yield
    except HexadError as error:
        if not name or str(error).startswith(name):
            raise
        raise type(error)(f"{name}: {error}") from None


def open_signal(signal: Signal, options: ReadOptions, stack: ExitStack) -> Recording:
    """Open a file or JSON input with its options; it is readable while `stack` lasts."""
    file = signal.file
    with named_errors(file.source.name if file else None):
        if not file:
            return apply_options(signal.recording(options), options)
        rules = parse_rules(getattr(options, "labels", None) or "")
        wanted = {marker for _, labels in rules for marker in labels}
        choices = Choices(marker=options.marker, stream=options.stream, wanted=wanted)
        recording = file.open(options.sfreq, stack, choices)
        recording.events = list(map(file.identify, recording.events))
        return apply_options(recording, options)
