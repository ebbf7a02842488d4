"""A recording, whatever its format, read lazily."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source

Reader = Callable[[list[int], int, int], np.ndarray]  # some channels, from a sample to another
MIN_RATE, MAX_RATE, MAX_CHANNELS = 32, 50_000, 2048
EVENT_BYTES = 1000  # of memory for a trial or a window, with its result
GAP = 0.25  # seconds; headsets stamp samples in bursts, so shorter steps say nothing


class Event(NamedTuple):
    """A marker or annotation, with the label and the run of its trial where known."""

    onset: float  # in seconds on the recording's clock
    marker: str | None = None  # as the file has it
    duration: float = 0
    label: str | None = None
    run: str = ""
    person: str = ""
    imagined: bool | None = None
    source_onset: float | None = None  # an epoch's onset in the recording that it was cut from
    session: str = ""
    rejected: bool = False  # by whoever recorded it
    incidental: bool = False  # it is not from the file's source of trials, as a stray annotation


@dataclass
class Recording:
    """Continuous EEG of `size` samples at `rate` Hz, like MNE's Raw without preloading.

    `read(picks, start, stop)` returns [channel, sample]. Epochs are held as segments with a gap
    between each two, and one event in each.
    """

    name: str
    channels: list[str]  # canonical
    rate: float
    size: int
    read: Reader
    events: list[Event] = field(default_factory=list)
    # A row for each continuous segment: its start in seconds, and its first sample.
    segments: np.ndarray = field(default_factory=lambda: np.zeros((1, 2)))
    bad_channels: frozenset[str] = frozenset()
    bad_segments: Sequence[tuple[float, float]] = ()
    epoch_span: tuple[float, float] | None = None  # of epochs: tmin and the end, in seconds
    table: bool = False  # each "sample" is a feature, and each epoch a row of them
    unit: str | None = None
    start_time: float | None = None  # the clock's zero, as a Unix time
    seizures: list[tuple[float, float]] | None = None
    reference: str | None = None  # the electrode that its channels' names gave as their reference
    notes: list[str] = field(default_factory=list)  # what its reader had to assume or leave out

    def __post_init__(self) -> None:
        if not self.table and not MIN_RATE <= self.rate <= MAX_RATE:
            problem = f"its sampling rate is {self.rate:g} Hz, outside {MIN_RATE} to {MAX_RATE:,}"
            raise BadInput(f"{problem}; give the right one with --set sfreq=HZ")
        if not 0 < len(self.channels) <= MAX_CHANNELS:
            raise BadInput(
                f"it has {len(self.channels):,} signals, and must have 1 to {MAX_CHANNELS:,}"
            )

    @property
    def ends(self) -> np.ndarray:
        """The sample after the end of each segment."""
        return np.append(self.segments[1:, 1], self.size)

    @property
    def duration(self) -> float:
        """The seconds up to the last sample, gaps included."""
        return float(self.segments[-1, 0] + (self.size - self.segments[-1, 1]) / self.rate)

    def locate(self, times: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each window's first sample, and whether it lies within one segment."""
        segment = (np.searchsorted(self.segments[:, 0], times + 0.5 / self.rate, "right") - 1).clip(
            0
        )
        start, first = self.segments[segment].T
        samples = (first + np.round((times - start) * self.rate + 1e-6)).astype(int)
        return samples, (samples >= first) & (samples + length <= self.ends[segment])


def from_array(name: str, channels: list[str], rate: float, data: np.ndarray) -> Recording:
    """Wrap [channel, sample] at `rate` Hz as a recording."""
    return Recording(name, channels, rate, data.shape[1], lambda picks, a, b: data[picks, a:b])


def from_epochs(
    name: str,
    channels: list[str],
    rate: float,
    epochs: np.ndarray,
    start: float,
    events: Sequence[Event],
    table: bool = False,
) -> Recording:
    """Wrap [epoch, channel, sample] as a recording. `start` is MNE's tmin, in seconds.

    Each event gets a new onset in the recording, and keeps its own as `source_onset`.
    """
    count, _, length = epochs.shape

    def read(picks: list[int], first: int, stop: int) -> np.ndarray:
        skipped = first - first % length
        joined = epochs[first // length : -(-stop // length), picks].swapaxes(0, 1)
        return joined.reshape(len(picks), -1)[:, first - skipped : stop - skipped]

    cues = np.arange(count) * np.ceil(length / rate + 100)
    placed = [
        x._replace(onset=at, source_onset=x.onset)
        for at, x in zip(cues.tolist(), events, strict=True)
    ]
    segments = np.stack([cues + start, np.arange(count) * length], 1)
    epoch_span = start, start + length / rate
    return Recording(
        name,
        channels,
        rate,
        count * length,
        read,
        placed,
        segments,
        epoch_span=epoch_span,
        table=table,
    )


def find_events(source: Source, codes: np.ndarray, rate: float) -> list[Event]:
    """An event wherever a stimulus channel takes a new value other than 0."""
    starts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))
    source.check_unpacked(EVENT_BYTES * len(starts))
    sizes = np.diff([*starts, len(codes)])
    values = _without_idle(codes[starts], sizes) if len(codes) else codes
    found = zip(starts.tolist(), values.tolist(), sizes.tolist(), strict=False)
    return [
        Event(at / rate, f"{code:.10g}", size / rate) for at, code, size in found if abs(code) > 0
    ]


def _without_idle(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Trigger lines with nothing plugged in stay high, and a port may rest at 255 and not 0."""
    if not ((values > 0) & (values < 2**31)).all() or (values % 1).any():
        return values
    codes = values.astype(np.int64)
    kinds, numbers = np.unique(codes, return_inverse=True)
    samples, stuck = np.bincount(numbers, sizes), np.bitwise_and.reduce(kinds)
    idle = kinds[samples.argmax()]
    if idle == stuck and idle >= 128:
        return codes - stuck
    if 3 * np.count_nonzero(codes == idle) > len(codes) and samples.max() > 0.75 * sizes.sum():
        return np.where(codes == idle, 0, codes & ~(stuck if idle == stuck else stuck & ~255))
    return codes & ~(stuck & ~255) if stuck & 0xF000 else codes
