"""Tell which files make a map, and what format it is in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from hexad import grid
from hexad.errors import BadInput
from hexad.files import Source
from hexad.records import JSON_SUFFIXES
from hexad_hic.formats import cool, hic, pairs
from hexad_hic.formats.dense import read_dense
from hexad_hic.formats.multires import Resolutions
from hexad_hic.matrix.bins import UNNAMED
from hexad_hic.matrix.maps import Coarser, Map

SUFFIXES = ("cool", "mcool", "hic", "matrix", "bed", "pairs", "allvalidpairs", "bedpe", "txt")
LADDER = (10_000, 20_000, 40_000, 50_000, 100_000, 200_000, 250_000)  # for reads; finest first


@dataclass(frozen=True)
class MapFile:
    source: Source
    bins: Source | None = None  # a HiC-Pro matrix's

    def offer(self, chrom: str | None, resolution: int | None, reach: int | None) -> Resolutions:
        """`chrom` and `resolution` stand in for what the file lacks. Of a text file, contacts
        over `reach` bins apart need not be kept."""
        source = self.source
        mark = _mark(source)
        if mark == cool.MARK:
            return cool.open_cool(source)
        if mark == hic.MARK:
            return hic.open_hic(source)
        if source.starts_with(cool.MARK) or source.starts_with(hic.MARK):
            raise BadInput(f"{source.name}: this format cannot be read gzipped; gunzip it")
        in_name = re.search(r"(?<![a-z])chr(\d+[LR]?|[XY])(?![a-z\d])", source.name, re.I)
        chrom = chrom or (in_name[0] if in_name else UNNAMED)
        table = pairs.read_bins(self.bins) if self.bins else None

        def in_bins(size: int) -> int | None:
            return reach and (reach + 1) * -(-(resolution or LADDER[-1]) // size)

        with grid.open_grid(source) as text:
            if columns := pairs.columns_of(text, source.suffix):
                own = pairs.own_resolution(text, columns)
                size = own or resolution or LADDER[0]
                found = pairs.read_list(text, source.name, columns, size, in_bins(size))
                if not (own or resolution):
                    ladder = {x: partial(Coarser, found.bounded(source), x) for x in LADDER}
                    return Resolutions(source.name, ladder, source)
            elif not pairs.has_three_columns(text):
                found = read_dense(text, source.name, chrom, resolution)
            elif table:
                found = pairs.read_hicpro(text, source.name, *table, in_bins(table[0].resolution))
            else:
                found = pairs.read_dump(text, source.name, chrom)
        return only(found, source)


def only(found: Map, source: Source | None = None) -> Resolutions:
    return Resolutions(found.name, {found.bins.resolution: lambda: found}, source)


def _mark(source: Source) -> bytes:
    if source.path.is_dir():
        raise BadInput(f"{source.name} is a folder; name the maps in it")
    with source.path.open("rb") as raw:
        return raw.read(4)


def holds_json(source: Source) -> bool:
    if source.part or source.path.is_dir():
        return False
    return source.suffix in JSON_SUFFIXES or source.starts_with(b"{")


def map_files(sources: Sequence[Source]) -> list[MapFile]:
    """One .bed serves every matrix; of several, each goes with the matrix in its place."""
    beds = [source for source in sources if source.suffix == "bed"]
    maps = [source for source in sources if source.suffix != "bed"]
    if beds and not maps:
        raise BadInput(f"{beds[0].name} lists only bins; name its HiC-Pro matrix too")
    if len(beds) <= 1:
        return [MapFile(source, beds[0] if beds else _beside(source)) for source in maps]
    if len(beds) != len(maps):
        problem = f"there are {len(beds)} .bed files for {len(maps)} maps"
        raise BadInput(f"{problem}; give one for all the HiC-Pro matrices, or one for each")
    named = {bed.stem: bed for bed in beds}
    by_name = len(named) == len(beds) and {_bed_stem(x) for x in maps} == set(named)
    return list(map(MapFile, maps, [named[_bed_stem(x)] for x in maps] if by_name else beds))


def _bed_stem(matrix: Source) -> str:
    return matrix.stem.removesuffix("_iced") + "_abs"


def _beside(matrix: Source) -> Source | None:
    if matrix.upload or matrix.path.name != matrix.name:  # nor has a pipe any neighbours
        return None
    paths = (matrix.path.with_name(_bed_stem(matrix) + suffix) for suffix in (".bed", ".bed.gz"))
    return next((Source.of(path) for path in paths if path.is_file()), None)
