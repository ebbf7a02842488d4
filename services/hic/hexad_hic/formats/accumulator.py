"""Add up contacts as they are read, before the chromosomes and their lengths are known."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from hexad.errors import BadInput, TooLarge
from hexad.grid import Categories
from hexad_hic.matrix.bins import MAX_BINS, Bins, chrom_key, format_bp
from hexad_hic.matrix.maps import InMemoryMap, Pixels, concat_pixels

MAX_PENDING = 2_000_000  # contacts that may wait to be added up
Triangles = Literal["reads", "list", "matrix"]


class Accumulator:
    """Sums contacts into pixels. Until `finish`, a bin id is chromosome index * MAX_BINS + bin."""

    def __init__(self, resolution: int, lengths: dict[str, int], reach: int | None = None) -> None:
        """Contacts that span more than `reach` bins are not kept."""
        self.resolution, self._lengths, self._reach = resolution, lengths, reach
        self._names = list(lengths)
        self._numbers = {chrom_key(name): number for number, name in enumerate(lengths)}
        self._summed, self._pending, self._pending_count = concat_pixels([]), list[Pixels](), 0

    def bin_ids(self, chroms: Sequence[str] | Categories, positions: np.ndarray) -> np.ndarray:
        """Return the provisional bin id of each position, in bp from 0."""
        if positions.max(initial=0) >= MAX_BINS * self.resolution:
            problem = f"a chromosome has over {MAX_BINS:,} bins of {format_bp(self.resolution)}"
            raise TooLarge(f"{problem}; choose a coarser resolution")
        if isinstance(chroms, Categories):
            used = np.bincount(chroms.codes, minlength=len(chroms.names))
            known = [self._number(x) if n else 0 for x, n in zip(chroms.names, used, strict=True)]
            numbers = np.array(known, int)[chroms.codes]
        else:
            spelt = {name: self._number(name) for name in dict.fromkeys(chroms)}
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
        pending = self._sum(concat_pixels(self._pending))
        self._pending, self._pending_count = [], 0
        self._summed = self._sum(concat_pixels([self._summed, pending]))

    def _sum(self, pixels: Pixels) -> Pixels:
        if len(self._names) < 3000:
            return pixels.sum_duplicates()
        # With so many contigs, two of these numbers no longer fit one sort key.
        used, ranks = np.unique(np.concatenate(pixels[:2]), return_inverse=True)
        rows, columns = ranks.reshape(2, -1)
        rows, columns, counts = Pixels(rows, columns, pixels.counts).sum_duplicates()
        return Pixels(used[rows], used[columns], counts)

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
        return InMemoryMap(name, bins, upper_triangle(Pixels(rows, columns, counts), triangles))


def _natural(name: str) -> list[tuple[int, str]]:
    parts = re.findall(r"\d{1,18}|\D+", chrom_key(name))
    return [(int(part), "") if part.isdecimal() else (2**63, part) for part in parts]


def upper_triangle(pixels: Pixels, triangles: Triangles) -> Pixels:
    """A read counts on whichever side it lies; a matrix that has both sides holds each twice."""
    rows, columns, counts = pixels
    if (rows <= columns).all():
        return pixels.sum_duplicates()
    above = pixels.where(rows < columns).sum_duplicates()
    below = Pixels(columns, rows, counts).where(rows > columns).sum_duplicates()
    if triangles == "matrix":
        mirrored = len(above.rows) > 0 and len(below.rows) > 0
    else:
        alike = len(above.rows) == len(below.rows) and np.array_equal(above[:2], below[:2])
        mirrored = triangles == "list" and alike and np.allclose(above.counts, below.counts, atol=0)
    sides = [side._replace(counts=side.counts / (1 + mirrored)) for side in (above, below)]
    return concat_pixels([pixels.where(rows == columns), *sides]).sum_duplicates()
