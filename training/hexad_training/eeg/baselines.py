"""The field's two standard decoders, as pyRiemann and scikit-learn give them, with no tuning."""

from functools import lru_cache
from typing import Any

import numpy as np

from hexad_eeg.signal.windows import Preprocessing

NAMES = ("csp_lda", "tangent_space")
BAND, FILTERS = (8, 30), 6  # Hz; CSP's
SHRINKAGE = 1e-3  # an average reference leaves the covariances singular


class Baselines:
    """CSP with LDA, and logistic regression in the tangent space, on the decoder's own windows."""

    def __init__(self, windows: np.ndarray, y: np.ndarray, preprocessing: Preprocessing) -> None:
        from scipy import signal

        rate, width, parts = preprocessing.rate, windows.shape[1], []
        band = BAND[0], min(BAND[1], 0.45 * rate)
        sections = signal.butter(4, band, "bandpass", fs=rate, output="sos")
        for part in np.array_split(windows, len(windows) // 256 + 1):
            filtered = signal.sosfiltfilt(sections, part, padlen=min(part.shape[-1] - 1, 50))
            parts.append(filtered @ filtered.swapaxes(1, 2) / part.shape[-1])
        covariances = np.concatenate(parts)
        power = np.trace(covariances, axis1=1, axis2=2)[:, None, None] / width
        self._covariances, self._y = covariances + SHRINKAGE * power * np.eye(width), y
        self._fitted = lru_cache(32)(self._fit)  # a fold of other people serves several

    def predict(self, trained: np.ndarray, tested: np.ndarray) -> list[np.ndarray]:
        """Fit each on the trials `trained`, and return its classes for those `tested`."""
        return [x.predict(self._covariances[tested]) for x in self._fitted(trained.tobytes())]

    def _fit(self, rows: bytes) -> list[Any]:
        from pyriemann.spatialfilters import CSP
        from pyriemann.tangentspace import TangentSpace
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline

        x, y, trained = self._covariances, self._y, np.frombuffer(rows, int)
        pipelines = (
            make_pipeline(CSP(min(FILTERS, x.shape[1])), LinearDiscriminantAnalysis()),
            make_pipeline(TangentSpace(), LogisticRegression(max_iter=1000)),
        )
        return [model.fit(x[trained], y[trained]) for model in pipelines]
