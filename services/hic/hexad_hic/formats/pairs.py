"""Contacts listed one to a line: pairs, allValidPairs, BEDPE and HiC-Pro's matrices."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hexad import grid
from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.tables import column_name
from hexad_hic.formats.accumulator import Accumulator, BinTable, bin_table
from hexad_hic.matrix.bins import MIN_BIN_SIZE
from hexad_hic.matrix.maps import InMemoryMap

UNMAPPED = ("!", ".", "*")
POSITION = re.compile(r"\d{1,12}(\.\d*)?([eE]\+?\d\d?)?")  # R writes 1e+05
MAX_COLUMNS = 30  # columns; a table with more is a matrix
PAIRS = ("chr(om)?_?1", "pos_?1", "chr(om)?_?2", "pos_?2")
BEDPE = ("chr(om)?_?1", "start_?1|x1", "end_?1|x2", "chr(om)?_?2", "start_?2|y1", "end_?2|y2")
COUNT = ("counts?|contacts|observed|pets?", "score|value")


class Columns(NamedTuple):
    """The indices of a contact list's chromosome, position and count columns."""

    chroms: list[int]
    positions: list[int]  # of both reads, or the start and end of both anchors
    contacts: int | None = None  # if there is no such column, a row is one contact


def columns_of(text: grid.Grid, suffix: str) -> Columns | None:
    """Where a list of reads or anchors has its fields, by its header or else by its content."""
    stated = [re.sub("^#+(columns:)?", "", line).split() for line in text.comments]
    for header in ([column_name(x) for x in row] for row in [text.header, *stated[::-1]]):
        count = next((found[0] for x in COUNT if (found := _find(header, [x]))), None)
        if at := _find(header, PAIRS):
            return Columns(at[::2], at[1::2], count)
        if at := _find(header, BEDPE):
            count = _count_column(text.sample) if count is None else count
            return Columns(at[::3], [*at[1:3], *at[4:]], count)
    rows = [row for row in text.sample if 5 <= len(row) <= MAX_COLUMNS]
    if 2 * len(rows) <= len(text.sample):
        return None
    if any(row[3] in ("+", "-") for row in rows):
        return Columns([1, 4], [2, 5])
    if suffix == "pairs" or any({*row[5:7]} & {"+", "-"} and row[2].isdigit() for row in rows):
        return Columns([1, 3], [2, 4])
    squarish = 0 <= len(rows[0]) - len(rows) + 1 <= 5 and not grid.is_text(rows[0][3])
    if suffix in ("bedpe", "bg2") or (
        2 * sum(map(_has_anchors, rows)) > len(rows) and not squarish
    ):
        return Columns([0, 3], [1, 2, 4, 5], _count_column(rows))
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


def anchor_resolution(text: grid.Grid, columns: Columns) -> int | None:
    """The size of the anchors, if they are bins."""
    rows = [row for row in text.sample if len(row) > max(columns.positions)]
    ends = [[row[at] for at in columns.positions] for row in rows]
    ends = [row for row in ends if len(row) == 4 and all(map(POSITION.fullmatch, row))]
    if not ends:
        return None
    start, end = np.array(ends, float).reshape(-1, 2).T
    size = int((end - start).max())
    on_grid = size >= MIN_BIN_SIZE and not (start % size).any()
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
    binned, unmapped = anchor_resolution(text, columns) is not None, 0
    for block in text.blocks():
        chroms, at = block.texts(columns.chroms), block.numbers(columns.positions)
        counts = np.ones(len(at)) if columns.contacts is None else _counts(block, columns.contacts)
        block.check((chroms == "").any(1), "a chromosome is missing; fill it in")
        mapped = ~np.logical_or.reduce([(chroms == mark).any(1) for mark in UNMAPPED])
        in_range = ((at >= 0) & (at < 2**40)).all(1)
        block.check(mapped & ~in_range, "a position is missing, negative or absurd; correct it")
        at[~in_range] = 0
        if at.shape[1] == 4:
            block.check(mapped & (at[:, 1::2] < at[:, ::2]).any(1), "an end is before its start")
            at = np.maximum((at[:, ::2] + at[:, 1::2] - 1) // 2, 0)
        else:
            at = np.maximum(at - 1, 0)  # reads are placed from 1
        first, second = (
            accumulator.bin_ids(chroms[mapped, side], at[mapped, side]) for side in (0, 1)
        )
        accumulator.add(first, second, counts[mapped])
        unmapped += int((~mapped).sum())
    found = accumulator.finish(name, "list" if binned else "reads")
    if unmapped:
        found.notes.append(f"{name}: {unmapped:,} pairs with an unmapped end were left out")
    return found


def _counts(block: grid.Block, column: int) -> np.ndarray:
    counts = block.numbers([column])[:, 0]
    problem = "the count is negative or infinite; give contacts, not their logarithms"
    block.check((counts < 0) | np.isinf(counts), problem)
    return counts


def read_bins(source: Source) -> tuple[BinTable, np.ndarray]:
    """HiC-Pro's _abs.bed: the bins, and the number that the matrix has for each."""
    with grid.open_grid(source) as text:
        wanted = [1, 2, 3] if len(text.sample[0]) > 3 and text.sample[0][3] else [1, 2]
        blocks = list(text.blocks())
        chroms = [str(name).strip() for block in blocks for name in block.texts([0])[:, 0]]
        values = np.concatenate([block.numbers(wanted) for block in blocks])
        if np.isnan(values).any() or not (bins := bin_table(chroms, values[:, 0], values[:, 1])):
            raise BadInput("these are not even bins in order; give the matrix's own _abs.bed")
    return bins, values[:, 2] if len(wanted) == 3 else np.arange(1.0, len(values) + 1)


def read_hicpro(
    text: grid.Grid, name: str, bins: BinTable, ids: np.ndarray, reach: int | None
) -> InMemoryMap:
    """Read a HiC-Pro matrix of two bin `ids` and a count a row; see `read_list` for `reach`."""
    accumulator, order = Accumulator(bins.resolution, bins.lengths, reach), np.argsort(ids)
    places, ids = accumulator.bin_ids(bins.chroms, bins.starts)[order], ids[order]
    for block in text.blocks():
        ends = block.numbers([0, 1])
        found = np.searchsorted(ids, ends).clip(0, len(ids) - 1)
        problem = f"a bin is not among the .bed file's, {ids[0]:.0f} to {ids[-1]:.0f}"
        block.check(
            ~np.equal(ids[found], ends).all(1), f"{problem}; give the matrix's own _abs.bed"
        )
        accumulator.add(places[found[:, 0]], places[found[:, 1]], _counts(block, 2))
    return accumulator.finish(name, "list")


def read_dump(text: grid.Grid, name: str, chrom: str) -> InMemoryMap:
    """Juicer's three columns for one chromosome: two bin starts and a count."""
    parts = []
    for block in text.blocks():
        starts = block.numbers([0, 1])
        block.check(~((starts >= 0) & (starts < 2**40)).all(1), "a position is wrong; correct it")
        parts.append((starts.astype(int), _counts(block, 2)))
        if (size := int(np.gcd.reduce(parts[-1][0], None))) < MIN_BIN_SIZE and size:
            raise BadInput("a HiC-Pro matrix needs its bins; name its _abs.bed file after it")
    starts, counts = map(np.concatenate, zip(*parts, strict=True))
    accumulator = Accumulator(int(np.gcd.reduce(starts, None)) or MIN_BIN_SIZE, {})
    rows, columns = (accumulator.bin_ids([chrom] * len(x), x) for x in starts.T)
    accumulator.add(rows, columns, counts)
    return accumulator.finish(name, "list")
