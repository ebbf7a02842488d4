"""Tell which files make a map, and what format it is in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from hexad import grid
from hexad.errors import BadInput
from hexad.files import Source
from hexad.records import JSON_SUFFIXES
from hexad_hic.formats import arrays, cool, hic, pairs
from hexad_hic.formats.dense import read_dense
from hexad_hic.formats.multires import Resolutions
from hexad_hic.matrix.bins import UNNAMED
from hexad_hic.matrix.maps import CoarsenedMap, Map

SUFFIXES: tuple[str, ...] = (
    "cool",
    "mcool",
    "hic",
    "matrix",
    "bed",
    "pairs",
    "allvalidpairs",
    "bedpe",
    "txt",
)
SUFFIXES += ("h5", "npy", "npz")
# For reads; finest first.
STANDARD_RESOLUTIONS = (10_000, 20_000, 40_000, 50_000, 100_000, 200_000, 250_000)


@dataclass(frozen=True)
class MapFile:
    """A contact map's file, with the .bed file of its bins if it needs one."""

    source: Source
    bins: Source | None = None

    def open_resolutions(
        self, chrom: str | None, resolution: int | None, reach: int | None
    ) -> Resolutions:
        """Detect the format, and return the resolutions at which the map can be opened.

        `chrom` and `resolution` apply where the file states none. Of a text file, contacts more
        than `reach` bins apart may be dropped.
        """
        source = self.source
        magic = _magic(source)
        if magic == cool.MAGIC:
            return cool.open_cool(source, resolution)
        if magic == hic.MAGIC:
            return hic.open_hic(source)
        is_array = magic == arrays.MAGIC or (magic.startswith(b"PK") and source.suffix == "npz")
        if not is_array and any(source.starts_with(x.MAGIC) for x in (cool, hic, arrays)):
            raise BadInput(f"{source.name}: this format cannot be read gzipped; gunzip it")
        in_name = re.search(r"(?<![a-z])chr(\d+[LR]?|[XY])(?![a-z\d])", source.name, re.I)
        chrom = chrom or (in_name[0] if in_name else UNNAMED)
        bed = pairs.read_bins(self.bins, resolution) if self.bins else None
        table = bed.table if bed else None
        if is_array:
            return single_resolution(arrays.read_arrays(source, chrom, resolution, table), source)

        def in_bins(size: int) -> int | None:
            return reach and (reach + 1) * -(-(resolution or STANDARD_RESOLUTIONS[-1]) // size)

        with grid.open_grid(source) as text:
            if columns := pairs.columns_of(text, source.suffix):
                own = pairs.anchor_resolution(text, columns)
                size = own or resolution or STANDARD_RESOLUTIONS[0]
                contact_map = pairs.read_list(text, source.name, columns, size, in_bins(size))
                if not (own or resolution):
                    ladder = {
                        x: partial(CoarsenedMap, contact_map.limit_to_upload(source), x)
                        for x in STANDARD_RESOLUTIONS
                    }
                    return Resolutions(source.name, ladder, source)
            elif not pairs.has_three_columns(text):
                contact_map = read_dense(text, source.name, chrom, resolution, table)
            elif bed:
                apart = in_bins(bed.table.resolution)
                contact_map = pairs.read_sparse(text, source.name, bed, apart)
            else:
                contact_map = pairs.read_dump(text, source.name, chrom)
        return single_resolution(contact_map, source)


def single_resolution(contact_map: Map, source: Source | None = None) -> Resolutions:
    """Wrap an open map as the only resolution of its file."""
    return Resolutions(contact_map.name, {contact_map.bins.resolution: lambda: contact_map}, source)


def _magic(source: Source) -> bytes:
    if source.path.is_dir():
        raise BadInput(f"{source.name} is a folder; name the maps in it")
    with source.path.open("rb") as raw:
        return raw.read(4)


def holds_json(source: Source) -> bool:
    """Whether a file has JSON records, by its suffix or first byte."""
    if source.part or source.path.is_dir():
        return False
    return source.suffix in JSON_SUFFIXES or source.starts_with(b"{")


def map_files(sources: Sequence[Source]) -> list[MapFile]:
    """Pair HiC-Pro matrices with .bed files: one for all, or one each by name or else by order."""
    beds = [source for source in sources if source.suffix == "bed"]
    maps = [source for source in sources if source.suffix != "bed"]
    if beds and not maps:
        raise BadInput(f"{beds[0].name} lists only bins; name its HiC-Pro matrix too")
    if len(beds) <= 1:
        return [MapFile(source, beds[0] if beds else _sibling_bed(source)) for source in maps]
    if len(beds) != len(maps):
        problem = f"there are {len(beds)} .bed files for {len(maps)} maps"
        raise BadInput(f"{problem}; give one for all the HiC-Pro matrices, or one for each")
    named = {bed.stem: bed for bed in beds}
    by_name = len(named) == len(beds) and {_bed_stem(x) for x in maps} == set(named)
    return list(map(MapFile, maps, [named[_bed_stem(x)] for x in maps] if by_name else beds))


def _bed_stem(matrix: Source) -> str:
    return matrix.stem.removesuffix("_iced") + "_abs"


def _sibling_bed(matrix: Source) -> Source | None:
    if matrix.upload or matrix.path.name != matrix.name:  # nor has a pipe any neighbours
        return None
    paths = (matrix.path.with_name(_bed_stem(matrix) + suffix) for suffix in (".bed", ".bed.gz"))
    return next((Source.of(path) for path in paths if path.is_file()), None)
