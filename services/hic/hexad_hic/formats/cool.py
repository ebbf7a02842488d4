"""HDF5 maps: .cool, .mcool and HiCExplorer's .h5, which all hold compressed sparse rows.

HDF5 can crash on a damaged file, so uploads are read in a subprocess.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hexad import confined
from hexad.confined import DAMAGED
from hexad.errors import BadInput
from hexad.files import Source
from hexad_hic.formats.bin_tables import BinTable, any_bins
from hexad_hic.formats.column import is_shuffled_gzip, read_column
from hexad_hic.formats.multires import Resolutions
from hexad_hic.matrix.bins import Bins, Span
from hexad_hic.matrix.maps import Map, Pixels

MAGIC = b"\x89HDF"
# The normalisations that come from a .hic file. hictk's ICE multiplies, as cooler's weight does.
DIVISIVE = re.compile(r"(GW|INTER)_(?!ICE).*|KR|VC|VC_SQRT|SQRT_VC|SCALE", re.I)


class Datasets(NamedTuple):
    """Where a format keeps a map's parts."""

    pixels: tuple[str, str]  # each one's second bin, and its count
    offsets: str  # each row's first pixel
    bins: tuple[str, str, str]  # each one's chromosome, start and end


COOLER = Datasets(
    ("pixels/bin2_id", "pixels/count"),
    "indexes/bin1_offset",
    ("bins/chrom", "bins/start", "bins/end"),
)
HICEXPLORER = Datasets(
    ("matrix/indices", "matrix/data"),
    "matrix/indptr",
    ("intervals/chr_list", "intervals/start_list", "intervals/end_list"),
)


class Layout(NamedTuple):
    """A map's bins, row index and storage details, validated once on opening."""

    bins: Bins
    starts: np.ndarray  # cooler's bin1_offset
    places: np.ndarray | None  # each stored row's id in `bins`, unless that is its own number
    square: bool
    weights: list[str]
    direct_chunks: bool  # whether `read_column` can decompress it, with a bound on each chunk
    notes: list[str]
    metadata: dict[str, Any]


class CoolMap(Map):
    """The map in the HDF5 group `group` of a file. Uneven bins are pooled to `resolution`."""

    def __init__(self, source: Source, group: str, resolution: int | None) -> None:
        self._source, self._group = source, group
        self._layout = confined.call(_layout, source, group, resolution)
        super().__init__(source.label, self._layout.bins)
        self.notes, self.metadata = self._layout.notes, self._layout.metadata
        self._columns = None
        if self._layout.direct_chunks or not source.upload:
            with confined.unreadable(f"{self.name}: {DAMAGED}"):
                self._columns = _columns(source, group)

    def pixels(self, first: int, last: int, stop: int) -> Pixels:
        """Read rows `first` to before `last`, with all their columns."""
        if (places := self._layout.places) is None:
            return self._stored_rows(first, last)
        rows, columns, counts = self._stored_rows(*map(int, np.searchsorted(places, [first, last])))
        known = ~np.isnan(counts)  # or one would empty the whole pixel that it is pooled into
        return Pixels(places[rows], places[columns], counts).where(known).sum_duplicates()

    def _stored_rows(self, first: int, last: int) -> Pixels:
        starts = self._layout.starts[first : last + 1]
        stored = int(starts[0]), int(starts[-1])
        if not self._columns:
            columns, counts = confined.call(_read_with_h5py, self._source, self._group, *stored)
        with confined.unreadable(f"{self.name}: {DAMAGED}"):
            if self._columns:
                columns, counts = (read_column(x, *stored) for x in self._columns)
            # The index gives the rows, which spares unpacking a third of the file.
            rows = np.repeat(np.arange(first, last), np.diff(starts))
            if columns.min(initial=0) < 0 or columns.max(initial=0) >= len(self._layout.starts) - 1:
                raise ValueError
            pixels = Pixels(rows, columns.astype(int, copy=False), counts)
            return pixels.where(pixels.columns >= rows) if self._layout.square else pixels

    def stored_weights(self) -> list[str]:
        """Return the names of the bin table's extra columns, such as `weight`."""
        return self._layout.weights

    def stored_bias(self, name: str, span: Span) -> np.ndarray:
        """Return a weight column over `span` as divisive biases."""
        first = self.bins.offsets[span.chrom] + span.start
        if (places := self._layout.places) is None:
            return confined.call(_bias, self._source, self._group, name, first, span.size)
        start, stop = map(int, np.searchsorted(places, [first, first + span.size]))
        bias = np.zeros(span.size)
        bias[places[start:stop] - first] = confined.call(
            _bias, self._source, self._group, name, start, stop - start
        )
        return bias


