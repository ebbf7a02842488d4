"""Contacts listed one to a line: pairs, allValidPairs, BEDPE and HiC-Pro's matrices."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hexad import grid
from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.tables import column_name
from hexad_hic.formats.accumulator import Accumulator, upper_triangle
from hexad_hic.formats.bin_tables import BinTable, any_bins
from hexad_hic.matrix.bins import MIN_BIN_SIZE
from hexad_hic.matrix.maps import InMemoryMap, Pixels, concat_pixels

UNMAPPED, UNMAPPED_TYPES = "[!.*]", "[NMWX].|.[NMWX]"  # as a chromosome, and as a pair type
POSITION = re.compile(r"\d{1,12}(\.\d*)?([eE]\+?\d\d?)?")  # R writes 1e+05
MAX_COLUMNS = 30  # columns; a table with more is a matrix
PAIRS = ("chr(om)?_?1", "pos_?1", "chr(om)?_?2", "pos_?2")
BEDPE = ("chr(om)?_?1", "start_?1|x1", "end_?1|x2", "chr(om)?_?2", "start_?2|y1", "end_?2|y2")
COUNT = ("counts?|contacts|observed|pets?", "score|value")
PAIR_TYPE = re.compile("[URNMWXD]{2}", re.I)  # pairtools' codes, one for each end
MAPQ = re.compile(r"[12]?\d?\d(\.0+)?")
MAX_READ, MAX_SHORT_READ = 1000, 300  # bp; an anchor that is longer is a peak or a bin


class Columns(NamedTuple):
    """The indices of a contact list's chromosome, position and count columns."""

    chroms: list[int]
    positions: list[int]  # of both reads, or the start and end of both anchors
    contacts: int | None = None  # if there is no such column, a row is one contact
    pair_type: int | None = None
    note: str = ""  # why a column of numbers is not the count


def columns_of(text: grid.Grid, suffix: str) -> Columns | None:
    """Where a list of reads or anchors has its fields, by its header or else by its content."""
    stated = [re.sub("^#+(columns:)?", "", line).split() for line in text.comments]
    for header in ([column_name(x) for x in row] for row in [text.header, *stated[::-1]]):
        counted, scored = (next(iter(_find(header, [x]) or []), None) for x in COUNT)
        count = scored if counted is None else counted
        if at := _find(header, PAIRS):
            return Columns(at[::2], at[1::2], count, _pair_type_column(header, text.sample))
        if at := _find(header, BEDPE):
            if count is None and not _find(header, ["map_?q.*"]):
                count = _count_column(text.sample)
            columns = Columns(at[::3], [*at[1:3], *at[4:]], count)
            if counted is not None:
                return columns
            (name,) = _find(header, ["(read_?)?(name|id)"]) or [6]
            return _without_mapq(text, columns, name, 7 if scored is None else scored)
    rows = [row for row in text.sample if 5 <= len(row) <= MAX_COLUMNS]
    if 2 * len(rows) <= len(text.sample):
        return None
    if any(row[3] in ("+", "-") for row in rows):
        return Columns([1, 4], [2, 5])
    if suffix == "pairs" or any({*row[5:7]} & {"+", "-"} and row[2].isdigit() for row in rows):
        return Columns([1, 3], [2, 4], None, _pair_type_column([], rows))
    squarish = 0 <= len(rows[0]) - len(rows) + 1 <= 5 and not grid.is_text(rows[0][3])
    if suffix in ("bedpe", "bg2") or (
        2 * sum(map(_has_anchors, rows)) > len(rows) and not squarish
    ):
        return _without_mapq(text, Columns([0, 3], [1, 2, 4, 5], _count_column(rows)), 6, 7)
    return None


def has_three_columns(text: grid.Grid) -> bool:
    """A matrix's rows may have as few cells filled, but are wider."""
    return 2 * sum(len(row) - (not row[-1]) == 3 for row in text.sample) > len(text.sample)


