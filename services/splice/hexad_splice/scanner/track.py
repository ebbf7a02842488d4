"""Several sequences laid end to end, so that one array operation serves them all."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hexad_splice.dna import Codes, Ints, N

GAP = 176  # Ns around each sequence: more than any fixed window reaches past a site
UNIT = 1024  # tables are summed as whole multiples of 1/UNIT, so no sum depends on where it began


class Track:
    """`k3`, `k5` and `k6` hold, in base 5, the word of that length that starts at each position."""

    def __init__(self, sequences: Sequence[Codes]) -> None:
        gap = np.full(GAP, N, np.uint8)
        lengths = np.array([len(sequence) for sequence in sequences])
        self.ends: Ints = np.cumsum(lengths + GAP)
        self.starts: Ints = self.ends - lengths
        self.codes = np.concatenate([gap, *(part for s in sequences for part in (s, gap))])
        k2 = self.codes[:-1] * np.uint8(5) + self.codes[1:]
        self.k3 = k2[:-1] * np.uint8(5) + self.codes[2:]
        wide = self.k3[:-3].astype(np.uint16)
        self.k5 = wide * np.uint16(25) + k2[3:-1]
        self.k6 = wide * np.uint16(125) + self.k3[3:]

    def owner(self, positions: Ints) -> Ints:
        """Which sequence each position lies in."""
        return np.searchsorted(self.starts, positions, "right") - 1

    def windows(self, starts: Ints, width: int) -> Codes:
        """The `width` base codes from each of `starts`, as a new last axis."""
        return sliding_window_view(self.codes, width)[starts]


def running_sum(values: NDArray[np.int32] | NDArray[np.bool_]) -> NDArray[np.int32]:
    """`sums[b] - sums[a]` is the sum of `values[a:b]`, even where the total has wrapped round."""
    sums = np.zeros(len(values) + 1, np.int32)
    np.cumsum(values, dtype=np.int32, out=sums[1:])
    return sums


def fixed_point(table: NDArray[np.float32]) -> NDArray[np.int32]:
    return np.rint(table * UNIT).astype(np.int32)
