"""Ridge regression in closed form, so that every row is predicted by a fit that never saw it."""

import numpy as np


def standardised(vectors: np.ndarray, like: np.ndarray) -> np.ndarray:
    """`vectors`, shifted and scaled by the columns' means and deviations in `like`."""
    return ((vectors - like.mean(0)) / like.std(0).clip(1e-6)).astype(np.float32)


class Ridge:
    """Ridge regression on the `kept` rows of `features`, with an L2 `penalty` for each row."""

    def __init__(self, features: np.ndarray, kept: np.ndarray, penalty: float) -> None:
        self.kept, self.count = kept, int(kept.sum())
        self.centre = features[kept].mean(0)
        self.features = features - self.centre
        inside = self.features[kept]
        identity = np.eye(inside.shape[1], dtype=np.float32)
        self.gram = inside.T @ inside + penalty * self.count * identity
        self.reach = self.features @ np.linalg.inv(self.gram)
        self.leverage = kept * np.einsum("nd,nd->n", self.reach, self.features)

    def centred(self, targets: np.ndarray) -> np.ndarray:
        """The kept rows' targets less their mean, and 0 for the other rows."""
        return ((targets - targets[self.kept].mean(0)) * self.kept[:, None]).astype(np.float32)

    def held_out(self, targets: np.ndarray) -> np.ndarray:
        """Leave-one-out predictions, less the mean."""
        centred, own = self.centred(targets), self.leverage[:, None]
        return (self.reach @ (self.features.T @ centred) - own * centred) / (1 - own)

    def without(self, rows: np.ndarray, centred: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """The weights of a fit that leaves out some kept `rows`."""
        features = self.features[rows]
        gram, moments = self.gram - features.T @ features, moments - features.T @ centred[rows]
        return np.linalg.solve(gram, moments)
