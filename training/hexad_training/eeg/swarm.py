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
from hexad_training.eeg.cleaning import cleaning_matrix
from hexad_training.eeg.data import Trials
from hexad_training.eeg.splits import Method

COMPONENTS, INNER_FOLDS, SOFTNESS = 4, 3, 0.05  # the last is the SVM's C
Fold = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # features and labels: to fit, to test
Judge = Callable[[np.ndarray], np.ndarray]  # a score for each of some masks


def search(judge: Judge, size: int, particles: int, rounds: int, seed: int) -> np.ndarray:
    """The best mask, by the paper's Algorithm 1."""
    random = np.random.default_rng(seed)
    masks, speeds = random.random((particles, size)) < 0.5, random.uniform(-1, 1, (particles, size))
    best, scores = masks.copy(), np.full(particles, -np.inf)
    for done in range(rounds):
        empty = ~masks.any(1)
        masks[empty, speeds[empty].argmax(1)] = True
        better = (found := judge(masks)) > scores
        best[better], scores[better] = masks[better], found[better]
        pulls = 2 * random.random((2, particles, size))
        speeds *= 1 - 0.1 * (done + 1) / rounds
        speeds += pulls[0] * (best - 1.0 * masks) + pulls[1] * (best[scores.argmax()] - 1.0 * masks)
        masks = random.random(masks.shape) < sigmoid(speeds)
    return best[scores.argmax()]


def held_out_accuracy(folds: Sequence[Fold], classes: int) -> Judge:
    """Of a least-squares SVM, which has a closed form: a whole swarm's are solved at once."""
    grams = np.stack([x.T @ x for x, *_ in folds])
    pulls = np.stack([x.T @ np.eye(classes)[y] for x, y, *_ in folds])
    shares = [np.bincount(y, minlength=classes) / len(y) for _, y, *_ in folds]
    penalty, judged = np.eye(grams.shape[1]) / (2 * SOFTNESS), dict[bytes, float]()

    def judge(masks: np.ndarray) -> np.ndarray:
        new = {mask.tobytes(): mask for mask in masks if mask.tobytes() not in judged}
        if new:
            kept = np.array(list(new.values()))[:, None, :, None]
            weights = np.linalg.solve(grams * kept * kept.swapaxes(2, 3) + penalty, pulls * kept)
            right = np.zeros(len(new))
            for index, (*_, x, y) in enumerate(folds):
                right += ((x @ weights[:, index] + shares[index]).argmax(-1) == y).mean(1) / len(
                    folds
                )
            judged.update(zip(new, right, strict=True))
        return np.array([judged[mask.tobytes()] for mask in masks])

    return judge


class Swarm(Method):
    def __init__(
        self, trials: Trials, design: EegConfig, particles: int, rounds: int, seed: int, ica: bool
    ) -> None:
        super().__init__(trials, design)
        self._swarm, self._ica = (particles, rounds, seed), ica

    def _filters(self, rows: np.ndarray, cleaning: np.ndarray) -> np.ndarray:
        found, width = [], len(cleaning)
        for packet in (cleaning @ self.described[rows] @ cleaning.T).swapaxes(0, 1):
            # Referencing and ICA leave the covariances singular.
            floor = 1e-4 * np.trace(packet.mean(0)) / width * np.eye(width)
            csp = CSP(min(COMPONENTS, width), "euclid").fit(packet + floor, self.trials.y[rows])
            found.append(csp.filters_ @ cleaning)
        return np.stack(found)

    def inner_folds(self, rows: np.ndarray, cleaning: np.ndarray) -> list[Fold]:
        """Each has CSP of its own, or the swarm would judge features by trials that shaped them."""
        y, folds, once = self.trials.y, [], np.unique(rows)
        parts = [
            np.array_split(once[y[once] == label], INNER_FOLDS) for label in np.unique(y[once])
        ]
        for tested in filter(len, map(np.concatenate, zip(*parts, strict=True))):
            trained = rows[~np.isin(rows, tested)]
            filters = self._filters(trained, cleaning)
            seen, unseen = (log_variances(self.described[x], filters) for x in (trained, tested))
            scaler = StandardScaler().fit(seen)
            folds.append((scaler.transform(seen), y[trained], scaler.transform(unseen), y[tested]))
        return folds

    def fit(
        self, rows: np.ndarray, prior: Decoder | None, source: np.ndarray | None = None
    ) -> Decoder:
        if source is not None:  # the person's own trials get a third of the say
            rows = np.concatenate([source, np.tile(rows, max(len(source) // len(rows) // 2, 1))])
        names, classes = self.design.preparation.channels, len(self.trials.names)
        cleaning = (
            cleaning_matrix(self.trials.windows, rows, names) if self._ica else np.eye(len(names))
        )
        filters = self._filters(rows, cleaning)
        features = log_variances(self.described[rows], filters)
        judge = held_out_accuracy(self.inner_folds(rows, cleaning), classes)
        mask, scaler = (
            search(judge, features.shape[1], *self._swarm),
            StandardScaler().fit(features),
        )
        svm = LinearSVC(C=SOFTNESS, dual=False).fit(
            scaler.transform(features) * mask, self.trials.y[rows]
        )
        weight, bias = (svm.coef_ / scaler.scale_).T, svm.intercept_
        if classes == 2:
            weight, bias = weight * [-1, 1], bias * [-1, 1]
        return Decoder(
            self.design,
            {"filters": filters, "weight": weight, "bias": bias - scaler.mean_ @ weight},
        )
