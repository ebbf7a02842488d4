"""Smooth each window's logit into a risk, and raise alarms. Both steps are causal."""

from collections.abc import Sequence

import numpy as np

SMOOTHING = 120  # seconds
MIN_SCORED_FRACTION = 0.5  # of that span, before an alarm may sound
RECENT = 20  # seconds, which must themselves be past the threshold
# A burst is so many times the usual amplitude for so many seconds, as a seizure is.
BURST_RATIO, BURST_SECONDS, USUAL_SECONDS = 3, 15, 600
HOLD = 300  # seconds after a seizure or a burst in which no alarm sounds


def log_amplitudes(windows: np.ndarray) -> np.ndarray:
    """Return the log RMS amplitude of each [window, channel, sample]."""
    return np.log(np.einsum("ijk,ijk->i", windows, windows) / windows[0].size + 1e-20) / 2


class AlarmDetector:
    """A moving average of logits with a threshold; any chunking gives the same result.

    `threshold` is a probability. The `refractory` period and the `step` between windows are
    seconds. A seizure and what follows it look nothing like calm EEG and would raise an alarm too
    late to be a forecast, so none sounds during or just after a burst or one of the `seizures`.
    """

    def __init__(
        self,
        threshold: float,
        refractory: float,
        step: float,
        seizures: Sequence[tuple[float, float]] = (),
    ) -> None:
        self._threshold, self._refractory, self._step = threshold, refractory, step
        self._times, self._logits, self._refractory_until = np.zeros(0), np.zeros(0), -np.inf
        self._seizures, self._usual = seizures, np.nan
        self._burst_windows, self._held_until = 0, -np.inf
        self.held_back: list[float] = []  # the times at which an alarm was first held back

    def update(
        self, times: np.ndarray, logits: np.ndarray, amplitudes: np.ndarray | None = None
    ) -> tuple[np.ndarray, list[int]]:
        """Return each window's risk and the indices that raise an alarm.

        `times` are the windows' ends, and `amplitudes` their `log_amplitudes`, if they are signal.
        """
        every, values = np.append(self._times, times), np.append(self._logits, logits.clip(-10, 10))
        sums, stops = np.append(0, values.cumsum()), np.arange(len(self._times), len(every)) + 1

        def mean_risk(seconds: float) -> tuple[np.ndarray, np.ndarray]:
            starts = np.searchsorted(every, times - seconds + 1e-3)
            return 1 / (1 + np.exp((sums[starts] - sums[stops]) / (stops - starts))), starts

        (risk, starts), (recent, _) = mean_risk(SMOOTHING), mean_risk(RECENT)
        enough_data, alarms = (stops - starts) * self._step >= MIN_SCORED_FRACTION * SMOOTHING, []
        held = np.zeros(len(times), bool) if amplitudes is None else self._bursts(times, amplitudes)
        for onset, end in self._seizures:
            held |= (times > onset) & (times < end + HOLD)
        high = enough_data & (np.minimum(risk, recent) >= self._threshold)
        for index in np.flatnonzero(high).tolist():
            if times[index] < self._refractory_until:
                continue
            if not held[index]:
                alarms.append(index)
                self._refractory_until = times[index] + self._refractory
            elif times[index] > max(self.held_back[-1:], default=-np.inf) + 2 * HOLD:
                self.held_back.append(float(times[index]))
        if len(times):
            self._times, self._logits = every[starts[-1] :], values[starts[-1] :]
        return risk, alarms

    def _bursts(self, times: np.ndarray, amplitudes: np.ndarray) -> np.ndarray:
        held, most = [], np.log(BURST_RATIO)
        for time, amplitude in zip(times.tolist(), amplitudes.tolist(), strict=True):
            self._usual = amplitude if np.isnan(self._usual) else self._usual
            excess = amplitude - self._usual
            self._usual += min(max(excess, -most), most) * min(self._step / USUAL_SECONDS, 1)
            self._burst_windows = self._burst_windows + 1 if excess > most else 0
            if self._burst_windows * self._step >= BURST_SECONDS:
                self._held_until = time + HOLD
            held.append(excess > most or time < self._held_until)
        return np.array(held, bool)
