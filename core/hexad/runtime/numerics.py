"""Functions of logits that the services share."""

import numpy as np
from numpy.typing import ArrayLike


def sigmoid(logits: ArrayLike) -> np.ndarray:
    """The logistic function, in double precision and without overflow."""
    return np.exp(-np.logaddexp(0, -np.asarray(logits, np.float64)))
