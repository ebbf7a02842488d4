"""Wavelet packets, CSP, a binary particle swarm that chooses among their features, and an SVM."""

from collections.abc import Callable, Sequence

import numpy as np
from pyriemann.spatialfilters import CSP
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from hexad.runtime.numerics import sigmoid
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import Decoder
from hexad_eeg.methods.wavelets import log_variances
from hexad_training.eeg.cleaning import ica_projection
from hexad_training.eeg.data import Trials
from hexad_training.eeg.splits import Method

COMPONENTS, INNER_FOLDS, SVM_C = 4, 3, 0.05  # the last is the SVM's C
Fold = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # features and labels: to fit, to test
Fitness = Callable[[np.ndarray], np.ndarray]  # a score for each of some masks


def search(fitness: Fitness, size: int, particles: int, rounds: int, seed: int) -> np.ndarray:
    """Return the feature mask with the best fitness, by binary PSO (the paper's Algorithm 1)."""
    random = np.random.default_rng(seed)
    masks = random.random((particles, size)) < 0.5
    velocities = random.uniform(-1, 1, (particles, size))
    best, scores = masks.copy(), np.full(particles, -np.inf)
    for done in range(rounds):
        empty = ~masks.any(1)
        masks[empty, velocities[empty].argmax(1)] = True
        better = (found := fitness(masks)) > scores
        best[better], scores[better] = masks[better], found[better]
        accelerations = 2 * random.random((2, particles, size))
        velocities *= 1 - 0.1 * (done + 1) / rounds
        velocities += accelerations[0] * (best - 1.0 * masks) + accelerations[1] * (
            best[scores.argmax()] - 1.0 * masks
        )
        masks = random.random(masks.shape) < sigmoid(velocities)
    return best[scores.argmax()]


def held_out_accuracy(folds: Sequence[Fold], classes: int) -> Fitness:
    """Return the fitness: a least-squares SVM's inner-fold accuracy, for many masks at once."""
    grams = np.stack([x.T @ x for x, *_ in folds])
    moments = np.stack([x.T @ np.eye(classes)[y] for x, y, *_ in folds])
    shares = [np.bincount(y, minlength=classes) / len(y) for _, y, *_ in folds]
    penalty, cache = np.eye(grams.shape[1]) / (2 * SVM_C), dict[bytes, float]()

    def fitness(masks: np.ndarray) -> np.ndarray:
        new = {mask.tobytes(): mask for mask in masks if mask.tobytes() not in cache}
        if new:
            kept = np.array(list(new.values()))[:, None, :, None]
            weights = np.linalg.solve(grams * kept * kept.swapaxes(2, 3) + penalty, moments * kept)
            accuracy = np.zeros(len(new))
            for index, (*_, x, y) in enumerate(folds):
                accuracy += ((x @ weights[:, index] + shares[index]).argmax(-1) == y).mean(1) / len(
                    folds
                )
            cache.update(zip(new, accuracy, strict=True))
        return np.array([cache[mask.tobytes()] for mask in masks])

    return fitness


class SwarmMethod(Method):
    """Wavelet packet CSP features, selected by particle swarm optimisation, into a linear SVM."""

    def __init__(
        self, trials: Trials, config: EegConfig, particles: int, rounds: int, seed: int, ica: bool
    ) -> None:
        super().__init__(trials, config)
        self._swarm, self._ica = (particles, rounds, seed), ica

    def _filters(self, rows: np.ndarray, cleaning: np.ndarray) -> np.ndarray:
        found, width = [], len(cleaning)
        for packet in (cleaning @ self.features[rows] @ cleaning.T).swapaxes(0, 1):
            # Referencing and ICA leave the covariances singular.
            floor = 1e-4 * np.trace(packet.mean(0)) / width * np.eye(width)
            csp = CSP(min(COMPONENTS, width), "euclid").fit(packet + floor, self.trials.y[rows])
            found.append(csp.filters_ @ cleaning)
        return np.stack(found)

    def inner_folds(self, rows: np.ndarray, cleaning: np.ndarray) -> list[Fold]:
        """Return the inner folds' features.

        CSP is refitted in each, so that fitness has no leak.
        """
        y, folds, once = self.trials.y, [], np.unique(rows)
        parts = [
            np.array_split(once[y[once] == label], INNER_FOLDS) for label in np.unique(y[once])
        ]
        for tested in filter(len, map(np.concatenate, zip(*parts, strict=True))):
            trained = rows[~np.isin(rows, tested)]
            filters = self._filters(trained, cleaning)
            x_train, x_test = (log_variances(self.features[x], filters) for x in (trained, tested))
            scaler = StandardScaler().fit(x_train)
            folds.append(
                (scaler.transform(x_train), y[trained], scaler.transform(x_test), y[tested])
            )
        return folds

    def fit(
        self, rows: np.ndarray, prior: Decoder | None, source: np.ndarray | None = None
    ) -> Decoder:
        """Fit ICA, CSP, the feature mask and the SVM on `rows`, pooled with any `source` trials."""
        if source is not None:  # the subject's own trials get a third of the weight
            rows = np.concatenate([source, np.tile(rows, max(len(source) // len(rows) // 2, 1))])
        names, classes = self.config.preparation.channels, len(self.trials.names)
        cleaning = (
            ica_projection(self.trials.windows, rows, names) if self._ica else np.eye(len(names))
        )
        filters = self._filters(rows, cleaning)
        features = log_variances(self.features[rows], filters)
        fitness = held_out_accuracy(self.inner_folds(rows, cleaning), classes)
        mask = search(fitness, features.shape[1], *self._swarm)
        scaler = StandardScaler().fit(features)
        svm = LinearSVC(C=SVM_C, dual=False).fit(
            scaler.transform(features) * mask, self.trials.y[rows]
        )
        weight, bias = (svm.coef_ / scaler.scale_).T, svm.intercept_
        if classes == 2:
            weight, bias = weight * [-1, 1], bias * [-1, 1]
        return Decoder(
            self.config,
            {"filters": filters, "weight": weight, "bias": bias - scaler.mean_ @ weight},
        )