def open_cool(source: Source, resolution: int | None) -> Resolutions:
    """List the resolutions of an HDF5 file, or of the group that `FILE::group` names."""
    sizes = confined.call(_bin_sizes, source)
    if source.part:
        if (part := "/" + source.part.strip("/")) not in sizes:
            known = ", ".join(list(sizes)[:30]) or "none"
            raise BadInput(f"{source.name} has no part {part}; its maps are: {known}")
        sizes = {part: sizes[part]}
    if not sizes:
        problem = "this HDF5 file is neither a cooler nor HiCExplorer's"
        raise BadInput(f"{source.name}: {problem}; convert it to .cool")
    if len(set(sizes.values())) < len(sizes):
        example = f"{source.name}::{next(iter(sizes))}"
        raise BadInput(f"{source.name} holds {len(sizes)} maps; name one, such as {example}")
    if len(sizes) == 1:  # only its bins themselves tell their size, if the file does not
        only = CoolMap(source, next(iter(sizes)), resolution)
        return Resolutions(source.label, {only.bins.resolution: lambda: only}, source)
    maps = {size: partial(CoolMap, source, group, size) for group, size in sizes.items() if size}
    return Resolutions(source.label, maps, source)


def _opened(source: Source, path: str = "/") -> Any:
    import h5py

    if _datasets(group := h5py.File(source.path)[path]) is HICEXPLORER:
        import hdf5plugin  # noqa: F401 (it teaches HDF5 Blosc, which HiCExplorer compresses with)
    return group


def _datasets(group: Any) -> Datasets | None:
    return COOLER if "pixels" in group else HICEXPLORER if "intervals" in group else None


def _bin_size(group: Any) -> int:
    """0 for uneven bins, whose size is stored as the word null, and if none is stored."""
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
        groups = [x for x in [file, *items] if isinstance(x, h5py.Group) and _datasets(x)]
        return {str(group.name): _bin_size(group) for group in groups}


def _columns(source: Source, path: str) -> list[Any]:
    group = _opened(source, path)
    return [group[name] for name in (_datasets(group) or COOLER).pixels]


def _layout(source: Source, path: str, resolution: int | None) -> Layout:
    with confined.unreadable(DAMAGED):
        group, columns = _opened(source, path), _columns(source, path)
        kind = _datasets(group) or COOLER
        chroms = ("chroms/name", "chroms/length") if kind is COOLER else ()
        tables = [group[x] for x in (kind.offsets, *kind.bins, *chroms)]
        # A dataset may declare any size, and a chunk may be larger than its dataset.
        sizes = (max(x.size, *x.chunks or [0]) * x.dtype.itemsize for x in tables + columns)
        source.check_unpacked(sum(sizes))
        bins, table = _bins(_bin_size(group), resolution, *tables[1:])
        starts = tables[0][:].astype(int, casting="same_kind")
        rows = len(table.starts) if table else bins.total
        indexed = starts.shape == (rows + 1,) and (np.diff(starts, prepend=0) >= 0).all()
        whole = all(x.ndim == 1 and x.size >= starts[-1] and x.dtype.kind in "iuf" for x in columns)
        if not (indexed and whole):
            raise ValueError
        direct_chunks = source.upload and all(
            is_shuffled_gzip(x) and _all_filtered(x) for x in columns
        )
        weighted = kind is COOLER and not (table and table.note)  # pooled bins have no one weight
        weights = (
            [str(x) for x in group["bins"] if f"bins/{x}" not in kind.bins] if weighted else []
        )
        mode = str(group.attrs.get("storage-mode"))
        square = kind is HICEXPLORER or mode in ("square", "b'square'")
        places, notes = None, []
        if table:
            places = np.array([bins.offsets[x] for x in table.chroms])
            places += table.starts // table.resolution
            notes = table.notes(source.label)
            if (np.diff(places) < 0).any():
                raise ValueError
        return Layout(bins, starts, places, square, weights, direct_chunks, notes, _metadata(group))


def _bins(
    size: int, resolution: int | None, chroms: Any, starts: Any, ends: Any, *genome: Any
) -> tuple[Bins, BinTable | None]:
    """The even bins of a map, and where its rows lie unless they are just those.

    `genome` is a cooler's datasets of chromosome names and lengths.
    """
    names = _texts(genome[0][:]) if genome else []
    lengths = dict(zip(names, map(int, genome[1][:]), strict=True)) if genome else {}
    if size and genome:
        bins = Bins(lengths, size)
        if starts.size == bins.total:
            even = np.concatenate([np.arange(bins.count(name)) * size for name in names])
            if np.array_equal(starts[:], even):
                return bins, None
    named = [names[x] for x in chroms[:]] if genome else _texts(chroms[:])
    table = any_bins(named, starts[:].astype(int), ends[:].astype(int), resolution)
    lengths |= {x: max(end, lengths.get(x, 0)) for x, end in table.lengths.items()}
    return Bins(lengths, table.resolution), table


def _texts(values: Sequence[object]) -> list[str]:
    return [x.decode() if isinstance(x, bytes) else str(x) for x in values]


def _metadata(group: Any) -> dict[str, Any]:
    with suppress(ValueError, TypeError, RecursionError):  # other tools may keep anything there
        return dict(json.loads(group.attrs.get("metadata", "{}")))
    return {}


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
        divides = column.attrs.get("divisive_weights", DIVISIVE.fullmatch(name))
        return values if divides else 1 / values
