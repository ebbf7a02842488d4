"""Add up contacts as they are read, before the chromosomes and their lengths are known."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from hexad.errors import BadInput, TooLarge
from hexad_hic.matrix.bins import MAX_BINS, Bins, chrom_key, format_bp
from hexad_hic.matrix.maps import InMemoryMap, Pixels, concat_pixels

MAX_PENDING = 2_000_000  # contacts that may wait to be added up
Triangles = Literal["reads", "list", "matrix"]


class BinTable(NamedTuple):
    """The chromosome and start of each row of a matrix, like cooler's bin table."""

    chroms: Sequence[str]
    starts: np.ndarray
    resolution: int
    lengths: dict[str, int]


def bin_table(
    chroms: Sequence[str], starts: np.ndarray, ends: np.ndarray | None
) -> BinTable | None:
    """Build a bin table from 0- or 1-based coordinates; None unless the bins have one size."""
    if not all((abs(x) < 2**62).all() for x in (starts, ends) if x is not None):
        return None
    same = np.array([a == b for a, b in pairwise(chroms)], bool)
    steps = np.diff(starts)[same]
    if not len(steps) and ends is not None:
        steps = ends - starts
    if not len(steps) or (size := int(steps.min())) < 1:
        return None
    starts = starts - (size > 1 and (starts % size == 1).all())
    ends = starts + size if ends is None else ends + (ends % size == size - 1).all() * (size > 1)
    if (starts % size).any() or (ends <= starts).any() or (ends > starts + size).any():
        return None
    return BinTable(chroms, starts, size, dict(zip(chroms, map(int, ends), strict=True)))


class Accumulator:
    """Sums contacts into pixels. Until `finish`, a bin id is chromosome index * MAX_BINS + bin."""

    def __init__(self, resolution: int, lengths: dict[str, int], reach: int | None = None) -> None:
        """Contacts that span more than `reach` bins are not kept."""
        self.resolution, self._lengths, self._reach = resolution, lengths, reach
        self._names = list(lengths)
        self._numbers = {chrom_key(name): number for number, name in enumerate(lengths)}
        self._summed, self._pending, self._pending_count = concat_pixels([]), list[Pixels](), 0

    def bin_ids(self, chroms: Sequence[str] | np.ndarray, positions: np.ndarray) -> np.ndarray:
        """Return the provisional bin id of each position, in bp from 0."""
        spelt = {name: self._number(name) for name in dict.fromkeys(chroms)}
        if positions.max(initial=0) >= MAX_BINS * self.resolution:
            problem = f"a chromosome has over {MAX_BINS:,} bins of {format_bp(self.resolution)}"
            raise TooLarge(f"{problem}; choose a coarser resolution")
        numbers = np.fromiter(map(spelt.__getitem__, chroms), int, len(chroms))
        return numbers * MAX_BINS + positions.astype(int) // self.resolution

    def _number(self, name: str) -> int:
        if (key := chrom_key(name)) not in self._numbers:
            self._numbers[key] = len(self._names)
            self._names.append(name.strip())
        return self._numbers[key]

    def add(self, rows: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> None:
        """Add `counts` between pairs of `bin_ids`; zeros and NaN are dropped."""
        kept = (counts != 0) & ~np.isnan(counts)
        if self._reach is not None:
            kept &= (abs(rows - columns) <= self._reach) & (rows // MAX_BINS == columns // MAX_BINS)
        self._pending.append(Pixels(rows, columns, counts).where(kept))
        self._pending_count += len(self._pending[-1].rows)
        if self._pending_count > max(MAX_PENDING, len(self._summed.rows)):
            self._flush()

    def _flush(self) -> None:
        rows, columns, counts = concat_pixels([self._summed, *self._pending])
        self._pending, self._pending_count = [], 0
        if len(self._names) < 3000:
            self._summed = Pixels(rows, columns, counts).sum_duplicates()
            return
        # With so many contigs, two of these numbers no longer fit one sort key.
        used, ranks = np.unique(np.concatenate([rows, columns]), return_inverse=True)
        rows, columns, counts = Pixels(
            ranks[: len(rows)], ranks[len(rows) :], counts
        ).sum_duplicates()
        self._summed = Pixels(used[rows], used[columns], counts)

    def finish(self, name: str, triangles: Triangles) -> InMemoryMap:
        """Return the upper-triangular map.

        `triangles` says how the input treats its lower triangle.
        """
        self._flush()
        rows, columns, counts = self._summed
        if not len(rows):
            raise BadInput("it holds no contacts within a chromosome")
        reached = np.zeros(len(self._names), int)
        for ends in (rows, columns):
            np.maximum.at(reached, ends // MAX_BINS, ends % MAX_BINS)
        lengths = dict(self._lengths)
        for chrom in sorted(set(self._names) - set(lengths), key=_natural):
            lengths[chrom] = int(reached[self._numbers[chrom_key(chrom)]] + 1) * self.resolution
        for chrom, last in zip(self._names, reached, strict=True):
            if last * self.resolution >= lengths[chrom]:
                problem = f"{chrom} has contacts past its stated length, {lengths[chrom]:,}"
                raise BadInput(f"{problem}; check that both are of one assembly")
        bins = Bins(lengths, self.resolution, exact=len(lengths) == len(self._lengths))
        offsets = np.array([bins.offsets[chrom] for chrom in self._names])
        rows, columns = (offsets[x // MAX_BINS] + x % MAX_BINS for x in (rows, columns))
        return InMemoryMap(name, bins, _upper(Pixels(rows, columns, counts), triangles))


def _natural(name: str) -> list[tuple[int, str]]:
    parts = re.findall(r"\d{1,18}|\D+", chrom_key(name))
    return [(int(part), "") if part.isdecimal() else (2**63, part) for part in parts]


def _upper(pixels: Pixels, triangles: Triangles) -> Pixels:
    """A read counts on whichever side it lies; a matrix that has both sides holds each twice."""
    rows, columns, counts = pixels
    above = pixels.where(rows < columns).sum_duplicates()
    below = Pixels(columns, rows, counts).where(rows > columns).sum_duplicates()
    if triangles == "matrix":
        mirrored = len(above.rows) > 0 and len(below.rows) > 0
    else:
        alike = len(above.rows) == len(below.rows) and np.array_equal(above[:2], below[:2])
        mirrored = triangles == "list" and alike and np.allclose(above.counts, below.counts, atol=0)
    sides = [side._replace(counts=side.counts / (1 + mirrored)) for side in (above, below)]
    return concat_pixels([pixels.where(rows == columns), *sides]).sum_duplicates()