def _find(header: Sequence[str], patterns: Sequence[str]) -> list[int] | None:
    found = [[at for at, x in enumerate(header) if re.fullmatch(name, x)] for name in patterns]
    return [places[0] for places in found] if all(found) else None


def _has_anchors(row: Sequence[str]) -> bool:
    ends = [*row[1:3], *row[4:6]]
    if len(ends) < 4 or not all(map(POSITION.fullmatch, ends)):
        return False
    return float(ends[0]) < float(ends[1]) and float(ends[2]) < float(ends[3])


def _count_column(rows: Sequence[Sequence[str]]) -> int | None:
    """The seventh, or the eighth where the seventh names or numbers the rows as BEDPE has it."""
    found = [at for at in (6, 7) if any(len(x) > at and grid.is_number(x[at]) for x in rows)]
    ids = [row[6] for row in rows if len(row) > 7]
    if len(found) == 2 and ids in ([str(n) for n in range(k, k + len(ids))] for k in (0, 1)):
        return 7
    return found[0] if found else None


def _pair_type_column(header: Sequence[str], rows: Sequence[Sequence[str]]) -> int | None:
    """The one so named, or the eighth if it holds pairtools' codes."""
    typed = 2 * sum(len(x) > 7 and bool(PAIR_TYPE.fullmatch(x[7])) for x in rows) > len(rows)
    named = _find(header, ["pair_?type"])
    return named[0] if named else 7 if typed else None


def _without_mapq(text: grid.Grid, columns: Columns, name: int, score: int) -> Columns:
    """`bedtools bamtobed -bedpe` has a named pair of reads a row, scored by mapping quality."""
    rows = [row for row in text.sample if len(row) > max(name, score)]
    start, end = _anchors(text, columns)
    if columns.contacts is None or not (rows and len(start)):
        return columns
    stranded = any({*row} & {"+", "-"} for row in rows)
    if not stranded and anchor_resolution(text, columns):
        return columns
    named = all(grid.is_text(x[name]) or (stranded and grid.is_number(x[name])) for x in rows)
    short = np.median(end - start) <= (MAX_READ if stranded else MAX_SHORT_READ)
    qualities = all(MAPQ.fullmatch(row[score]) or not grid.is_number(row[score]) for row in rows)
    if not (named and short and qualities):
        return columns
    note = (
        f"each row is taken as one pair of reads, and column {score + 1} as its mapping quality; "
        "if that is a count, head it count"
    )
    return columns._replace(contacts=None, note=note)


def _anchors(text: grid.Grid, columns: Columns) -> np.ndarray:
    """The starts and the ends of the first rows' anchors."""
    rows = [row for row in text.sample if len(row) > max(columns.positions)]
    ends = [[row[at] for at in columns.positions] for row in rows]
    ends = [row for row in ends if len(row) == 4 and all(map(POSITION.fullmatch, row))]
    return np.array(ends, float).reshape(-1, 2).T


def anchor_resolution(text: grid.Grid, columns: Columns) -> int | None:
    """The size of the anchors, if they are bins."""
    start, end = _anchors(text, columns)
    if not len(start):
        return None
    size = int((end - start).max())
    # Reads of one length can fall on a grid, but have no counts.
    on_grid = (
        size >= (MAX_READ if columns.contacts is None else MIN_BIN_SIZE)
        and not (start % size).any()
    )
    return size if on_grid and np.mean(end - start == size) >= 0.5 else None


