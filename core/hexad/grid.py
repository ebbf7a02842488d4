"""The table reader's way in for long tables of numbers, whose header is optional."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, compress
from statistics import median_low
from typing import IO, NamedTuple

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.tables import FENCE, SEPARATORS, TITLE_ROWS, workbook_rows

BLOCK = 2**20  # characters that are parsed at once
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "."}
SHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
DECIMAL_COMMA = re.compile(r"\d,(\d{1,2}|\d{4,})(?![\d,])|(?<![\d,])0,\d")
THOUSANDS_COMMA = re.compile(r"\d,\d{3}[,.]\d")

Line = tuple[int, str]  # its number in the file, and its cells with tabs between them


class Categories(NamedTuple):
    """A column of text: its distinct `names`, and for each row the index of its own."""

    names: list[str]
    codes: np.ndarray


def cells(line: str) -> list[str]:
    """The cells of a `Line`'s text."""
    return [cell.strip() for cell in line.split("\t")]


def is_number(cell: str) -> bool:
    """Whether a cell is written as a number, with any decimal mark."""
    return re.fullmatch(r"[-+]?(\d[\d,.]*|\.\d+)([eE][-+]?\d+)?", cell) is not None


def is_text(cell: str) -> bool:
    """Whether a cell is neither a number nor a missing value."""
    return not is_number(cell) and cell.lower() not in MISSING


def numbers(row: Sequence[str], line: int) -> np.ndarray:
    """A row's cells as floats, with NaN for missing values. `line` is for the error."""
    try:
        return np.array(row, float)
    except ValueError:
        return np.array([_number(cell.strip(), line) for cell in row])


def _number(cell: str, line: int) -> float:
    try:
        return np.nan if cell.lower() in MISSING else float(cell)
    except ValueError:
        hint = "write it with a decimal point and no commas" if "," in cell else "correct it"
        raise BadInput(f"line {line}: {cell[:30]!r} is not a plain number; {hint}") from None


class Block:
    """Some consecutive rows of a grid, parsed on demand."""

    def __init__(self, places: Sequence[int], rows: Sequence[str] | bytes) -> None:
        """`rows` are lines, or one piece of UTF-8 in which every line has its cells and its end."""
        self.places, self._rows = places, rows  # `places` are the lines' numbers in the file

    @cached_property
    def lines(self) -> Sequence[str]:
        """Each row's cells, with tabs between them."""
        return self._rows.decode().split("\n")[:-1] if isinstance(self._rows, bytes) else self._rows

    def filled(self) -> "Block":
        """The rows that are not empty."""
        if isinstance(self._rows, bytes) or not any(map(str.isspace, self.lines)):
            return self
        kept = [not line.isspace() for line in self.lines]
        return Block([*compress(self.places, kept)], [*compress(self.lines, kept)])

    def columns(
        self, numeric: Sequence[int], categorical: Sequence[int] = ()
    ) -> tuple[list[np.ndarray], list[Categories]]:
        """Columns of floats, and of a few distinct texts, in one pass. It needs pyarrow.

        For millions of narrow rows, this is several times as fast as `numbers` and `texts`.
        """
        if isinstance(self._rows, bytes):
            with suppress(ValueError, KeyError):  # the slow way names any line at fault
                return _arrow_columns(self._rows, numeric, categorical)
        texts = list(self.texts(categorical).astype(str).T) if categorical else []
        found = (np.unique(column, return_inverse=True) for column in texts)
        return list(self.numbers(numeric).T), [Categories(x.tolist(), y) for x, y in found]

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """[row, column] of floats for the `columns`, from 0, with NaN for missing values."""
        try:
            return self._parse(columns, float)
        except ValueError:
            return np.array([numbers(row, line) for line, row in self._pick(columns)])

    def texts(self, columns: Sequence[int]) -> np.ndarray:
        """[row, column] of strings for the `columns`, from 0."""
        try:
            return self._parse(columns, object)
        except ValueError:
            return np.array([row for _, row in self._pick(columns)], object)

    def check(self, faulty: np.ndarray | np.bool_, problem: str) -> None:
        """Raise `BadInput` with `problem` and the line of the first row that is `faulty`."""
        if faulty.any():
            raise BadInput(f"line {self.places[int(faulty.argmax())]}: {problem}")

    def _parse(self, columns: Sequence[int], kind: type) -> np.ndarray:
        return np.loadtxt(self.lines, kind, None, "\t", usecols=columns, ndmin=2)

    def _pick(self, columns: Sequence[int]) -> Iterator[tuple[int, list[str]]]:
        for number, line in zip(self.places, self.lines, strict=True):
            if len(row := cells(line)) <= max(columns):
                problem = f"it ends after {len(row)} of {max(columns) + 1} columns"
                raise BadInput(f"line {number}: {problem}; complete it or remove it")
            yield number, [row[column] for column in columns]


def _arrow_columns(
    rows: bytes, numeric: Sequence[int], categorical: Sequence[int]
) -> tuple[list[np.ndarray], list[Categories]]:
    import pyarrow as pa
    from pyarrow import csv

    types = {f"f{n}": pa.float64() for n in numeric}
    types |= {f"f{n}": pa.dictionary(pa.int32(), pa.string()) for n in categorical}
    (batch,) = csv.read_csv(
        pa.BufferReader(rows),
        csv.ReadOptions(use_threads=False, block_size=len(rows), autogenerate_column_names=True),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=types, null_values=[], include_columns=list(types)),
    ).to_batches()
    found = dict(zip(types, batch.columns, strict=True))
    figures, texts = ([found[f"f{n}"] for n in x] for x in (numeric, categorical))
    # Through DLPack, since `to_numpy` imports pandas.
    return [np.from_dlpack(x) for x in figures], [
        Categories(x.dictionary.to_pylist(), np.from_dlpack(x.indices)) for x in texts
    ]


