"""The sampling rate and the gaps of a recording that has a time for each sample."""

import numpy as np

from hexad.errors import BadInput
from hexad_eeg.signal.recording import GAP, Recording

USUAL_RATES = (100, 125, 128, 160, 200, 250, 256, 500, 512, 1000, 1024, 2000, 2048)
MAX_RATE_ERROR = 0.05  # between the rate that a file states and that of its times


def rate_and_segments(times: np.ndarray, rate: float | None) -> tuple[float, np.ndarray]:
    """Return the sampling rate, unless it is given, and the continuous segments between gaps."""
    steps = np.diff(times)
    if (steps < -GAP).any():
        raise BadInput(f"its time goes back at sample {steps.argmin() + 2:,}; split it there")
    firsts = np.flatnonzero(np.append(True, steps > GAP))
    measured = measured_rate(times)
    nominal = min(USUAL_RATES, key=lambda x: abs(x - measured))
    rate = rate or (nominal if abs(nominal / measured - 1) < 0.01 else round(measured))
    starts = times[firsts] - times[0]
    # A segment whose clock ran fast must not overlap the next.
    starts = np.maximum.accumulate(starts - firsts / rate) + firsts / rate
    return float(rate), np.stack([starts, firsts], 1)


def measured_rate(times: np.ndarray) -> float:
    """Return the samples a second outside the gaps."""
    steps = np.diff(times)
    return 1 / max(steps[steps <= GAP].sum() / max((steps <= GAP).sum(), 1), 1e-9)


def rate_notes(times: np.ndarray, rate: float) -> list[str]:
    """Return a note if the times do not bear out the `rate`."""
    if abs((measured := measured_rate(times)) / rate - 1) <= MAX_RATE_ERROR:
        return []
    return [f"it is read at {rate:g} Hz but its times give {measured:.4g}; samples may be lost"]


def onsets(recording: Recording, samples: np.ndarray) -> np.ndarray:
    """Return the seconds on the recording's clock at these samples, which may be fractions."""
    segment = (np.searchsorted(recording.segments[:, 1], samples, "right") - 1).clip(0)
    start, first = recording.segments[segment].T
    return start + (samples - first) / recording.rate
