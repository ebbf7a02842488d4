"""The default features: filter-bank covariances of a trial's sub-windows, in the tangent space.

Subjects, caps and days differ far more than the classes do. So each run is re-centred (whitened by
its mean covariance), and standardised after the matrix logarithm. Neither step uses a label.
"""

from functools import lru_cache

import numpy as np

from hexad_eeg.methods.config import EegConfig

BANDS = ((7, 11), (10, 14), (14, 22), (20, 32), (8, 30))  # Hz; all above eye movements
# So few features leave room for these bands too.
FEW_CHANNELS, NARROW_BANDS = 8, ((9, 12), (11, 13.5))
SUBWINDOW_SECONDS = 0.87  # seconds
WHITENING_FLOOR, LOG_FLOOR = 0.1, 0.5  # added to eigenvalues whose mean is 1
MEMORY = 60  # trials; the time constant of the running means
SLOW_BINS = 10


@lru_cache(16)
def _bases(
    length: int, rate: float, few_channels: bool
) -> list[tuple[slice, np.ndarray, list[np.ndarray]]]:
    """For each sub-window: its samples, tapered detrended sinusoids, and each band's columns."""
    count = round(length / rate / SUBWINDOW_SECONDS)
    edges = np.linspace(0, length, count + 1).round().astype(int)
    spans = [*map(slice, edges, edges[1:])] if count > 1 else []
    found = []
    for span in [*spans, slice(0, length)]:
        size = span.stop - span.start
        step = min(rate / size, 4)  # so that every band has a frequency
        hertz = np.arange(np.ceil(BANDS[0][0] / step), np.ceil(BANDS[3][1] / step)) * step
        time = np.arange(size)
        taper = np.sin(np.pi / 2 * np.minimum(np.minimum(time, time[::-1]) / (size / 8), 1)) ** 2
        phases = 2 * np.pi * np.outer(time / rate, hertz)
        basis = np.stack([np.cos(phases), np.sin(phases)], -1).reshape(size, -1) * taper[:, None]
        trend = np.linalg.qr(np.vander(time / size, 2))[0]
        basis -= trend @ (trend.T @ basis)
        bands = [2 * np.searchsorted(hertz, band) for band in BANDS + NARROW_BANDS * few_channels]
        found.append((span, (basis / size).astype(np.float32), bands))
    return found


def covariances(windows: np.ndarray, rate: float) -> np.ndarray:
    """Map [trial, channel, sample] at `rate` Hz to [trial, band, sub-window, channel, channel].

    The filter bank is a projection on sinusoids. The last sub-window is the whole trial.
    """
    count, width, length = windows.shape
    bases = _bases(length, rate, width <= FEW_CHANNELS)
    matrices = np.empty((count, len(bases[0][2]), len(bases), width, width), np.float32)
    for subwindow, (span, basis, bands) in enumerate(bases):
        coefficients = (windows[..., span].reshape(count * width, -1) @ basis).reshape(
            count, width, -1
        )
        for band, (low, high) in enumerate(bands):
            part = coefficients[..., low:high]
            matrices[:, band, subwindow] = part @ part.swapaxes(1, 2)
    return matrices


def _matrix_function(matrices: np.ndarray, floor: float, function: str) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    values = values.clip(0) + np.float32(floor)
    changed = np.log(values) if function == "log" else values**-0.5
    return (vectors * changed[..., None, :]) @ vectors.swapaxes(-1, -2)


def _power(matrices: np.ndarray) -> np.ndarray:
    return np.einsum("...ii->...", matrices)[..., None, None] / matrices.shape[-1] + np.float32(
        1e-20
    )


class Recentring:
    """Unsupervised re-centring, on the means of a whole run or on running means of past trials."""

    def __init__(self) -> None:
        self.seen, self._means = 0, dict[str, np.ndarray]()

    def _mean(self, name: str, values: np.ndarray) -> np.ndarray:
        new = values.mean(0)
        old = self._means.get(name, new)
        self._means[name] = old + (new - old) / min(self.seen + 1, MEMORY)
        return self._means[name]

    def transform(self, covariances: np.ndarray) -> np.ndarray:
        """Update the means with `covariances`, and return their standardised matrix logarithms.

        Both are [trial, band, sub-window, channel, channel].
        """
        # Trace-normalised, so that one artefact does not set the mean.
        shape = self._mean("shape", (covariances / _power(covariances)).mean(2, keepdims=True))
        whitening = _matrix_function(shape, WHITENING_FLOOR, "inverse root")
        whitened = whitening @ covariances @ whitening
        level = self._mean("level", np.log(_power(whitened)).mean(2, keepdims=True))
        logs = _matrix_function(whitened / np.exp(level), LOG_FLOOR, "log")
        logs -= self._mean("logs", logs)
        deviation = np.sqrt(self._mean("squares", logs**2)) + np.float32(1e-6)
        self.seen += 1
        return np.tanh(
            logs / deviation / 2
        )  # an artefact then counts for little more than a clear trial


def features(windows: np.ndarray, config: EegConfig, past: Recentring | None = None) -> np.ndarray:
    """Map one run's [trial, channel, sample] to [trial, feature]; with a `past`, causally."""
    if config.preparation.table:
        return windows.reshape(len(windows), -1)
    matrices = covariances(windows, config.preparation.rate)
    if not config.recentre:
        power = _power(matrices)
        logs = _matrix_function(matrices / power, 0.01, "log") + np.log(power) * np.eye(
            matrices.shape[-1]
        )
    elif past is None:
        logs = Recentring().transform(matrices)
    else:
        logs = np.concatenate([past.transform(trial[None]) for trial in matrices])
    rows, columns = np.triu_indices(windows.shape[1])
    parts = [logs[..., rows, columns]]
    if config.slow:
        bins = np.stack([x.mean(-1) for x in np.array_split(windows, SLOW_BINS, -1)], -1)
        parts.append(bins - bins.mean(1, keepdims=True) * (windows.shape[1] > 3))
    return np.hstack([part.reshape(len(windows), -1) for part in parts], dtype=np.float32)
