"""Decompose contact maps into the layers that the default forecaster reweights.

In log space a map is the sum of its distance decay, a bias per bin, and a difference-of-Gaussians
pyramid. The layers are computed for the last map and for all maps pooled. Sequencing depth and each
layer's change between maps are the context from which the network weights the two.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hexad_hic.matrix import bands
from hexad_hic.matrix.bias import fit_bias

BLURS = (0, 0.7, 1.4, 3, 8)  # Gaussian sigmas in bins; a layer is the difference of two
ADDITIVE_LAYERS = 7  # those five, and the sharp and smooth bias terms, sum to the map
LAYERS = 10  # the rest overlap them: thin and wide stripes, and sharp bias by distance
STRIPES = ((5, 0), (6, 1.2))  # blurs along and across
BLOCK = 8  # rows that share their context
MARGIN = 72  # rows on either side that a pixel's layers and context depend on
TRAINED_DIAGONALS = 64  # diagonals used to fit biases and to train
PIXEL_FEATURES, CONTEXT_FEATURES = 2 * LAYERS + 1, 4 * LAYERS + 7  # how many features each has


@dataclass(frozen=True)
class FittedBand:
    """A band of counts, [bin, diagonal], with its expected count per diagonal and bias per bin."""

    counts: np.ndarray
    distance_decay: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray, valid_bins: np.ndarray) -> "FittedBand":
        """Fit the distance decay and the biases on `valid_bins`, a mask."""
        distance_decay = bands.expected(counts, bands.product(valid_bins, counts.shape[1]))
        # Halfway between weighing contacts alike and weighing distances alike.
        weights = np.sqrt(distance_decay[8] / distance_decay[:TRAINED_DIAGONALS]) * (
            np.arange(TRAINED_DIAGONALS) > 0
        )
        return cls(
            counts, distance_decay, fit_bias(counts[:, :TRAINED_DIAGONALS], valid_bins, weights)
        )

    def layers(self, rows: slice, valid_bins: np.ndarray) -> np.ndarray:
        """Return the log-space layers of some rows, [LAYERS, row, diagonal]."""
        from scipy.ndimage import gaussian_filter1d

        width, root = len(self.distance_decay), np.sqrt(self.distance_decay)
        around = slice(rows.start, rows.stop + width)
        bias, known = self.bias[around], valid_bins[around].astype(np.float32)
        observed = self.counts[rows] / root
        expected = bands.product(bias, width)[: len(observed)] * root

        def log_ratio(*blur: float) -> np.ndarray:  # a pseudocount of 1 keeps it finite
            return np.log(
                (bands.blur(observed, *blur) + 1 / root) / (bands.blur(expected, *blur) + 1 / root)
            )

        def both_bins(term: np.ndarray) -> np.ndarray:
            return term[: len(observed), None] + bands.bin2_values(term, width)[: len(observed)]

        levels = [log_ratio(size, size) for size in BLURS]
        term = np.log(bias + (1 - known))
        smooth = gaussian_filter1d(term, 2) / (gaussian_filter1d(known, 2) + 1e-6)
        stripes = [(log_ratio(a, b) + log_ratio(b, a)) / 2 - levels[3] for a, b in STRIPES]
        sizes = [fine - coarse for fine, coarse in zip(levels, [*levels[1:], 0], strict=True)]
        sharp = both_bins(term - smooth)
        found = np.stack([*sizes, sharp, both_bins(smooth), *stripes, sharp * _log_distance(width)])
        found *= expected > 0
        return found


class History:
    """The input maps, decomposed: two or three bands of counts, at least TRAINED_DIAGONALS wide."""

    def __init__(self, counts: Sequence[np.ndarray]) -> None:
        last = counts[-1]
        self.valid_bins = bands.covered(last)
        self._inside = bands.product(self.valid_bins, last.shape[1])
        filled = []
        for band in counts:
            # A bin that is empty only in an earlier map was filtered out there: impute it.
            own = bands.product(bands.covered(band), last.shape[1]) & self._inside
            depth = band[own].sum(dtype=float) / (last[own].sum(dtype=float) + 1e-9)
            filled.append(np.where(own, band, last * np.float32(depth)))
        self.maps = [FittedBand.of(band, self.valid_bins) for band in filled]
        self.pool = FittedBand.of(np.add.reduce(filled), self.valid_bins)

    def features(self, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the network's inputs for rows `first` to `last`, rounded up to whole blocks.

        `first` is a multiple of BLOCK. Pixels are [block, diagonal, row, PIXEL_FEATURES], and their
        context is [block, diagonal, CONTEXT_FEATURES].
        """
        from scipy.ndimage import uniform_filter1d

        rows = slice(max(first - MARGIN, 0), last + MARGIN)
        pool, *each = (_in_blocks(x.layers(rows, self.valid_bins)) for x in [self.pool, *self.maps])
        width, three = pool.shape[-1], len(each) == 3
        inside = _in_blocks(self._inside[None, rows].astype(np.float32))
        kept = slice((first - rows.start) // BLOCK, -(-(last - rows.start) // BLOCK))

        def nearby(blocks: np.ndarray) -> np.ndarray:
            sums = uniform_filter1d(
                np.einsum("lbrd,lbrd->lbd", blocks, blocks), 9, 1, mode="constant"
            )
            return np.maximum(sums[:, kept], 0) @ bands.gaussian_kernel(width, 3)

        area = nearby(inside) + 1e-3
        changes = [each[-1] - each[-2], *(x - each[0] for x in each[1:] if three)]
        size, change, *earlier = (np.log(nearby(x) / area + 1e-5) for x in [pool, *changes])
        earlier = [x - change for x in earlier] or [np.zeros_like(size)] * 2
        distance_decay = np.log(self.pool.distance_decay)
        scalars = [
            *[0, 0],  # the steps in time, which `at_time` fills in
            three,
            distance_decay / 3 - 1,
            *(np.log(x.distance_decay) - distance_decay for x in self.maps[-2:]),
            _log_distance(width),
        ]
        scalar_planes = np.stack([np.broadcast_to(x, size.shape[1:]) for x in scalars])
        context = np.concatenate([scalar_planes, size / 2 + 2, (change - size) / 2, *earlier])
        pool, newest = pool[:, kept], each[-1][:, kept]
        depth = (distance_decay + pool[3:ADDITIVE_LAYERS].sum(0)) / 3 - 1
        pixels = np.concatenate([pool, newest - pool, depth[None]]).transpose(1, 3, 2, 0)
        return np.ascontiguousarray(pixels), context.transpose(1, 2, 0).astype(np.float32, "C")


def at_time(context: np.ndarray, times: Sequence[float], target: float) -> np.ndarray:
    """Write the log ratios of the time steps (next to last, last to first) into `context`."""
    steps = np.diff([*times, target])
    context[..., :2] = np.log([steps[-1] / steps[-2], steps[-2] / steps[0]]).clip(-1.5, 1.5)
    return context


def _log_distance(width: int) -> np.ndarray:
    return np.log1p(np.minimum(np.arange(width, dtype=np.float32), TRAINED_DIAGONALS)) / 2 - 1


def _in_blocks(layers: np.ndarray) -> np.ndarray:
    count, rows, width = layers.shape
    if rows % BLOCK:
        layers = np.pad(layers, ((0, 0), (0, -rows % BLOCK), (0, 0)))
    return layers.reshape(count, -1, BLOCK, width)
