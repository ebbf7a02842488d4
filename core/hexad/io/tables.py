"""The one table reader: CSV, TSV, xlsx and Parquet, as people really save them."""

import csv
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from hexad.errors import BadInput, TooLarge
from hexad.files import Source

SUFFIXES = ("csv", "tsv", "tab", "xlsx", "parquet")
SEPARATORS = ",\t;|"
FENCE = "```"  # around data that was copied from Markdown
TITLE_ROWS = 100  # how far down the header may be
FILLED_CELL = 64  # bytes
csv.field_size_limit(2**30)

Cells = tuple[int, Sequence[Any]]  # a row's number in the file, and its cells


class Row(NamedTuple):
    """A table's row, by its number in the file."""

    number: int
    cells: dict[str, Any]  # by column name in lower case; empty cells are None
    problem: str | None = None
    saved: Sequence[tuple[str, Any]] = ()  # the header's cells and this row's, as the file has them


def column_name(cell: object) -> str:
    """A header's cell as it is compared: in lower case, with _ for spaces."""
    return "_".join(str(cell).strip().strip('#"').lower().split())


def no_column(source: Source, keys: Iterable[str], columns: Sequence[str], hint: str) -> BadInput:
    """The error for a table that has none of `keys` among its `columns`."""
    shown = ", ".join(column[:30] for column in columns[:30])
    found = f"its columns are: {shown}{hint and '; '}{hint}" if columns else "it is empty"
    return BadInput(f"{source.name}: no column is named {' or '.join(keys)}; {found}")


def read_table(source: Source, keys: Collection[str], hint: str = "") -> Iterator[Row]:
    """The rows under the header, which is the first row that names one of `keys`."""
    read = {"xlsx": workbook_rows, "parquet": _parquet}.get(source.suffix, _delimited)
    rows = (row for row in read(source, keys) if any(_value(cell) is not None for cell in row[1]))
    top = []
    for _, cells in islice(rows, TITLE_ROWS):
        if _names_a_key(cells, keys):
            break
        top.append([str(cell)[:30] for cell in cells if _value(cell) is not None])
    else:
        raise no_column(source, keys, max(top, key=len, default=[]), hint)
    header = ["" if cell is None else str(cell) for cell in cells]
    names = [column_name(_value(cell) or "") for cell in cells]
    if twice := [key for key in keys if names.count(key) > 1]:
        raise BadInput(f"{source.name}: two columns are named {twice[0]}; rename one")
    lacking = 0
    for number, cells in rows:
        if len(cells) < len(names):  # short rows under a very wide header grow as they are filled
            _check_filled(source, lacking := lacking + len(names) - len(cells))
        values = [_value(cell) for cell in cells]
        spilled = any(value is not None for value in values[len(names) :])
        problem = "it has more cells than the header; quote any cell that holds the separator"
        values += [None] * len(names)
        saved = list(zip_longest(header, cells if spilled else cells[: len(header)], fillvalue=""))
        named = dict(zip(names, values, strict=False))
        yield Row(number, named, problem if spilled else None, saved)


def likely_header(source: Source) -> list[str]:
    """The names in a table's header, where none is known: the first row as full as most others."""
    if read := {"xlsx": workbook_rows, "parquet": _parquet}.get(source.suffix):
        readings = [[cells for _, cells in islice(read(source, ()), TITLE_ROWS)]]
    else:
        with source.text() as stream:
            top = list(islice(stream, TITLE_ROWS))
        readings = [[*csv.reader(top, delimiter=s, skipinitialspace=True)] for s in SEPARATORS]
    found: list[tuple[int, int, list[str]]] = []
    for reading in readings:
        rows = [[str(x).strip()[:200] for x in row if _value(x) is not None] for row in reading]
        for width, count in Counter(map(len, filter(None, rows))).most_common(1):
            header = next(row for row in rows if len(row) >= width)
            found.append((count * (width > 1), width, header))
    return max(found, key=lambda x: x[:2])[2] if found else []


def _check_filled(source: Source, cells: int) -> None:
    try:
        source.check_unpacked(FILLED_CELL * cells)
    except TooLarge:
        problem = "its header has far more cells than its rows; remove the unused columns"
        raise TooLarge(f"{source.name}: {problem}") from None


def _value(cell: Any) -> Any:
    return cell.strip() or None if isinstance(cell, str) else cell


def _names_a_key(cells: Iterable[Any], keys: Collection[str]) -> bool:
    return any(len(str(cell)) < 200 and column_name(cell) in keys for cell in cells)


def _delimited(source: Source, keys: Collection[str]) -> Iterator[Cells]:
    with source.text() as stream:
        top: list[str] = []
        fenced = False
        separator = "\t" if source.suffix in ("tsv", "tab") else ","
        for line in islice(stream, TITLE_ROWS):
            top.append(line)
            if fitting := [
                s for s in (separator, *SEPARATORS) if _names_a_key(line.split(s), keys)
            ]:
                separator = max(fitting, key=line.count)
                fenced = any(above.startswith(FENCE) for above in top[:-1])
                top[:-1] = ["\n"] * (len(top) - 1)  # a stray quote in a title must not open a cell
                break
        reader = csv.reader(
            chain(top, stream), delimiter=separator, skipinitialspace=True, strict=True
        )
        number = 1
        try:
            for cells in reader:
                if not (fenced and cells == [FENCE]):
                    yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise BadInput(f"line {number}: a quote is not closed properly ({error})") from None


def workbook_rows(source: Source, keys: Collection[str]) -> Iterator[Cells]:
    """The numbered rows of the one sheet that names any of `keys`, or else of the first."""
    from hexad.io.xlsx_parquet import workbook

    sheets = workbook(source)
    fitting = [n for n, s in sheets.items() if _names_a_key(chain(*s[:TITLE_ROWS]), keys)]
    if len(fitting) > 1:
        problem = f"the sheets {' and '.join(fitting)} all hold records"
        raise BadInput(f"{source.name}: {problem}; save each alone")
    for number, cells in enumerate(sheets[(fitting or [*sheets])[0]], 1):
        # A workbook stores 7 as 7.0.
        yield number, [int(c) if isinstance(c, float) and c.is_integer() else c for c in cells]


def _parquet(source: Source, keys: Collection[str]) -> Iterator[Cells]:
    from hexad.io.xlsx_parquet import parquet

    return enumerate(parquet(source))
