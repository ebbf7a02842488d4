""".hic files, through hictkpy. It trusts a file's sizes, so uploads are read in a subprocess."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from hexad import confined
from hexad.confined import DAMAGED
from hexad.errors import BadInput
from hexad.files import Source
from hexad_hic.formats.multires import Resolutions
from hexad_hic.matrix.bins import Bins, Span
from hexad_hic.matrix.maps import Map, Pixels, concat_pixels

MAGIC = b"HIC\0"
T = TypeVar("T")


class HicMap(Map):
    """One resolution of a Juicer .hic file."""

    def __init__(self, source: Source, resolution: int) -> None:
        self._source, self._resolution = source, resolution
        # Two threads in one open file garble each other's reads, so each takes one of its own.
        self._idle: list[Any] = []
        super().__init__(source.name, Bins(self._query(_chromosomes), resolution))

    def _query(self, query: Callable[..., T], *arguments: object) -> T:
        if self._source.upload:
            return confined.call(_open_and_query, self._source, self._resolution, query, *arguments)
        try:
            file = self._idle.pop()
        except IndexError:
            file = confined.call(_opened, self._source, self._resolution)
        with confined.unreadable(f"{self._source.name}: {DAMAGED}"):
            found = query(file, *arguments)
        self._idle.append(file)
        return found

    def pixels(self, first: int, last: int, stop: int) -> Pixels:
        """Fetch rows `first` to before `last`, and columns up to `stop`."""
        starts = self.bins.offsets.items()
        own = max((start, chrom) for chrom, start in starts if start <= first)[1]
        columns = []
        for chrom, start in starts:
            low, high = max(start, first), min(start + self.bins.count(chrom), stop)
            if low < high:
                columns.append(self._range(chrom, low, high))
        return self._query(_pixels, self._range(own, first, last), columns).sum_duplicates()

    def _range(self, chrom: str, first: int, last: int) -> str:
        origin = self.bins.offsets[chrom]
        start, end = self.bins.extent(Span(chrom, first - origin, last - origin))
        return f"{chrom}\t{start}\t{end}"

    def stored_weights(self) -> list[str]:
        """Return the file's normalisations, such as KR and VC."""
        return self._query(_normalisations)

    def stored_bias(self, name: str, span: Span) -> np.ndarray:
        """Return a normalisation vector over `span` as divisive biases."""
        return self._query(_weights, name, self.bins.offsets[span.chrom] + span.start, span.size)


def open_hic(source: Source) -> Resolutions:
    """List the resolutions of a .hic file."""
    if source.part:
        raise BadInput(f"{source.label}: a .hic file has no parts; use --set resolution=N")
    sizes = confined.call(_resolutions, source)
    return Resolutions(source.name, {size: partial(HicMap, source, size) for size in sizes}, source)


def _library() -> Any:
    import hictkpy

    hictkpy.logging.setLevel("WARNING")  # or it reports every step
    return hictkpy


def _resolutions(source: Source) -> list[int]:
    with confined.unreadable(DAMAGED):
        sizes = list(map(int, _library().MultiResFile(source.path).resolutions()))
        if min(sizes) < 1:
            raise ValueError
        return sizes


def _opened(source: Source, resolution: int) -> Any:
    with confined.unreadable(DAMAGED):
        return _library().File(source.path, resolution)


def _open_and_query(
    source: Source, resolution: int, query: Callable[..., Any], *more: object
) -> Any:
    with confined.unreadable(DAMAGED):
        return query(_opened(source, resolution), *more)


def _chromosomes(file: Any) -> dict[str, int]:
    return dict(file.chromosomes())


def _pixels(file: Any, rows: str, columns: Sequence[str]) -> Pixels:
    parts = []
    for extent in columns:
        # Unless asked for floats, it cuts fractional counts to integers.
        found = file.fetch(rows, extent, count_type="float", query_type="BED").to_arrow()
        for batch in found.to_batches():  # through DLPack, since `to_numpy` imports pandas
            first, second, counts = map(np.from_dlpack, batch.columns)
            parts.append(Pixels(first.astype(int), second.astype(int), counts))
    return concat_pixels(parts)


def _normalisations(file: Any) -> list[str]:
    return list(file.avail_normalizations())


def _weights(file: Any, name: str, first: int, count: int) -> np.ndarray:
    return np.asarray(file.weights(name, divisive=True))[first : first + count].reshape(count)
