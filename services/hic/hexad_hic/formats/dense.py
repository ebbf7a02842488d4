"""A square matrix as text, bare or with names or coordinates on its rows and columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hexad import grid
from hexad.errors import BadInput
from hexad_hic.formats.accumulator import Accumulator, upper_triangle
from hexad_hic.formats.bin_tables import BinTable, any_bins, are_intervals, even_bins
from hexad_hic.matrix.bins import MIN_BIN_SIZE
from hexad_hic.matrix.maps import InMemoryMap, Pixels, concat_pixels

MAX_LABEL_COLUMNS = 4  # columns before the numbers
CHROM = r"(?P<chrom>[^\t|:]+?)"
COORDINATE_PATTERNS = (
    rf"(^|[\t|]){CHROM}[\t:_-](?P<start>\d+)[\t_-](?P<end>\d+)$",  # BED; chr1:0-40000
    rf"(^|\t){CHROM}[:_-](?P<start>\d+)$",  # HOMER's chr1-40000
    r"^X?(?P<start>\d+)(?:[\t-](?P<end>\d+))?$",  # R puts an X before a number
)
NO_RESOLUTION = (
    "it does not state the size of its bins; add --set resolution=40kb or the like, "
    "or resolution=1 for results in bins"
)


@dataclass(frozen=True)
class Row:
    """One parsed line of a dense matrix, held sparsely."""

    line: int
    width: int
    head: list[str]  # the cells that may be labels
    columns: np.ndarray  # of the other cells that hold contacts
    counts: np.ndarray
    blank: bool
    open_end: bool  # the last cell is empty


def read_dense(
    text: grid.Grid, name: str, chrom: str, resolution: int | None, table: BinTable | None
) -> InMemoryMap:
    """Read a full or triangular matrix.

    If it has no coordinates, `table` places its rows, or else `chrom` and `resolution` do.
    """
    header, rows = text.header, list[Row]()
    for number, line in text.lines():
        cells = line.split("\t")
        if not header and all(row.blank for row in rows) and _is_index_row(cells):
            header, rows = grid.cells(line), []
            continue
        values = grid.numbers(cells[MAX_LABEL_COLUMNS:], number)
        kept = np.flatnonzero(np.nan_to_num(values))
        head = [cell.strip() for cell in cells[:MAX_LABEL_COLUMNS]]
        ends = line.isspace(), not cells[-1].strip()
        rows.append(Row(number, len(cells), head, kept + MAX_LABEL_COLUMNS, values[kept], *ends))
    rows, labels, shifts = _shape(rows)
    # BED with a name.
    named = labels == MAX_LABEL_COLUMNS and _are_row_names([row.head[-1] for row in rows])
    names = ["\t".join(map(_as_integer_text, row.head[: labels - named])) for row in rows]
    titles = [_as_integer_text(cell) for cell in header if cell][-len(rows) :]
    coordinates = _parse_coordinates(names, resolution) or (
        _parse_coordinates(titles, resolution) if len(titles) == len(rows) else None
    )
    if labels and not coordinates and not _are_row_names(names):
        if labels > 2 and grid.is_text(rows[0].head[0]):
            raise BadInput(
                f"its {len(rows):,} rows leave {labels} columns before the square, which are not "
                "bins in order; check them for a wrong cell, and the file for missing rows"
            )
        raise _not_square(len(rows), rows[-1].width)
    parts = []
    for index, (row, shift) in enumerate(zip(rows, shifts, strict=True)):
        columns = np.concatenate([np.arange(labels, len(row.head)), row.columns]) - labels + shift
        counts = np.concatenate([grid.numbers(row.head[labels:], row.line), row.counts])
        if (counts < 0).any() or np.isinf(counts).any():
            problem = "a value is negative or infinite; give contacts, not their logarithms"
            raise BadInput(f"line {row.line}: {problem}")
        parts.append(Pixels(np.full(len(counts), index), columns, counts).where(counts > 0))
    bins = coordinates or table or uniform_bins(len(rows), 0, resolution)
    return to_map(name, concat_pixels(parts), bins, chrom, len(rows))


def uniform_bins(size: int, start: int, resolution: int | None) -> BinTable:
    """Return `size` bins of `resolution` bp from `start`, on an unnamed chromosome."""
    if resolution is None:
        raise BadInput(NO_RESOLUTION)
    if start % resolution:
        raise BadInput(f"its start, {start:,}, must be a multiple of its resolution")
    starts = start + np.arange(size) * resolution
    return BinTable([""] * size, starts, resolution, {"": start + size * resolution})


def to_map(name: str, pixels: Pixels, bins: BinTable, chrom: str, rows: int) -> InMemoryMap:
    """Turn the pixels of a matrix of so many `rows` into a map.

    `chrom` names bins that have no chromosome.
    """
    if len(bins.starts) != rows:
        problem = f"it has {rows:,} rows, and the .bed file {len(bins.starts):,} bins"
        raise BadInput(f"{problem}; give the matrix's own bins")
    accumulator = Accumulator(
        bins.resolution, {x or chrom: length for x, length in bins.lengths.items()}
    )
    bin_ids = accumulator.bin_ids([x or chrom for x in bins.chroms], bins.starts)
    if bins.note:  # once rows are pooled, a pixel's mirror image could not be told from another
        pixels = upper_triangle(pixels, "matrix")
    accumulator.add(bin_ids[pixels.rows], bin_ids[pixels.columns], pixels.counts)
    found = accumulator.finish(name, "matrix")
    found.notes += bins.notes(name)
    return found


def _as_integer_text(cell: str) -> str:
    """R writes 100000 as 1e+05, and pandas as 100000.0."""
    written = re.fullmatch(r"(X?)(\d+\.0+|\d(\.\d+)?[eE][+.]?\d\d?)", cell)
    return f"{float(re.sub('(?<=[eE])[.]', '+', written[2])):.0f}" if written else cell


def _is_index_row(cells: Sequence[str]) -> bool:
    """Whether a row numbers the columns, by their index or their start."""
    figures = [_as_integer_text(cell.strip()) for cell in cells[MAX_LABEL_COLUMNS:] if cell.strip()]
    if len(figures) < 3 or not all(map(str.isdecimal, figures)):
        return False
    steps = np.diff(np.array(figures, float))
    return bool(steps[0] > 0 and (steps == steps[0]).all())


def _shape(rows: list[Row]) -> tuple[list[Row], int, Sequence[int]]:
    """The matrix's rows, how many cells label each, and the column at which each starts."""
    full = [row for row in rows if not row.blank]
    if not full:
        raise BadInput("it holds a header and no rows")
    trailing_separator = all(row.open_end for row in full)  # a separator ends every line
    widths = np.array([row.width - trailing_separator for row in full])
    if len(full) > 2 and (steps := set(np.diff(widths))) in ({1}, {-1}):  # one triangle
        if (labels := int(widths.min()) - 1) <= 1:
            return full, labels, range(len(full)) if steps == {-1} else [0] * len(full)
        raise _not_square(len(full), widths.max())
    median_width = int(np.median(widths))
    if odd := [row for row, width in zip(full, widths, strict=True) if width != median_width]:
        count = odd[0].width - trailing_separator
        problem = f"it has {count:,} cells where the others have {median_width:,}"
        raise BadInput(f"line {odd[0].line}: {problem}; complete it, with 0 or NaN for no value")
    # Rows of empty cells are bins with no value if the square needs them.
    wide = [row for row in rows if row.width == median_width + trailing_separator]
    if len(full) < len(wide) == median_width + trailing_separator and len(full) != median_width:
        return wide, 0, [0] * len(wide)
    lost = trailing_separator and full[-1].width - len(full) == 1 and grid.is_text(full[-1].head[0])
    if not 0 <= (labels := median_width + lost - len(full)) <= MAX_LABEL_COLUMNS:
        raise _not_square(len(full), median_width)
    return full, labels, [0] * len(full)