@dataclass(frozen=True)
class Grid:
    """An open table of numbers. Read its rows once, by `lines` or by `blocks`."""

    comments: list[str]  # the lines at the top that start with #
    header: list[str]  # the last row of words above the numbers, if any
    sample: list[list[str]]  # the first rows that hold something
    _blocks: Iterator[Block]

    def lines(self) -> Iterator[Line]:
        """All the rows, those of empty cells too."""
        for block in self._blocks:
            yield from zip(block.places, block.lines, strict=True)

    def blocks(self) -> Iterator[Block]:
        """The rows that are not empty, about a megabyte at a time."""
        return (block for block in map(Block.filled, self._blocks) if block.places)


@contextmanager
def open_grid(source: Source) -> Iterator[Grid]:
    """Open a delimited or xlsx file. An error that is raised in the block gets the file's name."""
    sheet = None
    if source.suffix == "xlsx":
        rows = ("\t".join(map(str, row)) for _, row in workbook_rows(source, ()))
        sheet = io.StringIO("\n".join(rows))
    with source.text() as stream:
        yield _grid(sheet or stream)


def _grid(stream: IO[str]) -> Grid:
    comments, top, number = list[str](), list[Line](), 0
    while len(top) < 2 * TITLE_ROWS and (line := stream.readline()):
        number += 1
        if _is_row(line):
            top.append((number, line))
        elif line.strip():
            comments.append(line.strip())
    separator, comma = _style([line[:4000] for _, line in top])
    first = [_tabbed(line, separator, comma) for _, line in top]
    widths = [line.count("\t") + 1 for line in first if not line.isspace()]
    if not widths:
        raise BadInput("it is empty")
    width, start, header = median_low(widths), 0, list[str]()
    for index, row in enumerate(map(cells, first)):
        words, figures = sum(map(is_text, row)), sum(map(is_number, row))
        apart = separator not in top[index][1] and len(row) != width
        # Under a full header, a name beside empty cells is a row of missing values.
        if words > (len(header) >= width - 1) and (figures < 2 or apart):
            units = len(row) == len(header) and len(set(row)) < len(set(header))
            start, header = index + 1, header if units else row if words > 1 else []
        elif words or figures:
            break
    sample = [cells(line) for line in first[start:] if not line.isspace()]
    if not sample:
        raise BadInput("it holds no rows of numbers")

    def blocks(done: int) -> Iterator[Block]:
        yield Block([place for place, _ in top[start:]], first[start:])
        while text := stream.read(BLOCK) + stream.readline():
            if count := _plain_lines(rows := text.encode(), width):
                yield Block(range(done + 1, done + 1 + count), rows)
            else:
                lines = io.StringIO(text).readlines()
                kept, count = list(map(_is_row, lines)), len(lines)
                tabbed = [_tabbed(line, separator, comma) for line in compress(lines, kept)]
                yield Block([*compress(range(done + 1, done + 1 + count), kept)], tabbed)
            done += count

    return Grid(comments, header, sample, blocks(number))


def _plain_lines(rows: bytes, width: int) -> int:
    """How many lines there are if none needs anything done to it, as in most long files; or 0."""
    if width < 2 or not rows.endswith(b"\n") or any(mark in rows for mark in b'#",`'):
        return 0
    codes = np.frombuffer(rows, np.uint8)
    ends = np.flatnonzero(codes == ord("\n"))
    filled = codes[0] > ord(" ") and (codes[ends[:-1] + 1] > ord(" ")).all()
    tabbed = np.count_nonzero(codes == ord("\t")) == len(ends) * (width - 1)
    return len(ends) if filled and tabbed else 0


def _is_row(line: str) -> bool:
    comment = line.startswith(("#", '"#', FENCE)) and not SHEET_ERROR.match(line)
    return not comment and bool(line.strip(" \r\n"))


def _style(lines: Sequence[str]) -> tuple[str, str]:
    """The separator, and what stands for a comma inside a number."""

    def figures(separator: str) -> int:
        rows = (cells(_tabbed(line, separator, ",")) for line in lines[-9:])
        return sum(map(is_number, chain(*rows)))

    common = [x for x in SEPARATORS if 2 * sum(line.count(x) >= 2 for line in lines) > len(lines)]
    # A comma may also be a decimal mark, and a bar part of a name.
    separator = next((x for x in "\t;" if x in common), None) or max([*common, " "], key=figures)
    text = "\n".join(_tabbed(line, separator, ",") for line in lines)
    comma = "." if DECIMAL_COMMA.search(text) else "" if THOUSANDS_COMMA.search(text) else ","
    return separator, comma


def _tabbed(line: str, separator: str, comma: str) -> str:
    if separator == " " or separator not in line:  # some files are spaced on some lines only
        line = "\t".join(line.replace('"', "").split()) or " "
    elif '"' in line:
        line = "\t".join(next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
    elif separator != "\t":
        line = line.replace(separator, "\t")
    return line if comma == "," else line.replace(",", comma)
