"""Place markers among the samples of a live stream, by the timestamps of both."""

import numpy as np

from hexad.errors import BadInput
from hexad_eeg.signal.live import MAX_EVENT_DELAY
from hexad_eeg.signal.recording import GAP

MAX_GAP = 600  # seconds
SMOOTHING = 2  # seconds of timestamps around a marker, since amplifiers stamp in bursts


class SampleClock:
    """Counts a stream's samples, lost ones included, and remembers the times of the recent ones.

    A session knows only samples, and an amplifier's rate is never quite its nominal one. So a
    marker's onset is that of the sample which was taken at its time.
    """

    def __init__(self, rate: float) -> None:
        self._rate, self._kept = rate, round((MAX_EVENT_DELAY + SMOOTHING) * rate)
        self._times, self._count = np.zeros(0), 0

    @property
    def latest(self) -> float:
        """The timestamp of the last sample."""
        return float(self._times[-1]) if self._count else -np.inf

    def add(self, samples: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Take [sample, channel] with its timestamps; return it with NaN for any that were lost."""
        steps = np.diff(times, prepend=self.latest if self._count else times[0])
        if (steps < -GAP).any() or not (steps < MAX_GAP).all():
            jump = steps[np.argmax((steps < -GAP) | ~(steps < MAX_GAP))]
            raise BadInput(f"the EEG stream's clock jumped by {jump:,.1f} s; start again")
        strides = np.where(steps > max(GAP, 2 / self._rate), np.round(steps * self._rate), 1)
        places = strides.astype(int).cumsum() - 1
        filled = np.full((places[-1] + 1, samples.shape[1]), np.nan)
        filled[places] = samples
        before = self.latest if self._count else times[0]
        every = np.interp(np.arange(len(filled)), [-1, *places], [before, *times])
        self._times = np.append(self._times[-self._kept :], every)
        self._count += len(filled)
        return filled

    def onset(self, time: float) -> float:
        """Return a timestamp in seconds of signal from the first sample."""
        offsets = self._times - np.arange(self._count - len(self._times), self._count) / self._rate
        distances = abs(self._times - time)
        return time - float(np.median(offsets[distances <= distances.min() + SMOOTHING / 2]))

    def timestamp(self, onset: float) -> float:
        """Return the timestamp at so many seconds of signal; the inverse of `onset`."""
        guess = self.latest + onset - (self._count - 1) / self._rate
        return guess + onset - self.onset(guess)
