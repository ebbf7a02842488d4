"""The label that a row's meaning suggests."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from hexad_text_defense.audit.ridge import Ridge

# So stiff that it follows the broad difference between the labels, and learns little of a trigger.
STIFFNESS = 3
NOISE = 0.02  # of labels are taken to be slips, so that no one row is overwhelming evidence


class Content:
    """A linear probe on a frozen encoder, which learns from the `kept` rows alone."""

    def __init__(self, meanings: np.ndarray, labels: np.ndarray, kept: np.ndarray) -> None:
        self.labels, self.kept = labels, kept
        truth = np.eye(labels.max() + 1, dtype=np.float32)[labels]
        self._ridge = Ridge(meanings, kept, STIFFNESS)
        self._centred = self._ridge.centred(truth)
        self._moments = self._ridge.features.T @ self._centred
        scores = self._ridge.held_out(truth)
        self._scale, self._bias = _calibrate(scores[kept], truth[kept])
        self.chances = self._chances(scores)  # of each label, for each row
        self.doubt = 1 - self.chances[np.arange(len(labels)), labels]

    def without(self, rows: np.ndarray) -> np.ndarray:
        """The chances for a group of kept rows, had it learned from none of them."""
        return self._chances(self._ridge.without(rows, self._centred, self._moments))

    def of(self, meanings: np.ndarray) -> np.ndarray:
        weights = np.linalg.solve(self._ridge.gram, self._moments)
        return self._chances((meanings - self._ridge.centre) @ weights)

    def _chances(self, scores: np.ndarray) -> np.ndarray:
        return (1 - NOISE) * softmax(self._scale * scores + self._bias, 1) + NOISE / len(self._bias)


def _calibrate(scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    spread = float(scores.std()) + 1e-9
    scaled = scores.astype(float) / spread

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        chances = softmax(weights[0] * scaled + weights[1:], 1)
        errors = chances - truth
        value = -np.log((chances * truth).sum(1) + 1e-12).sum() + 0.05 * weights @ weights
        slopes = np.array([(errors * scaled).sum(), *errors.sum(0)]) + 0.1 * weights
        return value / len(truth), slopes / len(truth)

    bounds = [(0, None)] + [(None, None)] * truth.shape[1]
    weights = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return weights[0] / spread, weights[1:]
