"""Bands around the diagonal: `band[i, d]` holds the contacts between the bins i and i + d."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import as_strided, sliding_window_view

NEAR = 5  # the distances up to this one tell whether a map is deep enough


def ahead(values: np.ndarray, width: int) -> np.ndarray:
    """A view of a band that holds the value of each pixel's second bin."""
    return sliding_window_view(np.concatenate([values, np.zeros(width - 1, values.dtype)]), width)


def product(values: np.ndarray, width: int) -> np.ndarray:
    return values[:, None] * ahead(values, width)


def _sheared(columns: np.ndarray) -> np.ndarray:
    """A view by first bin of pixels that are held at `[j, d]`, where j is their second bin."""
    (size, width), (row, step) = columns.shape, columns.strides
    return as_strided(columns, (size - width + 1, width), (row, step + row))


def _by_column(band: np.ndarray) -> np.ndarray:
    size, width = band.shape
    columns = np.zeros((size + width - 1, width), band.dtype)
    _sheared(columns)[:] = band
    return columns


def square(band: np.ndarray, start: int, size: int) -> np.ndarray:
    """A symmetric piece of the map, with zeros beyond the band and past its end."""
    rows = band[start : start + size, :size]
    padded = np.zeros((size, size + 1), band.dtype)
    padded[: len(rows), : rows.shape[1]] = rows
    upper = np.triu(padded.reshape(-1)[: size * size].reshape(size, size))
    return upper + np.triu(upper, 1).T


def of_square(matrix: np.ndarray, width: int) -> np.ndarray:
    padded = np.pad(matrix, ((0, 0), (0, width)))
    row, step = padded.strides
    return as_strided(padded, (len(matrix), width), (row + step, step)).copy()


def coverage(band: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each bin's contacts on both sides, weighted by distance."""
    return (band + _by_column(band)[: len(band)]) @ weights.astype(band.dtype)


def covered(band: np.ndarray) -> np.ndarray:
    return coverage(band, np.ones(band.shape[1])) > 0


def expected(band: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    """The mean count at each distance, never quite zero."""
    return ((band.sum(0, float) + 0.5) / (exposure.sum(0, float) + 0.5)).astype(np.float32)


def filled(band: np.ndarray) -> tuple[int, int]:
    """How many pixels near the diagonal hold a contact, and how many the bins in use have."""
    near = band[:, : NEAR + 1]
    used = np.flatnonzero(covered(near))
    return int(np.count_nonzero(near[:, 1:])), int(np.minimum(used[-1:] - used, NEAR).sum())


@lru_cache(64)
def bell(width: int, sigma: float) -> np.ndarray:
    """Blurs along distances. The main diagonal, full of self-ligations, is kept apart."""
    distance = np.arange(width)
    weights = np.exp(-0.5 * ((distance[:, None] - distance) / sigma) ** 2)
    weights[weights < 1e-4] = weights[0] = weights[:, 0] = 0
    weights[0, 0] = 1
    return weights.astype(np.float32)


def blur(band: np.ndarray, along_rows: float, along_columns: float) -> np.ndarray:
    """A Gaussian blur of the map. Its weights do not sum to 1, so divide by a blurred exposure."""
    width = band.shape[1]
    if along_rows:
        band = band @ bell(width, along_rows)
    if along_columns:
        band = _sheared(_by_column(band) @ bell(width, along_columns))
    return band


def box(band: np.ndarray, reach: int) -> np.ndarray:
    """The sum of the square around each pixel, in the upper triangle alone."""
    size, width = band.shape
    side = range(2 * reach + 1)
    padded = np.pad(band, ((reach, reach), (2 * reach, 2 * reach)))
    rows = sum(padded[:, k : k + width + 2 * reach] for k in side)
    assert isinstance(rows, np.ndarray)
    total = np.zeros_like(band)
    for k in side:
        total += rows[k : k + size, 2 * reach - k : 2 * reach - k + width]
    return total * ahead(np.ones(size, bool), width)
