"""Take maps apart into layers, which the default's network weighs anew for the next map.

In logarithms a map is its decay with distance, plus a term for each bin, plus patterns of several
sizes. Each is found for the last map and for all the maps pooled. How far to trust either depends
on the depth, and on how much the layer changed from map to map: that is the network's context.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hexad_hic.matrix import band as bands
from hexad_hic.matrix.bias import fit_bias

BLURS = (0, 0.7, 1.4, 3, 8)  # bins; each layer is what one blur has and the next has lost
SUMMED = 7  # five of those, and the bins' sharp and smooth terms, add up to the map
LAYERS = 10  # the others overlap them: thin and wide stripes, and the sharp term by distance
STRIPES = ((5, 0), (6, 1.2))  # blurs along and across
BLOCK = 8  # rows that share their context
MARGIN = 72  # rows on either side that a pixel's layers and context depend on
LEARNED = 64  # distances that biases are fitted on, and that training sees
PIXEL, CONTEXT = 2 * LAYERS + 1, 4 * LAYERS + 7  # how many features each has


@dataclass(frozen=True)
class Fitted:
    """A band of counts, with what is fitted to the whole of it."""

    counts: np.ndarray
    decay: np.ndarray
    bias: np.ndarray

    @classmethod
    def of(cls, counts: np.ndarray, usable: np.ndarray) -> "Fitted":
        decay = bands.expected(counts, bands.product(usable, counts.shape[1]))
        # Halfway between weighing contacts alike and weighing distances alike.
        weights = np.sqrt(decay[8] / decay[:LEARNED]) * (np.arange(LEARNED) > 0)
        return cls(counts, decay, fit_bias(counts[:, :LEARNED], usable, weights))

    def layers(self, rows: slice, usable: np.ndarray) -> np.ndarray:
        from scipy.ndimage import gaussian_filter1d

        width, root = len(self.decay), np.sqrt(self.decay)
        around = slice(rows.start, rows.stop + width)
        bias, known = self.bias[around], usable[around].astype(np.float32)
        seen = self.counts[rows] / root
        due = bands.product(bias, width)[: len(seen)] * root

        def level(*blur: float) -> np.ndarray:  # one contact more on both sides keeps it finite
            return np.log(
                (bands.blur(seen, *blur) + 1 / root) / (bands.blur(due, *blur) + 1 / root)
            )

        def both_bins(term: np.ndarray) -> np.ndarray:
            return term[: len(seen), None] + bands.ahead(term, width)[: len(seen)]

        levels = [level(size, size) for size in BLURS]
        term = np.log(bias + (1 - known))
        smooth = gaussian_filter1d(term, 2) / (gaussian_filter1d(known, 2) + 1e-6)
        stripes = [(level(a, b) + level(b, a)) / 2 - levels[3] for a, b in STRIPES]
        sizes = [fine - coarse for fine, coarse in zip(levels, [*levels[1:], 0], strict=True)]
        sharp = both_bins(term - smooth)
        found = np.stack([*sizes, sharp, both_bins(smooth), *stripes, sharp * _farness(width)])
        found *= due > 0
        return found


class History:
    """Two or three bands of counts, at least LEARNED wide."""

    def __init__(self, counts: Sequence[np.ndarray]) -> None:
        last = counts[-1]
        self.usable = bands.covered(last)
        self._inside = bands.product(self.usable, last.shape[1])
        whole = []
        for band in counts:
            # A bin that only an earlier map lacks was filtered out there; it has not faded.
            own = bands.product(bands.covered(band), last.shape[1]) & self._inside
            depth = band[own].sum(dtype=float) / (last[own].sum(dtype=float) + 1e-9)
            whole.append(np.where(own, band, last * np.float32(depth)))
        self.maps = [Fitted.of(band, self.usable) for band in whole]
        self.pool = Fitted.of(np.add.reduce(whole), self.usable)

    def features(self, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """For the rows from `first`, a multiple of BLOCK, to `last` or the next multiple.

        Pixels are [block, distance, row, PIXEL], and their context [block, distance, CONTEXT].
        """
        from scipy.ndimage import uniform_filter1d

        rows = slice(max(first - MARGIN, 0), last + MARGIN)
        pool, *each = (_in_blocks(x.layers(rows, self.usable)) for x in [self.pool, *self.maps])
        width, three = pool.shape[-1], len(each) == 3
        inside = _in_blocks(self._inside[None, rows].astype(np.float32))
        kept = slice((first - rows.start) // BLOCK, -(-(last - rows.start) // BLOCK))

        def nearby(blocks: np.ndarray) -> np.ndarray:
            sums = uniform_filter1d(
                np.einsum("lbrd,lbrd->lbd", blocks, blocks), 9, 1, mode="constant"
            )
            return np.maximum(sums[:, kept], 0) @ bands.bell(width, 3)

        area = nearby(inside) + 1e-3
        changes = [each[-1] - each[-2], *(x - each[0] for x in each[1:] if three)]
        size, change, *earlier = (np.log(nearby(x) / area + 1e-5) for x in [pool, *changes])
        earlier = [x - change for x in earlier] or [np.zeros_like(size)] * 2
        decay = np.log(self.pool.decay)
        facts = [
            *[0, 0],  # the steps in time, which `at_time` fills in
            three,
            decay / 3 - 1,
            *(np.log(x.decay) - decay for x in self.maps[-2:]),
            _farness(width),
        ]
        spread = np.stack([np.broadcast_to(x, size.shape[1:]) for x in facts])
        context = np.concatenate([spread, size / 2 + 2, (change - size) / 2, *earlier])
        pool, newest = pool[:, kept], each[-1][:, kept]
        depth = (decay + pool[3:SUMMED].sum(0)) / 3 - 1
        pixels = np.concatenate([pool, newest - pool, depth[None]]).transpose(1, 3, 2, 0)
        return np.ascontiguousarray(pixels), context.transpose(1, 2, 0).astype(np.float32, "C")


def at_time(context: np.ndarray, times: Sequence[float], target: float) -> np.ndarray:
    """Tell the context how the step ahead compares with the last one, and that with the first."""
    steps = np.diff([*times, target])
    context[..., :2] = np.log([steps[-1] / steps[-2], steps[-2] / steps[0]]).clip(-1.5, 1.5)
    return context


def _farness(width: int) -> np.ndarray:
    return np.log1p(np.minimum(np.arange(width, dtype=np.float32), LEARNED)) / 2 - 1


def _in_blocks(layers: np.ndarray) -> np.ndarray:
    count, rows, width = layers.shape
    if rows % BLOCK:
        layers = np.pad(layers, ((0, 0), (0, -rows % BLOCK), (0, 0)))
    return layers.reshape(count, -1, BLOCK, width)
