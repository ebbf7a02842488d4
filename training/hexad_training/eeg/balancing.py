"""The paper's rebalancing, for training folds alone."""

from collections.abc import Sequence

import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import NearMiss

MOST_FRAMES = 4000  # before seizures, over all patients
CANDIDATES, GROWTH = 4, 1.5  # calm frames to choose from for each that is kept; SMOTE's limit


def rebalanced(
    table: np.ndarray, parts: Sequence[tuple[np.ndarray, np.ndarray]], seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """By patient, SMOTE adds half as many frames before seizures, and NearMiss matches them."""
    random, frames, labels = np.random.default_rng(seed), [], []
    for rows, y in parts:
        before = random.permutation(rows[y == 1])[: MOST_FRAMES // len(parts)]
        wanted = int(GROWTH * len(before)) if len(before) > 5 else len(before)
        calm = random.permutation(rows[y == 0])[: CANDIDATES * wanted or 100]
        x = table[np.concatenate([np.sort(calm), np.sort(before)])].reshape(
            len(calm) + len(before), -1
        )
        x /= x.std(1, keepdims=True) + 1e-12
        y = np.repeat([0, 1], [len(calm), len(before)])
        if len(calm) > wanted > len(before):
            x, y = NearMiss(sampling_strategy={0: wanted}).fit_resample(x, y)
            x, y = SMOTE(sampling_strategy={1: wanted}, random_state=seed).fit_resample(x, y)
        frames.append(x.reshape(-1, *table.shape[1:]))
        labels.append(y)
    return np.concatenate(frames), np.concatenate(labels)
