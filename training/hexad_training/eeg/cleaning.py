"""Take blinks and muscle twitches out with ICA."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
from scipy.stats import kurtosis
from sklearn.decomposition import FastICA

FEWEST_CHANNELS, COMPONENTS, SAMPLES, MOST_REMOVED = 8, 20, 8000, 3
EYES, SPIKY = 0.8, 10  # a correlation with a channel above the eyes, and an excess kurtosis


def cleaning_matrix(windows: np.ndarray, rows: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """It projects the artefacts of some windows out. With few channels there is none to spare."""
    count, random = len(names), np.random.default_rng(0)
    if count < FEWEST_CHANNELS:
        return np.eye(count, dtype=np.float32)
    drawn = (
        random.choice(rows, SAMPLES),
        slice(None),
        random.integers(windows.shape[-1], size=SAMPLES),
    )
    samples = windows[drawn].astype(float)
    rank = int(np.linalg.matrix_rank(np.cov(samples.T), rtol=1e-6))
    ica = FastICA(
        min(COMPONENTS, rank), whiten_solver="eigh", max_iter=60, tol=1e-3, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):  # near-Gaussian components never settle
        sources = ica.fit_transform(samples)
    above = samples[:, [bool(re.match("FP|AF[78]", name)) for name in names]]
    above = (above - above.mean(0)) / above.std(0)
    doubt = np.maximum(
        abs(sources.T @ above / SAMPLES).max(1, initial=0) / EYES, kurtosis(sources) / SPIKY
    )
    worst = [index for index in np.argsort(-doubt)[:MOST_REMOVED] if doubt[index] > 1]
    return (np.eye(count) - ica.mixing_[:, worst] @ ica.components_[worst]).astype(np.float32)
