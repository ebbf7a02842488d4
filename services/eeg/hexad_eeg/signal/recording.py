"""A recording, whatever its format, read a stretch at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source

Reader = Callable[[list[int], int, int], np.ndarray]  # some channels, from a sample to another
SLOWEST, FASTEST, MOST_CHANNELS = 32, 50_000, 2048
EVENT_BYTES = 1000  # of memory for a trial or a window, with its result


class Event(NamedTuple):
    onset: float  # in seconds on the recording's clock
    mark: str | None = None  # as the file has it
    duration: float = 0
    label: str | None = None
    run: str = ""
    person: str = ""
    imagined: bool | None = None
    shown: float | None = None  # an epoch's onset in the recording that it was cut from


@dataclass
class Recording:
    """Epochs are held as a recording with a gap between each two, and an event in each."""

    name: str
    channels: list[str]  # canonical
    rate: float
    size: int
    read: Reader
    events: list[Event] = field(default_factory=list)
    # The time and the first sample of each unbroken piece.
    pieces: np.ndarray = field(default_factory=lambda: np.zeros((1, 2)))
    bad_channels: frozenset[str] = frozenset()
    bad_stretches: Sequence[tuple[float, float]] = ()
    room: tuple[float, float] | None = None  # the seconds around its cue that each epoch has
    table: bool = False  # each "sample" is a feature, and each epoch a row of them
    unit: str | None = None
    began: float | None = None  # the clock's zero, as a Unix time
    seizures: list[tuple[float, float]] | None = None

    def __post_init__(self) -> None:
        if not self.table and not SLOWEST <= self.rate <= FASTEST:
            problem = f"its sampling rate is {self.rate:g} Hz, outside {SLOWEST} to {FASTEST:,}"
            raise BadInput(f"{problem}; give the right one with --set sfreq=HZ")
        if not 0 < len(self.channels) <= MOST_CHANNELS:
            raise BadInput(
                f"it has {len(self.channels):,} signals, and must have 1 to {MOST_CHANNELS:,}"
            )

    @property
    def ends(self) -> np.ndarray:
        """The sample after each piece."""
        return np.append(self.pieces[1:, 1], self.size)

    @property
    def duration(self) -> float:
        return float(self.pieces[-1, 0] + (self.size - self.pieces[-1, 1]) / self.rate)

    def locate(self, times: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
        """The first sample of each window, and whether it lies whole in one piece."""
        piece = (np.searchsorted(self.pieces[:, 0], times + 0.5 / self.rate, "right") - 1).clip(0)
        start, first = self.pieces[piece].T
        samples = (first + np.round((times - start) * self.rate + 1e-6)).astype(int)
        return samples, (samples >= first) & (samples + length <= self.ends[piece])


def of_array(name: str, channels: list[str], rate: float, data: np.ndarray) -> Recording:
    return Recording(name, channels, rate, data.shape[1], lambda picks, a, b: data[picks, a:b])


def of_epochs(
    name: str,
    channels: list[str],
    rate: float,
    epochs: np.ndarray,
    start: float,
    events: Sequence[Event],
    table: bool = False,
) -> Recording:
    """`start` is the first sample's time from the cue, and each event's onset is only shown."""
    count, _, length = epochs.shape

    def read(picks: list[int], first: int, stop: int) -> np.ndarray:
        skipped = first - first % length
        joined = epochs[first // length : -(-stop // length), picks].swapaxes(0, 1)
        return joined.reshape(len(picks), -1)[:, first - skipped : stop - skipped]

    cues = np.arange(count) * np.ceil(length / rate + 100)
    placed = [
        x._replace(onset=at, shown=x.onset) for at, x in zip(cues.tolist(), events, strict=True)
    ]
    pieces = np.stack([cues + start, np.arange(count) * length], 1)
    room = start, start + length / rate
    return Recording(
        name, channels, rate, count * length, read, placed, pieces, room=room, table=table
    )


def marks_of(source: Source, codes: np.ndarray, rate: float) -> list[Event]:
    """An event wherever a stimulus channel takes a new value other than 0."""
    starts = np.flatnonzero(np.append(True, codes[1:] != codes[:-1]))
    source.check_unpacked(EVENT_BYTES * len(starts))
    found = zip(
        starts.tolist(), codes[starts].tolist(), np.diff([*starts, len(codes)]), strict=True
    )
    return [
        Event(at / rate, f"{code:.10g}", size / rate) for at, code, size in found if abs(code) > 0
    ]
