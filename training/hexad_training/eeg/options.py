"""The options that the EEG recipes share, and the preprocessing that they describe."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

from pydantic import Field

from hexad.errors import BadInput
from hexad.recipe import TrainingJob, TrainOptions
from hexad.schema import Text
from hexad_eeg.inputs import ReadOptions, split_names
from hexad_eeg.methods.config import DESIGN, EegConfig
from hexad_eeg.signal import channels
from hexad_eeg.signal.recording import Recording
from hexad_eeg.signal.windows import Preprocessing, dead_channels

MAX_CHANNELS = 64


class EegTraining(TrainOptions, ReadOptions):
    """The options of every EEG recipe."""

    channels: Text | None = Field(None, description="those to use, with commas between")
    low: float | None = Field(None, ge=0, description="Hz; what is slower is filtered out")
    high: float | None = Field(None, ge=0, description="Hz; what is faster is filtered out")
    reference: Literal["recorded", "average"] | None = None
    person: Text | None = Field(None, description="calibrate the stored model for this person")
    shuffle: bool = Field(False, description="scramble the labels: the scores must fall to chance")


def _shared_channels(recordings: Sequence[Recording]) -> list[str]:
    """Return the most channels of any one montage that every recording has or can derive.

    One that is bad in some file is interpolated there, but one that a file lacks is left out.
    """
    montages = dict.fromkeys((tuple(x.channels), x.reference) for x in recordings)
    choices = []
    for names, _ in montages:
        shared = channels.pick_eeg(names)
        for others, reference in montages:
            shared = list(channels.derivations(others, shared, reference))
        choices.append(shared)
    unusable = [x.bad_channels | set(dead_channels(x, range(len(x.channels)))) for x in recordings]
    return [x for x in max(choices, key=len) if not all(x in names for names in unusable)]


def choose_preprocessing(
    recordings: Sequence[Recording],
    options: EegTraining,
    prefer: Callable[[list[str]], list[str]],
    **defaults: Any,
) -> Preprocessing:
    """Combine the options, the method's `defaults` and the channels that the recordings share.

    `defaults` has the highest `rate` that the method wants, or an `exact_rate`. `prefer` narrows
    the channels where the options name none.
    """
    first = recordings[0]
    names = list(dict.fromkeys(map(channels.canonical_name, split_names(options.channels))))
    if not names:
        shared = _shared_channels(recordings)
        if not (names := shared if first.table else prefer(shared)):
            found = "; ".join(
                f"{x.name} has {channels.name_list(x.channels, 8)}" for x in recordings[:3]
            )
            raise BadInput(f"the files have no EEG channel in common: {found}")
    if first.table:
        return Preprocessing(channels=names, rate=first.rate, start=0, end=1, table=True)
    if len(names) > MAX_CHANNELS:
        raise BadInput(
            f"there are {len(names)} channels; choose up to {MAX_CHANNELS} with --set channels="
        )
    given = options.model_dump(
        include=set(Preprocessing.model_fields) - {"channels"}, exclude_none=True
    )
    rate = defaults.pop("exact_rate", 0) or min(defaults.pop("rate"), *(x.rate for x in recordings))
    preprocessing = Preprocessing(**{"channels": names, "rate": rate, **defaults, **given})
    if preprocessing.end - preprocessing.start < 0.25:
        raise BadInput(
            f"trials from {preprocessing.start:g} to {preprocessing.end:g} s are too short; "
            "set start and end"
        )
    if preprocessing.reference == "average" and len(names) < 2:
        raise BadInput("one channel has no average reference; add --set reference=recorded")
    if preprocessing.low and preprocessing.low >= min(
        preprocessing.high or preprocessing.rate, preprocessing.rate / 2
    ):
        raise BadInput("the option low must be below high, and below half the sampling rate")
    return preprocessing


def stored_config(job: TrainingJob, method: str) -> EegConfig | None:
    """Return the base model's config, or None if there is no base."""
    config = job.base_config(DESIGN, method, migrations=EegConfig.migrations)
    return EegConfig.model_validate(config) if config else None
