"""A contact map, whatever its format, read a few rows at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hexad.errors import BadInput, TooLarge
from hexad.files import Source
from hexad_hic.matrix.bins import Bins, Span

ROWS = 1024
INDEX_BYTES = 16  # bytes for each bin of the genome, even if only a region is read
MAX_COUNT = 1e15  # contacts in a pixel; sums of more would overflow


class Pixels(NamedTuple):
    """A sparse (COO) upper triangle by genome-wide bin ids: cooler's bin1_id, bin2_id and count."""

    rows: np.ndarray
    columns: np.ndarray
    counts: np.ndarray

    def where(self, kept: np.ndarray | slice) -> "Pixels":
        """Return the pixels that a mask, indices or a slice selects."""
        return Pixels(self.rows[kept], self.columns[kept], self.counts[kept])

    def sum_duplicates(self) -> "Pixels":
        """Return the pixels sorted, with duplicates summed."""
        size = int(self.columns.max(initial=0)) + 1
        keys, counts = self.rows * size + self.columns, self.counts.astype(float, copy=False)
        if not (falls := np.count_nonzero(keys[1:] <= keys[:-1])):
            return self._replace(counts=counts)
        if counts.min() == counts.max():  # as with reads; sorting alone is far quicker
            keys.sort()
        else:  # the stable sort merges long runs that are in order already
            order = keys.argsort(kind="stable" if falls < len(keys) // 64 else "quicksort")
            keys, counts = keys[order], counts[order]
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        rows = (keys := keys[firsts]) // size
        return Pixels(rows, keys - rows * size, np.add.reduceat(counts, firsts))


def concat_pixels(parts: list[Pixels]) -> Pixels:
    """Concatenate pixels, without sorting them."""
    empty = Pixels(np.zeros(0, int), np.zeros(0, int), np.zeros(0))
    return Pixels(*map(np.concatenate, zip(empty, *parts, strict=True)))


class Map(ABC):
    """A contact map at one resolution. A subclass reads one format, by implementing `pixels`."""

    def __init__(self, name: str, bins: Bins) -> None:
        self.name, self.bins = name, bins
        self.notes: list[str] = []  # what was left out in reading it
        self.metadata: dict[str, Any] = {}  # a cooler's, which tells a forecast
        self.source: Source | None = None

    def limit_to_upload(self, source: Source | None) -> "Map":
        """Apply the memory limit of the upload `source` from now on, and return this map."""
        self.source = source
        self.check_memory(INDEX_BYTES * self.bins.total)
        return self

    def has_room(self, size: int) -> bool:
        """Whether `size` bytes are within the limit of its upload alone, if it is one."""
        return not (self.source and self.source.upload) or size <= self.source.allowance

    def check_memory(self, size: int) -> None:
        """Raise TooLarge if `size` bytes exceed the upload's limit, as empty bins can."""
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
        """Return the names of the balancing weights that the file stores."""
        return []

    def stored_bias(self, name: str, span: Span) -> np.ndarray:
        """Return one of the `stored_weights` over `span`, as divisive biases."""
        raise NotImplementedError

    def valid_pixels(self, first: int, last: int, stop: int) -> Pixels:
        """Return `pixels` without zeros and NaN; refuse negative or huge counts."""
        pixels = self.pixels(first, last, stop)
        if len(counts := pixels.counts) and not 0 < counts.min() <= counts.max() <= MAX_COUNT:
            pixels = pixels.where((counts != 0) & ~np.isnan(counts))
            if (wrong := (pixels.counts < 0) | (pixels.counts > MAX_COUNT)).any():
                row, column, count = (x[wrong.argmax()] for x in pixels)
                raise BadInput(
                    f"{self.name}: the bins {row} and {column} have {count:g} contacts; "
                    "give counts or balanced counts, not logarithms or differences"
                )
        return pixels

    def band(self, span: Span, width: int) -> np.ndarray:
        """Return the first `width` diagonals of `span`, [bin, width].

        Bins that the map lacks are 0.
        """
        self.check_memory(4 * span.size * width)
        band = np.zeros((span.size, width), np.float32)
        if (chrom := self.bins.find(span.chrom)) is None:
            return band
        origin = self.bins.offsets[chrom] + span.start
        end = self.bins.offsets[chrom] + min(span.stop, self.bins.count(chrom))
        for first, last in chunks(origin, end):
            rows, columns, counts = self.valid_pixels(first, last, min(last + width - 1, end))
            distances = columns - rows
            near = (distances < width) & (distances >= 0) & (columns < end)
            band.reshape(-1)[((rows - origin) * width + distances)[near]] = counts[near]
        return band


def chunks(start: int, stop: int, size: int = ROWS) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of consecutive ranges of up to `size`."""
    return ((first, min(first + size, stop)) for first in range(start, stop, size))


class InMemoryMap(Map):
    """A map whose sorted pixels are all in memory."""

    def __init__(self, name: str, bins: Bins, pixels: Pixels) -> None:
        super().__init__(name, bins)
        self._pixels = pixels

    def pixels(self, first: int, last: int, stop: int) -> Pixels:
        """Return rows `first` to before `last`, with all their columns."""
        return self._pixels.where(slice(*np.searchsorted(self._pixels.rows, [first, last])))


class CoarsenedMap(Map):
    """A map coarsened on the fly to a multiple of its resolution, as by `cooler coarsen`."""

    def __init__(self, fine: Map, resolution: int) -> None:
        super().__init__(fine.name, Bins(fine.bins.lengths, resolution, fine.bins.exact))
        self._fine, self.notes, self.source = fine, fine.notes, fine.source
        self.metadata, factor = fine.metadata, resolution // fine.bins.resolution
        starts = self.bins.offsets.items()
        self._merged = np.concatenate(
            [start + np.arange(fine.bins.count(chrom)) // factor for chrom, start in starts]
        )

    def pixels(self, first: int, last: int, stop: int) -> Pixels:
        """Sum the finer map's pixels into rows `first` to before `last`."""
        start, end, reach = map(int, np.searchsorted(self._merged, [first, last, stop]))
        parts = (self._fine.valid_pixels(*rows, reach) for rows in chunks(start, end))
        merged = self._merged
        return concat_pixels(
            [Pixels(merged[i], merged[j], x).sum_duplicates() for i, j, x in parts]
        ).sum_duplicates()
