"""A recording that arrives in chunks."""

import numpy as np

from hexad.errors import BadInput, TooLarge
from hexad_eeg.inputs import ReadOptions, Signal, adjusted
from hexad_eeg.signal.windows import Preparation

LATE = 30  # seconds; an event may be told of this long after its onset
MOST_VALUES = 300_000  # a second, over all channels


class Live:
    def __init__(self, first: Signal, options: ReadOptions, how: Preparation) -> None:
        empty = Signal(ch_names=first.ch_names, sfreq=first.sfreq)
        self.recording = found = adjusted(empty.recording(options), options)
        if len(found.channels) * found.rate > MOST_VALUES:
            raise TooLarge(f"a session takes {MOST_VALUES:,} values a second; send fewer channels")
        self._kept = round((LATE + 1 + abs(how.start) + abs(how.end)) * found.rate)
        self._names, self._held = first.ch_names, np.zeros((len(first.ch_names), 0))
        self._dropped = 0  # samples before those that are held
        found.read = self._read

    def _read(self, picks: list[int], start: int, stop: int) -> np.ndarray:
        return self._held[picks, start - self._dropped : stop - self._dropped]

    def add(self, chunk: Signal) -> None:
        found, width = self.recording, len(self._names)
        same = chunk.ch_names in ([], self._names) and chunk.sfreq in (None, found.rate)
        if chunk.epochs or not same or len(chunk.data) not in (0, width):
            raise BadInput(f"a chunk needs `data` with the session's {width} channels and rate")
        if any(cue.onset < found.duration - LATE for cue in chunk.events or ()):
            raise BadInput(f"an event is over {LATE} s old, and its samples are gone")
        samples, used = np.array(chunk.data, float).reshape(width, -1), found.size - self._dropped
        if used + samples.shape[1] > self._held.shape[1]:  # with room to spare, so this is rare
            spare = max(used - self._kept, 0)
            room = samples.shape[1] + self._kept // 4
            self._held = np.pad(self._held[:, spare:used], ((0, 0), (0, room)))
            self._dropped, used = self._dropped + spare, used - spare
        self._held[:, used : used + samples.shape[1]] = samples
        found.size += samples.shape[1]


def sliding(duration: float, start: float, end: float, step: float, done: int = 0) -> np.ndarray:
    """The cues of the windows that fit in some seconds, the first window starting at 0."""
    count = int((duration - (end - start)) / step + 1e-6 + 1)
    return np.arange(done, max(count, done)) * step - start
