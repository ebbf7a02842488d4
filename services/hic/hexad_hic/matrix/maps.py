"""A contact map, whatever its format, read a few rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hexad.errors import BadInput, TooLarge
from hexad.files import Source
from hexad_hic.matrix.bins import Bins, Span

ROWS = 1024
NUMBERED = 16  # bytes for each bin of the genome, even if only a region is read
MOST = 1e15  # contacts in a pixel; sums of more would overflow


class Pixels(NamedTuple):
    """Of the upper triangle, each once and in order, by the bins' numbers in the whole genome."""

    rows: np.ndarray
    columns: np.ndarray
    counts: np.ndarray

    def where(self, kept: np.ndarray | slice) -> "Pixels":
        return Pixels(self.rows[kept], self.columns[kept], self.counts[kept])

    def summed(self) -> "Pixels":
        """Put in order, with repeats added up."""
        size = int(self.columns.max(initial=0)) + 1
        keys, places = np.unique(self.rows * size + self.columns, return_inverse=True)
        return Pixels(keys // size, keys % size, np.bincount(places, self.counts, len(keys)))


def joined(parts: list[Pixels]) -> Pixels:
    empty = Pixels(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    return Pixels(*map(np.concatenate, zip(empty, *parts, strict=True)))


class Map(ABC):
    def __init__(self, name: str, bins: Bins) -> None:
        self.name, self.bins = name, bins
        self.notes: list[str] = []  # what was left out in reading it
        self.source: Source | None = None

    def bounded(self, source: Source | None) -> "Map":
        """From now on it is held to what an upload of that file's size may take."""
        self.source = source
        self.check_room(NUMBERED * self.bins.total)
        return self

    def check_room(self, size: int) -> None:
        """Bins take memory however empty they are, and a small upload may declare millions."""
        try:
            if self.source:
                self.source.check_unpacked(size)
        except TooLarge:
            raise TooLarge(
                f"{self.name}: it has {self.bins.describe()}, too many for an upload of its size; "
                "check its positions, choose a region or a coarser resolution, or score it locally"
            ) from None

    @abstractmethod
    def pixels(self, first: int, last: int, stop: int) -> Pixels:
        """Rows `first` to before `last`, all of one chromosome, in columns to at least `stop`."""

    def stored_weights(self) -> list[str]:
        return []

    def stored_bias(self, name: str, span: Span) -> np.ndarray:
        """What counts are divided by, under one of the `stored_weights`."""
        raise NotImplementedError

    def checked(self, first: int, last: int, stop: int) -> Pixels:
        """The same, without those that have no value."""
        found = self.pixels(first, last, stop)
        if len(counts := found.counts) and not 0 < counts.min() <= counts.max() <= MOST:
            found = found.where((counts != 0) & ~np.isnan(counts))
            if (wrong := (found.counts < 0) | (found.counts > MOST)).any():
                row, column, count = (x[wrong.argmax()] for x in found)
                raise BadInput(
                    f"{self.name}: the bins {row} and {column} have {count:g} contacts; "
                    "give counts or balanced counts, not logarithms or differences"
                )
        return found

    def band(self, span: Span, width: int) -> np.ndarray:
        """The span may be another map's: bins that this one lacks are empty."""
        self.check_room(4 * span.size * width)
        band = np.zeros((span.size, width), np.float32)
        if (chrom := self.bins.find(span.chrom)) is None:
            return band
        origin = self.bins.offsets[chrom] + span.start
        end = self.bins.offsets[chrom] + min(span.stop, self.bins.count(chrom))
        for first, last in chunks(origin, end):
            rows, columns, counts = self.checked(first, last, min(last + width - 1, end))
            distances = columns - rows
            near = (distances < width) & (distances >= 0) & (columns < end)
            band.reshape(-1)[((rows - origin) * width + distances)[near]] = counts[near]
        return band


def chunks(start: int, stop: int, size: int = ROWS) -> Iterator[tuple[int, int]]:
    return ((first, min(first + size, stop)) for first in range(start, stop, size))


class Held(Map):
    """A map in memory."""

    def __init__(self, name: str, bins: Bins, pixels: Pixels) -> None:
        super().__init__(name, bins)
        self._pixels = pixels

    def pixels(self, first: int, last: int, stop: int) -> Pixels:
        return self._pixels.where(slice(*np.searchsorted(self._pixels.rows, [first, last])))


class Coarser(Map):
    """A map whose bins are merged, at a multiple of its resolution."""

    def __init__(self, fine: Map, resolution: int) -> None:
        super().__init__(fine.name, Bins(fine.bins.lengths, resolution, fine.bins.exact))
        self._fine, self.notes, self.source = fine, fine.notes, fine.source
        factor = resolution // fine.bins.resolution
        starts = self.bins.offsets.items()
        self._merged = np.concatenate(
            [start + np.arange(fine.bins.count(chrom)) // factor for chrom, start in starts]
        )

    def pixels(self, first: int, last: int, stop: int) -> Pixels:
        start, end, reach = map(int, np.searchsorted(self._merged, [first, last, stop]))
        parts = (self._fine.checked(*rows, reach) for rows in chunks(start, end))
        merged = self._merged
        return joined([Pixels(merged[i], merged[j], x).summed() for i, j, x in parts]).summed()