def _parse_coordinates(labels: Sequence[str], resolution: int | None) -> BinTable | None:
    for pattern in COORDINATE_PATTERNS:
        found = [match.groupdict() for x in labels if (match := re.search(pattern, x[-200:]))]
        if len(found) == len(labels):
            starts = np.array([x["start"] for x in found], float)
            ends = np.array([x["end"] for x in found], float) if found[0].get("end") else None
            bins = even_bins(chroms := [x.get("chrom", "") for x in found], starts, ends)
            if bins and bins.resolution >= MIN_BIN_SIZE:
                return bins
            wide = ends is not None and np.median(ends - starts) >= MIN_BIN_SIZE
            if ends is not None and wide and are_intervals(chroms, starts, ends):
                return any_bins(chroms, starts, ends, resolution)
    return None


def _are_row_names(labels: Sequence[str]) -> bool:
    """Whether these are names or row numbers, and not the first contacts of a matrix cut short."""
    if any("\t" in label for label in labels):
        return False
    if all(map(str.isdecimal, labels)):
        return set(np.diff(np.array(labels, float))) == {1}
    return all(map(grid.is_text, labels))


def _not_square(rows: int, columns: int) -> BadInput:
    return BadInput(
        f"it has {rows:,} rows and {columns:,} columns, so it is not a whole square matrix (with "
        "or without BED columns), nor pairs, BEDPE or a HiC-Pro matrix"
    )
