"""Tell windows of EEG from noise, a heartbeat and mains hum. A decoder would label any of them.

The indices depend on neither gain nor unit, and all but that of hum look below 40 Hz, so EEG
under heavy hum passes. A model applies only the tests that its own training data passes.
"""

from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

import numpy as np

# Channels that are looked at, spread over the cap: more of a short window than of a long one.
MIN_CHANNELS, CHANNEL_SECONDS = 8, 56
BAND, EDGES = (7, 30), (1, 4, 8, 13, 20, 28, 36)  # Hz
MAX_REFUSED = 0.05  # of a model's training windows, by a test that it keeps
MIN_RUN, RECENT = 4, 15  # windows that make a run, and that stand for a live one


TESTS = {
    "hum": "not EEG: mains hum",
    "heartbeat": "not EEG: pulses like an ECG's",
    "tone": "not EEG: a pure tone",
    "one source": "not EEG: one signal on every channel",
    "white": "not EEG: white noise",
    "unrelated": "not EEG: noise, unrelated from channel to channel",
}
COLUMNS = 7 + len(EDGES) - 1  # the fields of `Indices`, of which the last is one for each band
NONE = np.zeros((0, COLUMNS))


class Indices(NamedTuple):
    """What is measured of each window, or its median over a run. NaN fails no test."""

    hum: np.ndarray  # log10 of the power at 50 and 60 Hz over that in the band
    pulses: np.ndarray  # log of the envelope's mean over its median
    tone: np.ndarray  # log of the spectrum's arithmetic mean over its geometric one
    rhythm: np.ndarray  # the same without the spectrum's slope, less what chance gives
    sameness: np.ndarray  # -log10 of the share of variance outside the first principal component
    coupling: np.ndarray  # the channels' mean squared correlation, over that of chance
    width: np.ndarray  # the channels that were looked at
    levels: np.ndarray  # each band's log power density, less their mean

    def failures(self, is_run: bool) -> np.ndarray:
        """Return [window, test]. A run's median is surer than one window, and judged closer."""
        is_noise = (self.coupling < 1.7) & (self.rhythm < 0.06)
        if not is_run:  # two channels are one correlation, which a window may lack by chance
            is_noise = (self.coupling < 3.1) & (self.tone < 0.5) & (self.width > 2)
        failed = [
            self.hum > (4 if is_run else 4.5),
            self.pulses > (1 if is_run else 1.3),
            self.tone > (2.6 if is_run else 3),
            self.sameness > (2 if is_run else 2.2),
            self.levels.std(-1) < (0.15 if is_run else 0.17),
            is_noise,
        ]
        return np.stack(failed, -1)


