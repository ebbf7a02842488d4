"""Remove ocular and muscle artefacts with ICA."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
from scipy.stats import kurtosis
from sklearn.decomposition import FastICA

MIN_CHANNELS, COMPONENTS, SAMPLES, MAX_REMOVED = 8, 20, 8000, 3
# A correlation with a channel above the eyes, and an excess kurtosis.
EOG_CORRELATION, MAX_KURTOSIS = 0.8, 10


def ica_projection(windows: np.ndarray, rows: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """Fit ICA on `windows[rows]`; return a [channel, channel] matrix that removes its artefacts.

    With too few channels to spare a component, it is the identity.
    """
    count, random = len(names), np.random.default_rng(0)
    if count < MIN_CHANNELS:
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
    frontal = samples[:, [bool(re.match("FP|AF[78]", name)) for name in names]]
    frontal = (frontal - frontal.mean(0)) / frontal.std(0)
    artefact_score = np.maximum(
        abs(sources.T @ frontal / SAMPLES).max(1, initial=0) / EOG_CORRELATION,
        kurtosis(sources) / MAX_KURTOSIS,
    )
    worst = [
        index for index in np.argsort(-artefact_score)[:MAX_REMOVED] if artefact_score[index] > 1
    ]
    return (np.eye(count) - ica.mixing_[:, worst] @ ica.components_[worst]).astype(np.float32)
