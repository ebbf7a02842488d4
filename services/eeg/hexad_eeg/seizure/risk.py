"""Smooth each window's logit into a risk, and raise alarms. Both steps are causal."""

import numpy as np

SMOOTHING = 120  # seconds
MIN_SCORED_FRACTION = 0.5  # of that span, before an alarm may sound


class AlarmDetector:
    """A moving average of logits with a threshold; any chunking gives the same result.

    `threshold` is a probability. The `refractory` period and the `step` between windows are
    seconds.
    """

    def __init__(self, threshold: float, refractory: float, step: float) -> None:
        self._threshold, self._refractory, self._step = threshold, refractory, step
        self._times, self._logits, self._refractory_until = np.zeros(0), np.zeros(0), -np.inf

    def update(self, times: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Return each window's risk and the indices that raise an alarm; `times` are their ends."""
        every, values = np.append(self._times, times), np.append(self._logits, logits.clip(-10, 10))
        sums, stops = np.append(0, values.cumsum()), np.arange(len(self._times), len(every)) + 1
        starts = np.searchsorted(every, times - SMOOTHING + 1e-3)
        risk = 1 / (1 + np.exp((sums[starts] - sums[stops]) / (stops - starts)))
        enough_data, alarms = (stops - starts) * self._step >= MIN_SCORED_FRACTION * SMOOTHING, []
        for index in np.flatnonzero(enough_data & (risk >= self._threshold)).tolist():
            if times[index] >= self._refractory_until:
                alarms.append(index)
                self._refractory_until = times[index] + self._refractory
        if len(times):
            self._times, self._logits = every[starts[-1] :], values[starts[-1] :]
        return risk, alarms
