"""The defences that look for poison in a trained model's last hidden layer."""

import warnings

import numpy as np

HIDDEN, EPOCHS, COMPONENTS = 64, 20, 10
SMALL_CLUSTER = 0.35  # of a label's rows; Chen et al. suspect a cluster below this


def trained_layer(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The hidden layer of a small network that has learned these rows, poison and all."""
    from sklearn.neural_network import MLPClassifier

    with warnings.catch_warnings(action="ignore"):  # it is not meant to converge
        network = MLPClassifier((HIDDEN,), max_iter=EPOCHS, random_state=0).fit(features, labels)
    return np.maximum(features @ network.coefs_[0] + network.intercepts_[0], 0)


def spectral(hidden: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Spectral signatures (Tran et al. 2018): within its label, the share of rows that lie less
    far out along the top singular vector."""
    scores = np.zeros(len(labels))
    for label in np.unique(labels):
        rows = labels == label
        distances = _principal(hidden[rows], 1)[:, 0] ** 2
        scores[rows] = distances.argsort().argsort() / rows.sum()
    return scores


def clusters(hidden: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Activation clustering (Chen et al. 2018): how near each row is to the smaller of its label's
    two clusters, and whether it is in one that is suspiciously small."""
    from sklearn.cluster import KMeans

    scores, suspect = np.zeros(len(labels)), np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = labels == label
        if len(np.unique(points := _principal(hidden[rows], COMPONENTS), axis=0)) < 3:
            continue
        distances = KMeans(2, n_init=3, random_state=0).fit_transform(points)
        nearest = distances.argmin(1)
        small = np.bincount(nearest, minlength=2).argmin()
        scores[rows] = distances[:, 1 - small] / distances.sum(1)
        suspect[rows] = (nearest == small) & ((nearest == small).mean() < SMALL_CLUSTER)
    return scores, suspect


def _principal(points: np.ndarray, count: int) -> np.ndarray:
    centred = points - points.mean(0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -count:]
