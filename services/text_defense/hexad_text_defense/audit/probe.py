"""The label that a row's meaning suggests."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from hexad_text_defense.audit.ridge import Ridge

# So strongly regularised that it follows what broadly separates the labels, and not a trigger.
PENALTY = 3
NOISE = 0.02  # of labels are taken to be wrong, so that no one row is overwhelming evidence


class Probe:
    """A linear probe on a frozen encoder, which learns from the `kept` rows alone.

    `probabilities` has each row's leave-one-out prediction, and `doubt` that of any other label
    than its own.
    """

    def __init__(self, meanings: np.ndarray, labels: np.ndarray, kept: np.ndarray) -> None:
        self.meanings, self.labels, self.kept = meanings, labels, kept
        truth = np.eye(labels.max() + 1, dtype=np.float32)[labels]
        self._ridge = Ridge(meanings, kept, PENALTY)
        self._centred = self._ridge.centred(truth)
        self._moments = self._ridge.features.T @ self._centred
        scores = self._ridge.held_out(truth)
        self._scale, self._bias = _calibrate(scores[kept], truth[kept])
        self.probabilities = self._probabilities(scores)
        self.doubt = 1 - self.probabilities[np.arange(len(labels)), labels]

    def without(self, rows: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """From embeddings to label probabilities, by a probe that saw none of some kept `rows`."""
        weights = self._ridge.without(rows, self._centred, self._moments)
        return lambda meanings: self._probabilities((meanings - self._ridge.centre) @ weights)

    def _probabilities(self, scores: np.ndarray) -> np.ndarray:
        return (1 - NOISE) * softmax(self._scale * scores + self._bias, 1) + NOISE / len(self._bias)


def _calibrate(scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    spread = float(scores.std()) + 1e-9
    scaled = scores.astype(float) / spread

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = softmax(weights[0] * scaled + weights[1:], 1)
        errors = probabilities - truth
        value = -np.log((probabilities * truth).sum(1) + 1e-12).sum() + 0.05 * weights @ weights
        slopes = np.array([(errors * scaled).sum(), *errors.sum(0)]) + 0.1 * weights
        return value / len(truth), slopes / len(truth)

    bounds = [(0, None)] + [(None, None)] * truth.shape[1]
    weights = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return weights[0] / spread, weights[1:]
