"""The default's features: covariances in bands and stretches of a trial, in the tangent space.

People, caps and days differ far more than left and right do. So each run is whitened by its own
mean, and standardised again after the matrix logarithm. Neither step looks at a label.
"""

from functools import lru_cache

import numpy as np

from hexad_eeg.methods.config import EegConfig

BANDS = ((7, 11), (10, 14), (14, 22), (20, 32), (8, 30))  # Hz; the eyes move more slowly than any
FEW_CHANNELS, NARROW = 8, ((9, 12), (11, 13.5))  # so few features leave room for these bands too
STRETCH = 0.87  # seconds
WHITENING_FLOOR, FLOOR = 0.1, 0.5  # added to eigenvalues whose mean is 1
MEMORY = 60  # trials; a live mean forgets at this pace
SLOW_BINS = 10


@lru_cache(16)
def _bases(length: int, rate: float, few: bool) -> list[tuple[slice, np.ndarray, list[np.ndarray]]]:
    """For each stretch: its samples, tapered sinusoids without a trend, and each band's."""
    count = round(length / rate / STRETCH)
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
        bands = [2 * np.searchsorted(hertz, band) for band in BANDS + NARROW * few]
        found.append((span, (basis / size).astype(np.float32), bands))
    return found


def covariances(windows: np.ndarray, rate: float) -> np.ndarray:
    """[trial, band, stretch, channel, channel]. Projecting on sinusoids is the filter bank."""
    count, width, length = windows.shape
    bases = _bases(length, rate, width <= FEW_CHANNELS)
    found = np.empty((count, len(bases[0][2]), len(bases), width, width), np.float32)
    for stretch, (span, basis, bands) in enumerate(bases):
        waves = (windows[..., span].reshape(count * width, -1) @ basis).reshape(count, width, -1)
        for band, (low, high) in enumerate(bands):
            part = waves[..., low:high]
            found[:, band, stretch] = part @ part.swapaxes(1, 2)
    return found


def _of_eigenvalues(matrices: np.ndarray, floor: float, function: str) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    values = values.clip(0) + np.float32(floor)
    changed = np.log(values) if function == "log" else values**-0.5
    return (vectors * changed[..., None, :]) @ vectors.swapaxes(-1, -2)


def _power(matrices: np.ndarray) -> np.ndarray:
    return np.einsum("...ii->...", matrices)[..., None, None] / matrices.shape[-1] + np.float32(
        1e-20
    )


class Centre:
    """The means that trials are judged against: a whole run's, or those of the trials so far."""

    def __init__(self) -> None:
        self.seen, self._means = 0, dict[str, np.ndarray]()

    def _mean(self, name: str, values: np.ndarray) -> np.ndarray:
        new = values.mean(0)
        old = self._means.get(name, new)
        self._means[name] = old + (new - old) / min(self.seen + 1, MEMORY)
        return self._means[name]

    def logarithms(self, covariances: np.ndarray) -> np.ndarray:
        # Each trial has the same say, so that one artefact does not set the mean.
        shape = self._mean("shape", (covariances / _power(covariances)).mean(2, keepdims=True))
        whitening = _of_eigenvalues(shape, WHITENING_FLOOR, "inverse root")
        white = whitening @ covariances @ whitening
        level = self._mean("level", np.log(_power(white)).mean(2, keepdims=True))
        logs = _of_eigenvalues(white / np.exp(level), FLOOR, "log")
        logs -= self._mean("logs", logs)
        spread = np.sqrt(self._mean("squares", logs**2)) + np.float32(1e-6)
        self.seen += 1
        return np.tanh(
            logs / spread / 2
        )  # an artefact then counts for little more than a clear trial


def features(windows: np.ndarray, design: EegConfig, past: Centre | None = None) -> np.ndarray:
    """Of the trials of one run. With a `past`, each is re-centred on those up to it alone."""
    if design.preparation.table:
        return windows.reshape(len(windows), -1)
    found = covariances(windows, design.preparation.rate)
    if not design.recentre:
        power = _power(found)
        logs = _of_eigenvalues(found / power, 0.01, "log") + np.log(power) * np.eye(found.shape[-1])
    elif past is None:
        logs = Centre().logarithms(found)
    else:
        logs = np.concatenate([past.logarithms(trial[None]) for trial in found])
    rows, columns = np.triu_indices(windows.shape[1])
    parts = [logs[..., rows, columns]]
    if design.slow:
        bins = np.stack([x.mean(-1) for x in np.array_split(windows, SLOW_BINS, -1)], -1)
        parts.append(bins - bins.mean(1, keepdims=True) * (windows.shape[1] > 3))
    return np.hstack([part.reshape(len(windows), -1) for part in parts], dtype=np.float32)