def spectra(windows: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequencies and the Fourier coefficients of detrended, tapered windows."""
    length = windows.shape[-1]
    time = np.linspace(-1, 1, length)
    centred = windows - windows.mean(-1, keepdims=True, dtype=float)
    centred -= (centred @ time / (time @ time))[..., None] * time
    centred /= abs(centred).max((1, 2), keepdims=True) + 1e-30
    taper = np.sin(np.pi / 2 * np.minimum((1 - abs(time)) * 4, 1)) ** 2
    return np.fft.rfftfreq(length, 1 / rate), np.fft.rfft(centred * taper)


def measure(windows: np.ndarray, rate: float | None) -> np.ndarray:
    """Map [window, channel, sample] to [window, index]; to NaN for rows of features."""
    if not rate or windows.shape[-1] < rate / 4:
        return np.full((len(windows), COLUMNS), np.nan)
    width = min(
        windows.shape[1], max(int(CHANNEL_SECONDS * rate / windows.shape[-1]), MIN_CHANNELS)
    )
    picks = np.linspace(0, windows.shape[1] - 1, width).round().astype(int)
    return np.column_stack(_indices(*spectra(windows[:, picks], rate)))


def _peakedness(log_power: np.ndarray) -> np.ndarray:
    return np.log(np.exp(log_power).mean(1)) - log_power.mean(1)


def _indices(hertz: np.ndarray, coefficients: np.ndarray) -> Indices:
    def between(low: float, high: float) -> np.ndarray:
        return (hertz >= low) & (hertz < high)

    (count, width, _), band = coefficients.shape, between(*BAND)
    squares = coefficients.real**2 + coefficients.imag**2 + 1e-30
    power, inside = squares.mean(1), coefficients[..., band]
    mains = power[:, between(48, 52) | between(58, 62)].sum(1)
    bands = (x if (x := between(*pair)).any() else band for pair in pairwise(EDGES))
    levels = np.log(np.stack([power[:, x].mean(1) for x in bands], 1))
    # Channels count alike here, or the loudest would be as ragged as a single one.
    shape = np.log((squares[..., band] / squares[..., band].mean(-1, keepdims=True)).mean(1))
    slope = np.log(hertz[band]) - np.log(hertz[band]).mean()
    level = shape - np.outer(shape @ slope / (slope @ slope), slope)
    # The envelope of a rhythm waxes and wanes; that of a heartbeat is nothing between beats.
    envelopes = abs(np.fft.ifft(inside, 2 * band.sum())) ** 2 + 1e-30
    envelope = (envelopes / envelopes.mean(-1, keepdims=True)).mean(1)
    sameness = coupling = np.full(count, np.nan)
    if width > 1:
        # Frequencies count alike here, so that chance correlations have a known size.
        equal = inside / np.sqrt(power[:, None, band])
        equal /= np.linalg.norm(equal, axis=-1, keepdims=True) + 1e-30
        correlations = (equal @ equal.conj().swapaxes(1, 2)).real
        pairs = width * (width - 1) / 2
        coupling = (np.triu(correlations, 1) ** 2).sum((1, 2)) / pairs * 2 * band.sum()
        sameness = -np.log10((1 - np.linalg.eigvalsh(correlations)[:, -1] / width).clip(1e-12))
    return Indices(
        hum=np.log10(mains / power[:, band].sum(1) + 1e-30),
        pulses=-np.log(np.median(envelope, -1)),
        tone=_peakedness(np.log(power[:, band])),
        rhythm=_peakedness(level) - 0.55 / width,
        sameness=sameness,
        coupling=coupling,
        width=np.full(count, width),
        levels=levels - levels.mean(1, keepdims=True),
    )


def _failures(indices: np.ndarray, is_run: bool) -> np.ndarray:
    single = len(Indices._fields) - 1
    return Indices._make([*indices[:, :single].T, indices[:, single:]]).failures(is_run)


class Screen:
    """Judges windows by the `tests`; if `by_run`, with their run or, `causal`ly, with its past."""

    def __init__(self, tests: Collection[str], causal: bool = False, by_run: bool = True) -> None:
        self._active = np.array([name in tests for name in TESTS])
        self._causal, self._by_run, self._recent = causal, by_run, NONE

    def problems(self, indices: np.ndarray) -> list[str | None]:
        """Return why each window is not EEG, or None."""
        if not len(indices) or not self._active.any():
            return [None] * len(indices)
        failed = _failures(indices, False)
        if self._by_run and not self._causal:
            failed |= _failures(np.median(indices, 0)[None], True) & (len(indices) >= MIN_RUN)
        elif self._by_run:
            every = np.concatenate([self._recent, indices])
            stops = range(len(self._recent) + 1, len(every) + 1)
            medians = np.array([np.median(every[max(x - RECENT, 0) : x], 0) for x in stops])
            failed |= _failures(medians, True) & (np.array(stops) >= MIN_RUN)[:, None]
            self._recent = every[-RECENT:]
        words = list(TESTS.values())
        return [words[row.argmax()] if row.any() else None for row in failed & self._active]


def passed_tests(indices: np.ndarray, runs: np.ndarray | None) -> list[str]:
    """Return the tests that hardly refuse any of these windows, alone or with their `runs`."""
    parts = [indices] if runs is None else [indices[runs == run] for run in np.unique(runs)]

    def refused(name: str) -> int:
        screen = Screen([name], by_run=runs is not None)
        return sum(bool(problem) for part in parts for problem in screen.problems(part))

    return [name for name in TESTS if refused(name) <= MAX_REFUSED * len(indices)]
