"""The paper's rebalancing, for training folds alone."""

from collections.abc import Sequence

import numpy as np
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import NearMiss

MAX_PREICTAL_FRAMES = 4000  # before seizures, over all patients
CANDIDATES, GROWTH = 4, 1.5  # interictal candidates per kept frame; SMOTE's limit


def rebalanced(
    table: np.ndarray, parts: Sequence[tuple[np.ndarray, np.ndarray]], seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return frames and labels balanced per patient: SMOTE adds 50% preictal, NearMiss matches."""
    random, frames, labels = np.random.default_rng(seed), [], []
    for rows, y in parts:
        preictal = random.permutation(rows[y == 1])[: MAX_PREICTAL_FRAMES // len(parts)]
        wanted = int(GROWTH * len(preictal)) if len(preictal) > 5 else len(preictal)
        interictal = random.permutation(rows[y == 0])[: CANDIDATES * wanted or 100]
        x = table[np.concatenate([np.sort(interictal), np.sort(preictal)])].reshape(
            len(interictal) + len(preictal), -1
        )
        x /= x.std(1, keepdims=True) + 1e-12
        y = np.repeat([0, 1], [len(interictal), len(preictal)])
        if len(interictal) > wanted > len(preictal):
            x, y = NearMiss(sampling_strategy={0: wanted}).fit_resample(x, y)
            x, y = SMOTE(sampling_strategy={1: wanted}, random_state=seed).fit_resample(x, y)
        frames.append(x.reshape(-1, *table.shape[1:]))
        labels.append(y)
    return np.concatenate(frames), np.concatenate(labels)
