"""Place a matrix's rows on fixed-size bins, from the coordinates that its file gives them."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from hexad.errors import BadInput
from hexad_hic.matrix.bins import format_bp


class BinTable(NamedTuple):
    """The chromosome and start of each row of a matrix, like cooler's bin table."""

    chroms: Sequence[str]
    starts: np.ndarray
    resolution: int
    lengths: dict[str, int]
    note: str = ""  # how the rows were moved, if they were

    def notes(self, name: str) -> list[str]:
        """Return what the user of the map `name` should know about its bins."""
        return [f"{name}: {self.note}"] if self.note else []


def even_bins(
    chroms: Sequence[str], starts: np.ndarray, ends: np.ndarray | None
) -> BinTable | None:
    """Build a bin table from 0- or 1-based coordinates; None unless the bins have one size."""
    if not all((abs(x) < 2**62).all() for x in (starts, ends) if x is not None):
        return None
    steps = np.diff(starts)[_same_as_next(chroms)]
    if not len(steps) and ends is not None:
        steps = ends - starts
    if not len(steps) or (size := int(steps.min())) < 1:
        return None
    starts = starts - (size > 1 and (starts % size == 1).all())
    ends = starts + size if ends is None else ends + (ends % size == size - 1).all() * (size > 1)
    if (starts % size).any() or (ends <= starts).any() or (ends > starts + size).any():
        return None
    return BinTable(chroms, starts, size, dict(zip(chroms, map(int, ends), strict=True)))


def are_intervals(chroms: Sequence[str], starts: np.ndarray, ends: np.ndarray) -> bool:
    """Whether these are intervals in order that do not overlap, a chromosome at a time."""
    together = len(set(chroms)) == sum(1 for _ in groupby(chroms))
    sound = len(starts) and ((starts >= 0) & (starts < ends) & (ends < 2**40)).all()
    return bool(together and sound and (starts[1:] >= ends[:-1])[_same_as_next(chroms)].all())


def any_bins(
    chroms: Sequence[str], starts: np.ndarray, ends: np.ndarray, resolution: int | None
) -> BinTable:
    """As `even_bins`, but other bins are pooled by their midpoints into bins of `resolution`."""
    if table := even_bins(chroms, starts, ends):
        return table
    if not are_intervals(chroms, starts, ends):
        raise BadInput("its bins overlap or are out of order; give them as the matrix has them")
    sizes = ends - starts
    usual = int(np.median(sizes))
    if resolution is None and (sizes[:-1][_same_as_next(chroms)] != usual).any():
        enough = 10 ** int(np.log10(4 * usual)) * 5
        raise BadInput(
            f"its bins differ in size, around {format_bp(usual)}; "
            f"pool them into even ones with --set resolution={enough} or the like"
        )
    if (size := resolution or usual) < usual:
        raise BadInput(
            f"its bins are about {format_bp(usual)}, and cannot be split into "
            f"{format_bp(size)}; give a coarser resolution"
        )
    note = f"its bins were pooled by their midpoints into even bins of {format_bp(size)}"
    lengths = dict(zip(chroms, map(int, ends), strict=True))
    return BinTable(chroms, (starts + ends - 1) // 2 // size * size, size, lengths, note)


def _same_as_next(chroms: Sequence[str]) -> np.ndarray:
    return np.array([a == b for a, b in pairwise(chroms)], bool)