def read_list(
    text: grid.Grid, name: str, columns: Columns, size: int, reach: int | None
) -> InMemoryMap:
    """Bin pairs or BEDPE at `size` bp, keeping contacts up to `reach` bins apart (None: all)."""
    sizes = (re.fullmatch(r"#chromsize:\s*(\S+)\s+(\d+)", line) for line in text.comments)
    stated = {found[1]: found[2] for found in sizes if found}
    if any(len(length) > 13 for length in stated.values()):
        raise BadInput("a #chromsize is absurd; correct it")
    accumulator = Accumulator(size, {chrom: int(length) for chrom, length in stated.items()}, reach)
    numeric = columns.positions + ([] if columns.contacts is None else [columns.contacts])
    typed = [] if columns.pair_type is None else [columns.pair_type]
    unmapped = duplicates = 0
    for block in text.blocks():
        figures, texts = block.columns(numeric, columns.chroms + typed)
        at, chroms = figures[: len(columns.positions)], texts[:2]
        counts = np.ones(len(at[0])) if columns.contacts is None else _counts(block, figures[-1])
        block.check(_matching(chroms, ""), "a chromosome is missing; fill it in")
        lost = _matching(chroms, UNMAPPED) | _matching(texts[2:], UNMAPPED_TYPES)
        repeated = _matching(texts[2:], "DD") & ~lost
        unmapped, duplicates = unmapped + int(lost.sum()), duplicates + int(repeated.sum())
        kept = ~(lost | repeated)
        in_range = np.logical_and.reduce([(x >= 0) & (x < 2**40) for x in at])
        block.check(kept & ~in_range, "a position is missing, negative or absurd; correct it")
        if len(at) == 4:
            block.check(kept & ((at[1] < at[0]) | (at[3] < at[2])), "an end is before its start")
        if not kept.all():
            at, counts = [x[kept] for x in at], counts[kept]
            chroms = [x._replace(codes=x.codes[kept]) for x in chroms]
        # An anchor is placed at its middle, and reads are counted from 1.
        at = [(at[n] + at[n + 1] - 1) / 2 for n in (0, 2)] if at[2:] else [x - 1 for x in at]
        first, second = (accumulator.bin_ids(chroms[n], np.maximum(at[n], 0)) for n in (0, 1))
        accumulator.add(first, second, counts)
    found = accumulator.finish(name, "list" if anchor_resolution(text, columns) else "reads")
    notes = [
        columns.note,
        unmapped and f"{unmapped:,} pairs with an unmapped end were left out",
        duplicates and f"{duplicates:,} duplicates, of the pair type DD, were left out",
    ]
    found.notes += [f"{name}: {note}" for note in notes if note]
    return found


def _matching(columns: Sequence[grid.Categories], pattern: str) -> np.ndarray | np.bool_:
    """Which rows have a cell in one of `columns` that matches; one False if none has."""
    found: np.ndarray | np.bool_ = np.False_
    matches = re.compile(rf"\s*({pattern})\s*", re.I).fullmatch
    for names, codes in columns:
        if any(hits := list(map(matches, names))):
            found = found | np.array(hits, bool)[codes]
    return found


def _counts(block: grid.Block, counts: np.ndarray) -> np.ndarray:
    problem = "the count is negative or infinite; give contacts, not their logarithms"
    block.check((counts < 0) | np.isinf(counts), problem)
    return counts


class BedBins(NamedTuple):
    """The bins of a matrix, from a .bed file."""

    table: BinTable
    ids: np.ndarray | None  # the number that the matrix has for each, if the file says
    hicpro: bool  # whether it is named as HiC-Pro's are


def read_bins(source: Source, resolution: int | None) -> BedBins:
    """Read HiC-Pro's _abs.bed or the like. Uneven bins are pooled to `resolution`."""
    with grid.open_grid(source) as text:
        numbered = len(text.sample[0]) > 3 and grid.is_number(text.sample[0][3])
        blocks = list(text.blocks())
        chroms = [str(name).strip() for block in blocks for name in block.texts([0])[:, 0]]
        values = np.concatenate([block.numbers([1, 2, 3][: 2 + numbered]) for block in blocks])
        if np.isnan(values).any():
            raise BadInput("a bin lacks a number; give the matrix's own _abs.bed")
        table = any_bins(chroms, values[:, 0], values[:, 1], resolution)
    return BedBins(table, values[:, 2] if numbered else None, source.stem.endswith("_abs"))


