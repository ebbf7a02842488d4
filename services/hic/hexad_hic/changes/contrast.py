"""A boundary's strength in one map, with its sampling variance.

The strength is the log ratio of the contacts within the two flanking domains to those between
them, at equal distances. It is built from sums of counts, so depth changes only its variance. The
flanks stop at the next boundaries, so a change at one does not show at its neighbours.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hexad_hic.matrix import bands

MIN_FLANK = 5  # bins, even if the next boundary is nearer
EXPONENTS = np.array([0.5, -1, 0.5])  # of the contacts before, across and after
NOISE_DIAGONALS = slice(2, 14)


class Balanced(NamedTuple):
    """A band of `counts`, and those `expected` from its biases and its distance decay."""

    counts: np.ndarray
    expected: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray, bias: np.ndarray, width: int) -> "Balanced":
        """Keep `width` diagonals of a band. Its masked bins, whose `bias` is 0, are emptied."""
        exposure = bands.product(bias, width)
        counts = counts[:, :width] * (exposure > 0)
        return cls(counts, exposure * bands.expected(counts, exposure))


class Flanks:
    """The pixels before, across and after each of the boundaries `at`, which are rising bins."""

    def __init__(self, at: np.ndarray, maps: Sequence[Balanced]) -> None:
        """The `maps` have one mask and one width, which is the longest flank."""
        size, width = maps[0].counts.shape
        room = np.diff([-width, *at, size + width]).clip(MIN_FLANK, width)
        at, distance = at[:, None], np.arange(width)
        first, stop = at - room[:-1, None], at + room[1:, None]
        # A pixel is in the row of its first bin: [side, boundary, distance].
        starts = np.broadcast_arrays(first, np.maximum(at - distance, first), at)
        stops = np.broadcast_arrays(at - distance, np.minimum(at, stop - distance), stop - distance)
        self._starts = np.clip(starts, 0, size)
        self._stops = np.clip(stops, self._starts, size)
        # Each distance has one weight for all sides and maps: the inverse of its Poisson variance.
        expected = self._sums(np.add.reduce([x.expected for x in maps]))
        known = (self._sums(maps[0].expected > 0) > 0).all(0) & (distance > 0)
        weights = known / (EXPONENTS[:, None, None] ** 2 / np.maximum(expected, 1e-9)).sum(0)
        self.testable = known.any(1)
        self._weights = weights / np.maximum(weights.sum(1, keepdims=True), 1e-300)

    def _sums(self, band: np.ndarray) -> np.ndarray:
        running = np.zeros((len(band) + 1, band.shape[1]))
        np.cumsum(band, 0, float, running[1:])
        distance = np.arange(band.shape[1])
        return running[self._stops, distance] - running[self._starts, distance]

    def strength(self, contacts: Balanced) -> tuple[np.ndarray, np.ndarray]:
        """Return each boundary's strength in natural logarithms, and its Poisson variance."""
        scale = self._weights / np.maximum(self._sums(contacts.expected), 1e-9)
        counts = self._sums(contacts.counts)
        counts += 0.5 * self._weights  # half a contact in all, which unbiases the logarithm
        ratio = np.maximum((scale * counts).sum(-1), 1e-30)
        variance = (scale**2 * counts).sum(-1) / ratio**2
        return EXPONENTS @ np.log(ratio), EXPONENTS**2 @ variance


def overdispersion(a: Balanced, b: Balanced) -> float:
    """Return how many times noisier two maps' pixels are than Poisson counts, and at least 1.

    Duplicate reads and rescaled counts raise it. Neighbours on a diagonal are subtracted, so that
    a changed domain does not.
    """
    (x, e), (y, f) = ((part[:, NOISE_DIAGONALS] for part in each) for each in (a, b))
    share = e / (e + f + 1e-30)
    residual, variance = x - (x + y) * share, (x + y) * share * (1 - share)
    scale = (e > 0) / np.sqrt(e + f + 1e-30)
    residual, variance = residual * scale, variance * scale**2
    both = (e[1:] > 0) & (e[:-1] > 0)
    observed = (np.diff(residual, axis=0) ** 2 * both).sum(dtype=float)
    return max(1, observed / (((variance[1:] + variance[:-1]) * both).sum(dtype=float) + 1e-30))
