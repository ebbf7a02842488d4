"""Banded storage of a contact matrix: `band[i, d]` holds the pixel of bins i and i + d."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

NEAR_DIAGONALS = 5  # these diagonals tell whether a map is deep enough


def bin2_values(values: np.ndarray, width: int) -> np.ndarray:
    """Return a view, [bin, width], that has at each pixel the value of its second bin."""
    return sliding_window_view(np.concatenate([values, np.zeros(width - 1, values.dtype)]), width)


def product(values: np.ndarray, width: int) -> np.ndarray:
    """Return the outer product of a vector over bins with itself, as a band, [bin, width]."""
    return values[:, None] * bin2_values(values, width)


def _by_bin1(columns: np.ndarray) -> np.ndarray:
    """A view by first bin of pixels that are held at `[j, d]`, where j is their second bin."""
    (size, width), (row, step) = columns.shape, columns.strides
    return as_strided(columns, (size - width + 1, width), (row, step + row))


def _by_bin2(band: np.ndarray) -> np.ndarray:
    size, width = band.shape
    columns = np.zeros((size + width - 1, width), band.dtype)
    _by_bin1(columns)[:] = band
    return columns


def square(band: np.ndarray, start: int, size: int) -> np.ndarray:
    """Return the dense symmetric submatrix of `size` bins from `start`, zero outside the band."""
    rows = band[start : start + size, :size]
    padded = np.zeros((size, size + 1), band.dtype)
    padded[: len(rows), : rows.shape[1]] = rows
    upper = np.triu(padded.reshape(-1)[: size * size].reshape(size, size))
    return upper + np.triu(upper, 1).T


def from_dense(matrix: np.ndarray, width: int) -> np.ndarray:
    """Return the first `width` diagonals of a square matrix as a band."""
    padded = np.pad(matrix, ((0, 0), (0, width)))
    row, step = padded.strides
    return as_strided(padded, (len(matrix), width), (row + step, step)).copy()


def coverage(band: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each bin's marginal sum over both triangles, with a weight for each diagonal."""
    return (band + _by_bin2(band)[: len(band)]) @ weights.astype(band.dtype)


def covered(band: np.ndarray) -> np.ndarray:
    """Return a mask of the bins that have any contact."""
    return coverage(band, np.ones(band.shape[1])) > 0


def expected(band: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """Return the expected count on each diagonal: its sum over that of `exposure`, never 0."""
    return ((band.sum(0, float) + 0.5) / (exposure.sum(0, float) + 0.5)).astype(np.float32)


def filled(band: np.ndarray) -> tuple[int, int]:
    """Count the nonzero pixels near the diagonal, and all that covered bins have there."""
    near = band[:, : NEAR_DIAGONALS + 1]
    used = np.flatnonzero(covered(near))
    return int(np.count_nonzero(near[:, 1:])), int(
        np.minimum(used[-1:] - used, NEAR_DIAGONALS).sum()
    )


@lru_cache(64)
def gaussian_kernel(width: int, sigma: float) -> np.ndarray:
    """Return a matrix that blurs across diagonals, but for the main one with its self-ligations."""
    distance = np.arange(width)
    weights = np.exp(-0.5 * ((distance[:, None] - distance) / sigma) ** 2)
    weights[weights < 1e-4] = weights[0] = weights[:, 0] = 0
    weights[0, 0] = 1
    return weights.astype(np.float32)


def blur(band: np.ndarray, along_rows: float, along_columns: float) -> np.ndarray:
    """A Gaussian blur of the map. Its weights do not sum to 1, so divide by a blurred exposure."""
    width = band.shape[1]
    if along_rows:
        band = band @ gaussian_kernel(width, along_rows)
    if along_columns:
        band = _by_bin1(_by_bin2(band) @ gaussian_kernel(width, along_columns))
    return band


def box(band: np.ndarray, reach: int) -> np.ndarray:
    """Return the sum over the square of radius `reach` around each pixel, in the upper triangle."""
    size, width = band.shape
    side = range(2 * reach + 1)
    padded = np.pad(band, ((reach, reach), (2 * reach, 2 * reach)))
    rows = sum(padded[:, k : k + width + 2 * reach] for k in side)
    assert isinstance(rows, np.ndarray)
    total = np.zeros_like(band)
    for k in side:
        total += rows[k : k + size, 2 * reach - k : 2 * reach - k + width]
    return total * bin2_values(np.ones(size, bool), width)
