"""A recording that arrives in chunks."""

from importlib import import_module

import numpy as np

from hexad.errors import BadInput, TooLarge
from hexad_eeg.inputs import ReadOptions, Signal, apply_options
from hexad_eeg.signal.windows import Preprocessing

MAX_EVENT_DELAY, MAX_EVENT_LEAD = 30, 3600  # seconds after and before its onset that one may come
MAX_VALUES_PER_SECOND = 300_000  # over all channels


class LiveRecording:
    """A session's growing `recording`, which buffers only the samples that may still be needed."""

    def __init__(self, first: Signal, options: ReadOptions, preprocessing: Preprocessing) -> None:
        empty = Signal(ch_names=first.ch_names, sfreq=first.sfreq)
        self.recording = recording = apply_options(empty.recording(options), options)
        if len(recording.channels) * recording.rate > MAX_VALUES_PER_SECOND:
            raise TooLarge(
                f"a session takes {MAX_VALUES_PER_SECOND:,} values a second; send fewer channels"
            )
        self._kept = round(
            (MAX_EVENT_DELAY + 1 + abs(preprocessing.start) + abs(preprocessing.end))
            * recording.rate
        )
        self._names, self._buffer = first.ch_names, np.zeros((len(first.ch_names), 0))
        self._dropped = 0  # samples before those that are held
        recording.read = self._read
        if recording.rate != preprocessing.rate or preprocessing.low or preprocessing.high:
            import_module("scipy.signal")  # now, and not while the first decision waits

    def _read(self, picks: list[int], start: int, stop: int) -> np.ndarray:
        return self._buffer[picks, start - self._dropped : stop - self._dropped]

    def add(self, chunk: Signal) -> None:
        """Append a chunk's samples.

        Refuse other channels, another rate, or events that are far outside its time.
        """
        recording, width = self.recording, len(self._names)
        same = chunk.ch_names in ([], self._names) and chunk.sfreq in (None, recording.rate)
        if chunk.epochs or not same or len(chunk.data) not in (0, width):
            raise BadInput(f"a chunk needs `data` with the session's {width} channels and rate")
        if any(cue.onset < recording.duration - MAX_EVENT_DELAY for cue in chunk.events or ()):
            raise BadInput(f"an event is over {MAX_EVENT_DELAY} s old, and its samples are gone")
        samples = np.array(chunk.data, float).reshape(width, -1)
        now = recording.duration + samples.shape[1] / recording.rate
        if far := [cue.onset for cue in chunk.events or () if cue.onset > now + MAX_EVENT_LEAD]:
            raise BadInput(
                f"an event is at {far[0]:,.0f} s, but the signal has reached {now:,.1f} s; "
                "give onsets in seconds from the session's first sample"
            )
        used = recording.size - self._dropped
        if used + samples.shape[1] > self._buffer.shape[1]:  # with room to spare, so this is rare
            spare = max(used - self._kept, 0)
            capacity = samples.shape[1] + self._kept // 4
            self._buffer = np.pad(self._buffer[:, spare:used], ((0, 0), (0, capacity)))
            self._dropped, used = self._dropped + spare, used - spare
        self._buffer[:, used : used + samples.shape[1]] = samples
        recording.size += samples.shape[1]


def sliding_cues(
    duration: float, start: float, end: float, step: float, done: int = 0
) -> np.ndarray:
    """Return the cues of windows `step` s apart that fit in `duration`, skipping `done`."""
    count = int((duration - (end - start)) / step + 1e-6 + 1)
    return np.arange(done, max(count, done)) * step - start
