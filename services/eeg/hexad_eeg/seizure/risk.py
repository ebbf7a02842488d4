"""From each window's logit to risk over time, and from risk to alarms. Both use the past alone."""

import numpy as np

SMOOTHING = 120  # seconds
STEADY = 0.5  # of which so much must have been scored before an alarm may sound


class Watch:
    """It remembers enough to be fed a recording in any number of pieces."""

    def __init__(self, threshold: float, refractory: float, step: float) -> None:
        self._threshold, self._refractory, self._step = threshold, refractory, step
        self._times, self._logits, self._quiet_until = np.zeros(0), np.zeros(0), -np.inf

    def feed(self, times: np.ndarray, logits: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """Each window's risk, and which of them sound an alarm. `times` are their ends."""
        every, values = np.append(self._times, times), np.append(self._logits, logits.clip(-10, 10))
        sums, stops = np.append(0, values.cumsum()), np.arange(len(self._times), len(every)) + 1
        starts = np.searchsorted(every, times - SMOOTHING + 1e-3)
        risk = 1 / (1 + np.exp((sums[starts] - sums[stops]) / (stops - starts)))
        steady, alarms = (stops - starts) * self._step >= STEADY * SMOOTHING, []
        for index in np.flatnonzero(steady & (risk >= self._threshold)).tolist():
            if times[index] >= self._quiet_until:
                alarms.append(index)
                self._quiet_until = times[index] + self._refractory
        if len(times):
            self._times, self._logits = every[starts[-1] :], values[starts[-1] :]
        return risk, alarms
