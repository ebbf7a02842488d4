"""The binary formats: .cool and .mcool through cooler, .hic through hictkpy."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad_hic.bins import Bins, Span
from hexad_hic.formats.column import read_column
from hexad_hic.formats.offer import Offer
from hexad_hic.maps import Map, Pixels, joined

HDF5, HIC = b"\x89HDF", b"HIC\0"
DIVISIVE = ("KR", "VC", "VC_SQRT", "SCALE")  # as cooler takes the columns that came from a .hic


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, LookupError, ValueError, TypeError):
        # The libraries' messages name paths on the server.
        raise BadInput(f"{name}: it is cut off or damaged; copy or make it again") from None


class Cool(Map):
    def __init__(self, name: str, group: Any) -> None:
        import cooler

        with _reading(name):
            opened = cooler.Cooler(group)
            if not opened.binsize:
                raise BadInput(f"{name}: its bins differ in size; bin it evenly with cooler cload")
            lengths = {str(chrom): int(size) for chrom, size in opened.chromsizes.items()}
            super().__init__(name, Bins(lengths, int(opened.binsize)))
            self._group, self._starts = group, group["indexes/bin1_offset"][:]
            self._columns, self._counts = group["pixels/bin2_id"], group["pixels/count"]
            self._square = opened.storage_mode == "square"

    def pixels(self, first: int, last: int, stop: int) -> Pixels:
        with _reading(self.name):
            # The index gives the rows, which spares unpacking a third of the file.
            rows = np.repeat(np.arange(first, last), np.diff(self._starts[first : last + 1]))
            stored = int(self._starts[first]), int(self._starts[last])
            columns, counts = (read_column(x, *stored) for x in (self._columns, self._counts))
            if len(rows) != len(columns) or columns.max(initial=0) >= self.bins.total:
                raise ValueError
            found = Pixels(rows, columns.astype(int, copy=False), counts)
            return found.where(found.columns >= rows) if self._square else found

    def stored_weights(self) -> list[str]:
        return [name for name in self._group["bins"] if name not in ("chrom", "start", "end")]

    def stored_bias(self, name: str, span: Span) -> np.ndarray:
        column, origin = self._group["bins"][name], self.bins.offsets[span.chrom]
        with _reading(self.name), np.errstate(divide="ignore"):
            values = column[origin + span.start : origin + span.stop].astype(float)
            return values if column.attrs.get("divisive_weights", name in DIVISIVE) else 1 / values


class Hic(Map):
    def __init__(self, source: Source, resolution: int) -> None:
        import hictkpy

        self._turn = threading.Lock()  # two threads in one open file garble each other's reads
        with _reading(source.name):
            self._file = hictkpy.File(source.path, resolution)
            super().__init__(source.name, Bins(self._file.chromosomes(), resolution))

    def pixels(self, first: int, last: int, stop: int) -> Pixels:
        starts = self.bins.offsets.items()
        own = max((start, chrom) for chrom, start in starts if start <= first)[1]
        parts = []
        for chrom, start in starts:
            low, high = max(start, first), min(start + self.bins.count(chrom), stop)
            if low < high:
                ranges = self._range(own, first, last), self._range(chrom, low, high)
                with self._turn, _reading(self.name):
                    # Unless asked for floats, it cuts fractional counts to integers.
                    found = self._file.fetch(*ranges, count_type="float", query_type="BED").to_coo()
                rows, columns = found.row.astype(int) + first, found.col.astype(int) + low
                parts.append(Pixels(rows, columns, found.data))
        return joined(parts).summed()

    def _range(self, chrom: str, first: int, last: int) -> str:
        origin = self.bins.offsets[chrom]
        start, end = self.bins.extent(Span(chrom, first - origin, last - origin))
        return f"{chrom}\t{start}\t{end}"

    def stored_weights(self) -> list[str]:
        with self._turn:
            return list(self._file.avail_normalizations())

    def stored_bias(self, name: str, span: Span) -> np.ndarray:
        origin = self.bins.offsets[span.chrom]
        with self._turn, _reading(self.name):
            values = np.asarray(self._file.weights(name, divisive=True))
            return values[origin + span.start : origin + span.stop]


def offer_hic(source: Source) -> Offer:
    import hictkpy

    hictkpy.logging.setLevel("WARNING")  # or it reports every step
    if source.part:
        raise BadInput(f"{source.label}: a .hic file has no parts; use --set resolution=N")
    with _reading(source.name):
        resolutions = map(int, hictkpy.MultiResFile(source.path).resolutions())
    return Offer(source.name, {size: partial(Hic, source, size) for size in resolutions})


def offer_cool(source: Source) -> Offer:
    import h5py

    with _reading(source.name):
        file = h5py.File(source.path)
        groups = _coolers(source.name, file)
        if source.part and (part := "/" + source.part.strip("/")) not in groups:
            known = ", ".join(list(groups)[:30]) or "none"
            raise BadInput(f"{source.name} has no part {part}; its maps are: {known}")
        chosen = [groups[part]] if source.part else list(groups.values())
        sizes = [group.attrs.get("bin-size") for group in chosen]
    if not chosen:
        raise BadInput(f"{source.name}: this HDF5 file is not a cooler; convert it to .cool")
    if len(set(sizes)) < len(sizes):
        example = f"{source.name}::{chosen[0].name}"
        raise BadInput(f"{source.name} holds {len(chosen)} maps; name one, such as {example}")
    opened = (partial(Cool, source.label, group) for group in chosen)
    # Cool refuses uneven bins, whose size is stored as the word null.
    sizes = [int(size) if str(size).isdigit() else 1 for size in sizes]
    return Offer(source.label, dict(zip(sizes, opened, strict=True)))


def _coolers(name: str, file: Any) -> dict[str, Any]:
    """The maps in a file, which must not point to other files: it may have been uploaded."""
    import h5py

    paths: list[str] = []
    file.visit_links(paths.append)
    foreign = any(isinstance(file.get(x, getlink=True), h5py.ExternalLink) for x in paths)
    items = [] if foreign else [file[path] for path in paths]
    if foreign or any(isinstance(x, h5py.Dataset) and (x.external or x.is_virtual) for x in items):
        raise BadInput(f"{name}: it points into other files; make a whole copy with cooler cp")
    groups = [x for x in [file, *items] if isinstance(x, h5py.Group) and "pixels" in x]
    return {group.name: group for group in groups}
