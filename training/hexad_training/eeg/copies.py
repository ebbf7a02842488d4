"""Recognise a recording by its signal, whatever its name, format, gain, reference or filter.

A window's fingerprint is the ripple of its amplitude spectrum from one frequency to the next. That
is chance, and so its own, and a shift of a few samples or a smooth filter hardly changes it.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from safetensors.numpy import load, save

from hexad.models.store import Bundle
from hexad_eeg.signal.screening import BAND, spectra
from hexad_eeg.signal.windows import Preprocessing

FILE, BITS, CHANNELS = "seen.safetensors", 256, 4
NONE = np.zeros((0, BITS // 8), np.uint8)
# Of two fingerprints' signs, the share that agree less the share that differ.
MIN_LIKENESS, MAX_LIKENESS, SIGMAS = 0.55, 0.97, 6
MIN_SHARE = 0.25  # of the shorter of two runs that must match, so that no chance match counts
BLOCK = 2**22  # likenesses that are held at once


@lru_cache(4)
def _projection(size: int) -> np.ndarray:
    """Fingerprints are stored, and NumPy does not promise that its generators stay the same."""
    stream = hashlib.shake_128(b"hexad eeg").digest(size * BITS // 8)
    return np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(size, BITS) * np.float32(2) - 1


def fingerprints(windows: np.ndarray, preprocessing: Preprocessing) -> np.ndarray:
    """Map [window, channel, sample] to [window, byte]."""
    if not len(windows):
        return NONE
    if preprocessing.table:  # neighbouring rows of features are alike, so only equal ones count
        rows = (row.astype(np.float16).tobytes() for row in windows)
        return np.array([list(hashlib.sha256(row).digest()) for row in rows], np.uint8)
    width = windows.shape[1]
    chosen = windows[:, np.linspace(0, width - 1, min(width, CHANNELS)).round().astype(int)]
    chosen = chosen - windows.mean(1, keepdims=True) * (width > 2)
    hertz, coefficients = spectra(chosen, preprocessing.rate)
    sizes = abs(coefficients[..., (hertz >= BAND[0]) & (hertz < BAND[1])]) + 1e-20
    ripple = (np.diff(sizes) / (sizes[..., 1:] + sizes[..., :-1])).reshape(len(windows), -1)
    return np.packbits(ripple.astype(np.float32) @ _projection(ripple.shape[1]) > 0, 1)


def _signs(prints: np.ndarray) -> np.ndarray:
    return (np.unpackbits(prints, 1) * np.float32(2) - 1) / np.sqrt(np.float32(BITS))


def matches(first: np.ndarray, second: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the indices of each two fingerprints, one from either set, that are of one window."""
    if not (len(first) and len(second)):
        return
    a, b = _signs(first), _signs(second)
    # Short windows of few channels, or a steady tone, are more alike by chance.
    chance = a[:: len(a) // 200 + 1] @ b[:: len(b) // 200 + 1].T
    low, middle = np.quantile(chance, [0.16, 0.5]) if chance.size > 20 else (0, 0)
    least = np.clip(middle + SIGMAS * (middle - low), MIN_LIKENESS, MAX_LIKENESS)
    for start in range(0, len(a), size := BLOCK // len(b) + 1):
        rows, columns = np.nonzero(a[start : start + size] @ b.T >= least)
        yield from zip((rows + start).tolist(), columns.tolist(), strict=True)


def repeats(prints: np.ndarray, runs: np.ndarray) -> dict[int, int]:
    """Return each trial that repeats an earlier one, with that one. `runs` numbers their runs."""
    pairs: dict[tuple[int, int], dict[int, int]] = {}
    for later, earlier in matches(prints, prints):
        if earlier < later:
            pairs.setdefault((runs[later], runs[earlier]), {}).setdefault(later, earlier)
    sizes, found = Counter(runs.tolist()), dict[int, int]()
    for (run, other), own in pairs.items():
        if len(own) >= max(MIN_SHARE * min(sizes[run], sizes[other]), min(sizes[run], 2)):
            if run != other and len(own) >= 0.8 * sizes[run]:  # the rest differ only by noise
                stand_in = next(iter(own.values()))
                own = dict.fromkeys(np.flatnonzero(runs == run).tolist(), stand_in) | own
            found = own | found
    return found


def stored(bundle: Bundle | None) -> np.ndarray:
    """Return the fingerprints of what trained a model. Those of 0.1.0 have none."""
    has_them = bundle and FILE in bundle.manifest.checksums
    return load(bundle.read(FILE))["fingerprints"] if bundle and has_them else NONE


def as_file(prints: np.ndarray, base: Bundle | None) -> dict[str, bytes]:
    """Return a bundle's file of fingerprints, with those of its base."""
    return {FILE: save({"fingerprints": np.unique(np.concatenate([stored(base), prints]), axis=0)})}
