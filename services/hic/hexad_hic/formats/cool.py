""".cool and .mcool files. HDF5 can crash on a damaged one, so uploads are read in a subprocess."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hexad import confined
from hexad.confined import DAMAGED
from hexad.errors import BadInput
from hexad.files import Source
from hexad_hic.formats.column import is_shuffled_gzip, read_column
from hexad_hic.formats.multires import Resolutions
from hexad_hic.matrix.bins import Bins, Span
from hexad_hic.matrix.maps import Map, Pixels

MAGIC = b"\x89HDF"
DIVISIVE = ("KR", "VC", "VC_SQRT", "SCALE")  # as cooler takes the columns that came from a .hic
PIXELS = ("pixels/bin2_id", "pixels/count")


class Layout(NamedTuple):
    """A cooler's bins, row index and storage details, validated once on opening."""

    bins: Bins
    starts: np.ndarray  # cooler's bin1_offset
    square: bool
    weights: list[str]
    direct_chunks: bool  # whether `read_column` can decompress it, with a bound on each chunk


class CoolMap(Map):
    """One cooler: the HDF5 group `group` of a file."""

    def __init__(self, source: Source, group: str) -> None:
        self._source, self._group = source, group
        self._layout = confined.call(_layout, source, group)
        super().__init__(source.label, self._layout.bins)
        self._columns = None
        if self._layout.direct_chunks or not source.upload:
            with confined.unreadable(f"{self.name}: {DAMAGED}"):
                self._columns = _columns(source, group)

    def pixels(self, first: int, last: int, stop: int) -> Pixels:
        """Read rows `first` to before `last`, with all their columns."""
        starts = self._layout.starts[first : last + 1]
        stored = int(starts[0]), int(starts[-1])
        if not self._columns:
            columns, counts = confined.call(_read_with_h5py, self._source, self._group, *stored)
        with confined.unreadable(f"{self.name}: {DAMAGED}"):
            if self._columns:
                columns, counts = (read_column(x, *stored) for x in self._columns)
            # The index gives the rows, which spares unpacking a third of the file.
            rows = np.repeat(np.arange(first, last), np.diff(starts))
            if not 0 <= columns.min(initial=0) <= columns.max(initial=0) < self.bins.total:
                raise ValueError
            pixels = Pixels(rows, columns.astype(int, copy=False), counts)
            return pixels.where(pixels.columns >= rows) if self._layout.square else pixels

    def stored_weights(self) -> list[str]:
        """Return the names of the bin table's extra columns, such as `weight`."""
        return self._layout.weights

    def stored_bias(self, name: str, span: Span) -> np.ndarray:
        """Return a weight column over `span` as divisive biases."""
        first = self.bins.offsets[span.chrom] + span.start
        return confined.call(_bias, self._source, self._group, name, first, span.size)


def open_cool(source: Source) -> Resolutions:
    """List the resolutions of a .cool or .mcool file, or of the group that `FILE::group` names."""
    sizes = confined.call(_bin_sizes, source)
    if source.part:
        if (part := "/" + source.part.strip("/")) not in sizes:
            known = ", ".join(list(sizes)[:30]) or "none"
            raise BadInput(f"{source.name} has no part {part}; its maps are: {known}")
        sizes = {part: sizes[part]}
    if not sizes:
        raise BadInput(f"{source.name}: this HDF5 file is not a cooler; convert it to .cool")
    if len(set(sizes.values())) < len(sizes):
        example = f"{source.name}::{next(iter(sizes))}"
        raise BadInput(f"{source.name} holds {len(sizes)} maps; name one, such as {example}")
    # Cool refuses uneven bins, but only if they are the ones chosen.
    maps = {size or 1: partial(CoolMap, source, group) for group, size in sizes.items()}
    return Resolutions(source.label, maps, source)


def _opened(source: Source, group: str = "/") -> Any:
    import h5py

    return h5py.File(source.path)[group]


def _bin_size(group: Any) -> int:
    """0 for uneven bins, whose size is stored as the word null."""
    size = str(group.attrs.get("bin-size"))
    return int(size) if size.isdecimal() else 0


def _bin_sizes(source: Source) -> dict[str, int]:
    """Of the maps in a file, which must not point to other files."""
    import h5py

    with confined.unreadable(DAMAGED):
        file, paths = _opened(source), list[str]()
        file.visit_links(paths.append)
        foreign = any(isinstance(file.get(x, getlink=True), h5py.ExternalLink) for x in paths)
        items = [] if foreign else [file[path] for path in paths]
        datasets = (x for x in items if isinstance(x, h5py.Dataset))
        if foreign or any(x.is_virtual or x.external for x in datasets):
            raise BadInput("it points into other files; make a whole copy with cooler cp")
        groups = [x for x in [file, *items] if isinstance(x, h5py.Group) and "pixels" in x]
        return {str(group.name): _bin_size(group) for group in groups}


def _columns(source: Source, path: str) -> list[Any]:
    group = _opened(source, path)
    return [group[name] for name in PIXELS]


def _layout(source: Source, path: str) -> Layout:
    with confined.unreadable(DAMAGED):
        group, columns = _opened(source, path), _columns(source, path)
        if not (size := _bin_size(group)):
            raise BadInput("its bins differ in size; bin it evenly with cooler cload")
        tables = [group[x] for x in ("chroms/name", "chroms/length", "indexes/bin1_offset")]
        # A dataset may declare any size, and a chunk may be larger than its dataset.
        sizes = (max(x.size, *x.chunks or [0]) * x.dtype.itemsize for x in tables + columns)
        source.check_unpacked(sum(sizes))
        names, lengths, starts = (x[:] for x in tables)
        names = [x.decode() if isinstance(x, bytes) else str(x) for x in names]
        bins = Bins(dict(zip(names, map(int, lengths), strict=True)), size)
        starts = starts.astype(int, casting="same_kind")
        indexed = starts.shape == (bins.total + 1,) and (np.diff(starts, prepend=0) >= 0).all()
        whole = all(x.ndim == 1 and x.size >= starts[-1] and x.dtype.kind in "iuf" for x in columns)
        if not (indexed and whole):
            raise ValueError
        direct_chunks = source.upload and all(
            is_shuffled_gzip(x) and _all_filtered(x) for x in columns
        )
        weights = [str(name) for name in group["bins"] if name not in ("chrom", "start", "end")]
        square = str(group.attrs.get("storage-mode")) in ("square", "b'square'")
        return Layout(bins, starts, square, weights, direct_chunks)


def _all_filtered(column: Any) -> bool:
    """It also makes each look-up that reading will, so that a damaged index fails here."""
    places = range(0, column.size, column.chunks[0])
    return not any(column.id.read_direct_chunk((place,))[0] for place in places)


def _read_with_h5py(source: Source, path: str, start: int, stop: int) -> list[np.ndarray]:
    with confined.unreadable(DAMAGED):
        return [column[start:stop] for column in _columns(source, path)]


def _bias(source: Source, path: str, name: str, first: int, count: int) -> np.ndarray:
    with confined.unreadable(DAMAGED), np.errstate(divide="ignore"):
        column = _opened(source, path)["bins"][name]
        values = column[first : first + count].astype(float).reshape(count)
        return values if column.attrs.get("divisive_weights", name in DIVISIVE) else 1 / values