def read_sparse(text: grid.Grid, name: str, bed: BedBins, reach: int | None) -> InMemoryMap:
    """Read HiC-Pro's or TADtool's matrix, of two bins and a count a row; `reach` as `read_list`."""
    bins, parts, extremes = bed.table, [], set[int]()
    # Bins without numbers count from 0 or from 1, which only the whole matrix can tell.
    ids = np.arange(len(bins.starts) + 1.0) if bed.ids is None else bed.ids
    ids = ids[order := np.argsort(ids)]
    apart = len(ids) if reach is None or bins.note else reach  # in rows, of which pooling has more
    problem = f"a bin is not among the .bed file's, {ids[0]:.0f} to {ids[-1]:.0f}"
    for block in text.blocks():
        (*ends, counts), _ = block.columns([0, 1, 2])
        rows, columns = (np.searchsorted(ids, x).clip(0, len(ids) - 1) for x in ends)
        wrong = (ids[rows] != ends[0]) | (ids[columns] != ends[1])
        block.check(wrong, f"{problem}; give the matrix's own _abs.bed")
        extremes |= {int(pick(x)) for x in ends for pick in (np.min, np.max)}
        pixels = Pixels(order[rows], order[columns], _counts(block, counts))
        parts.append(pixels.where((counts > 0) & (abs(pixels.rows - pixels.columns) <= apart)))
    base, notes = (0, []) if bed.ids is not None else _first_id(name, bed, extremes)
    accumulator = Accumulator(bins.resolution, bins.lengths, reach)
    places = accumulator.bin_ids(bins.chroms, bins.starts)
    rows, columns, counts = upper_triangle(concat_pixels(parts), "list")
    accumulator.add(places[rows - base], places[columns - base], counts)
    found = accumulator.finish(name, "reads")
    found.notes += notes + bins.notes(name)
    return found


def _first_id(name: str, bed: BedBins, used: set[int]) -> tuple[int, list[str]]:
    """Whether a matrix that has the ids `used` counts its bins from 0 or 1, and any note."""
    count = len(bed.table.starts)
    if {0, count} <= used:
        problem = f"its bins run from 0 to {count:,}, but the .bed file has only {count:,}"
        raise BadInput(f"{problem}; give the matrix's own bins")
    if {0, count} & used:
        return int(count in used), []
    base, tool = (1, "HiC-Pro") if bed.hicpro else (0, "TADtool")
    return base, [
        f"{name}: its bins are taken to count from {base}, as {tool}'s do. If they count from "
        f"{1 - base}, every position is one bin off: number them in the .bed file's column 4"
    ]


def read_dump(text: grid.Grid, name: str, chrom: str) -> InMemoryMap:
    """Juicer's three columns for one chromosome: two bin starts and a count."""
    parts = []
    for block in text.blocks():
        (*ends, counts), _ = block.columns([0, 1, 2])
        starts = np.stack(ends, 1)
        block.check(~((starts >= 0) & (starts < 2**40)).all(1), "a position is wrong; correct it")
        parts.append((starts.astype(int), _counts(block, counts)))
        if (size := int(np.gcd.reduce(parts[-1][0], None))) < MIN_BIN_SIZE and size:
            raise BadInput("a HiC-Pro matrix needs its bins; name its _abs.bed file after it")
    starts, counts = map(np.concatenate, zip(*parts, strict=True))
    accumulator = Accumulator(int(np.gcd.reduce(starts, None)) or MIN_BIN_SIZE, {})
    chroms = grid.Categories([chrom], np.zeros(len(starts), int))
    rows, columns = (accumulator.bin_ids(chroms, x) for x in starts.T)
    accumulator.add(rows, columns, counts)
    return accumulator.finish(name, "list")
