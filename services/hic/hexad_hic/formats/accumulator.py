"""Add up contacts as they are read, before the chromosomes and their lengths are known."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from hexad.errors import BadInput, TooLarge
from hexad_hic.matrix.bins import MOST_BINS, Bins, chrom_key, spoken
from hexad_hic.matrix.maps import Held, Pixels, joined

PENDING = 2_000_000  # contacts that may wait to be added up
Triangles = Literal["reads", "list", "matrix"]


class Table(NamedTuple):
    """The bins that a matrix's rows stand for."""

    chroms: Sequence[str]
    starts: np.ndarray
    resolution: int
    lengths: dict[str, int]


def table(chroms: Sequence[str], starts: np.ndarray, ends: np.ndarray | None) -> Table | None:
    """None unless the bins lie on one even grid. They may be counted from 1."""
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
    return Table(chroms, starts, size, dict(zip(chroms, map(int, ends), strict=True)))


class Accumulator:
    """A bin is numbered as its chromosome's number times MOST_BINS, plus its place there."""

    def __init__(self, resolution: int, lengths: dict[str, int], reach: int | None = None) -> None:
        """Contacts that span more than `reach` bins are not kept."""
        self.resolution, self._lengths, self._reach = resolution, lengths, reach
        self._names = list(lengths)
        self._numbers = {chrom_key(name): number for number, name in enumerate(lengths)}
        self._held, self._pending, self._waiting = joined([]), list[Pixels](), 0

    def place(self, chroms: Sequence[str] | np.ndarray, positions: np.ndarray) -> np.ndarray:
        spelt = {name: self._number(name) for name in dict.fromkeys(chroms)}
        if positions.max(initial=0) >= MOST_BINS * self.resolution:
            problem = f"a chromosome has over {MOST_BINS:,} bins of {spoken(self.resolution)}"
            raise TooLarge(f"{problem}; choose a coarser resolution")
        numbers = np.fromiter(map(spelt.__getitem__, chroms), int, len(chroms))
        return numbers * MOST_BINS + positions.astype(int) // self.resolution

    def _number(self, name: str) -> int:
        if (key := chrom_key(name)) not in self._numbers:
            self._numbers[key] = len(self._names)
            self._names.append(name.strip())
        return self._numbers[key]

    def add(self, rows: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> None:
        kept = (counts != 0) & ~np.isnan(counts)
        if self._reach is not None:
            kept &= (abs(rows - columns) <= self._reach) & (
                rows // MOST_BINS == columns // MOST_BINS
            )
        self._pending.append(Pixels(rows, columns, counts).where(kept))
        self._waiting += len(self._pending[-1].rows)
        if self._waiting > max(PENDING, len(self._held.rows)):
            self._settle()

    def _settle(self) -> None:
        rows, columns, counts = joined([self._held, *self._pending])
        self._pending, self._waiting = [], 0
        if len(self._names) < 3000:
            self._held = Pixels(rows, columns, counts).summed()
            return
        # With so many contigs, two of these numbers no longer fit one sort key.
        used, ranks = np.unique(np.concatenate([rows, columns]), return_inverse=True)
        rows, columns, counts = Pixels(ranks[: len(rows)], ranks[len(rows) :], counts).summed()
        self._held = Pixels(used[rows], used[columns], counts)

    def finish(self, name: str, triangles: Triangles) -> Held:
        self._settle()
        rows, columns, counts = self._held
        if not len(rows):
            raise BadInput("it holds no contacts within a chromosome")
        reached = np.zeros(len(self._names), int)
        for ends in (rows, columns):
            np.maximum.at(reached, ends // MOST_BINS, ends % MOST_BINS)
        lengths = dict(self._lengths)
        for chrom in sorted(set(self._names) - set(lengths), key=_natural):
            lengths[chrom] = int(reached[self._numbers[chrom_key(chrom)]] + 1) * self.resolution
        for chrom, last in zip(self._names, reached, strict=True):
            if last * self.resolution >= lengths[chrom]:
                problem = f"{chrom} has contacts past its stated length, {lengths[chrom]:,}"
                raise BadInput(f"{problem}; check that both are of one assembly")
        bins = Bins(lengths, self.resolution, exact=len(lengths) == len(self._lengths))
        offsets = np.array([bins.offsets[chrom] for chrom in self._names])
        rows, columns = (offsets[x // MOST_BINS] + x % MOST_BINS for x in (rows, columns))
        return Held(name, bins, _upper(Pixels(rows, columns, counts), triangles))


def _natural(name: str) -> list[tuple[int, str]]:
    parts = re.findall(r"\d{1,18}|\D+", chrom_key(name))
    return [(int(part), "") if part.isdecimal() else (2**63, part) for part in parts]


def _upper(pixels: Pixels, triangles: Triangles) -> Pixels:
    """A read counts on whichever side it lies; a matrix that has both sides holds each twice."""
    rows, columns, counts = pixels
    above = pixels.where(rows < columns).summed()
    below = Pixels(columns, rows, counts).where(rows > columns).summed()
    if triangles == "matrix":
        twice = len(above.rows) > 0 and len(below.rows) > 0
    else:
        alike = len(above.rows) == len(below.rows) and np.array_equal(above[:2], below[:2])
        twice = triangles == "list" and alike and np.allclose(above.counts, below.counts, atol=0)
    sides = [side._replace(counts=side.counts / (1 + twice)) for side in (above, below)]
    return joined([pixels.where(rows == columns), *sides]).summed()
