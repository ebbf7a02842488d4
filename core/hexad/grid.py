"""The table reader's way in for long tables of numbers, whose header is optional."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from statistics import median_low

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.tables import FENCE, SEPARATORS, TITLE_ROWS, workbook_rows

BLOCK = 2**16  # lines that are parsed at once
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "."}
DECIMAL_COMMA = re.compile(r"\d,(\d{1,2}|\d{4,})(?![\d,])|(?<![\d,])0,\d")
THOUSANDS_COMMA = re.compile(r"\d,\d{3}[,.]\d")

Line = tuple[int, str]  # its number in the file, and its cells with tabs between them


def cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.split("\t")]


def is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?(\d[\d,.]*|\.\d+)([eE][-+]?\d+)?", cell) is not None


def is_text(cell: str) -> bool:
    return not is_number(cell) and cell.lower() not in MISSING


def numbers(row: Sequence[str], line: int) -> np.ndarray:
    """With NaN for the cells that are empty or say so."""
    try:
        return np.array(row, float)
    except ValueError:
        return np.array([_number(cell.strip(), line) for cell in row])


def _number(cell: str, line: int) -> float:
    try:
        return np.nan if cell.lower() in MISSING else float(cell)
    except ValueError:
        mend = "write it with a decimal point and no commas" if "," in cell else "correct it"
        raise BadInput(f"line {line}: {cell[:30]!r} is not a plain number; {mend}") from None


@dataclass(frozen=True)
class Block:
    lines: Sequence[Line]

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        try:
            return self._parse(columns, float)
        except ValueError:
            return np.array([numbers(row, line) for line, row in self._pick(columns)])

    def texts(self, columns: Sequence[int]) -> np.ndarray:
        try:
            return self._parse(columns, object)
        except ValueError:
            return np.array([row for _, row in self._pick(columns)], object)

    def check(self, faulty: np.ndarray, problem: str) -> None:
        if faulty.any():
            raise BadInput(f"line {self.lines[int(faulty.argmax())][0]}: {problem}")

    def _parse(self, columns: Sequence[int], kind: type) -> np.ndarray:
        lines = [line for _, line in self.lines]
        return np.loadtxt(lines, kind, None, "\t", usecols=columns, ndmin=2)

    def _pick(self, columns: Sequence[int]) -> Iterator[tuple[int, list[str]]]:
        for number, line in self.lines:
            if len(row := cells(line)) <= max(columns):
                problem = f"it ends after {len(row)} of {max(columns) + 1} columns"
                raise BadInput(f"line {number}: {problem}; complete it or remove it")
            yield number, [row[column] for column in columns]


@dataclass(frozen=True)
class Grid:
    comments: list[str]  # the lines at the top that start with #
    header: list[str]  # the last row of words above the numbers, if any
    sample: list[list[str]]  # the first rows that hold something
    lines: Iterator[Line]  # all the rows, those of empty cells too

    def blocks(self) -> Iterator[Block]:
        filled = (line for line in self.lines if not line[1].isspace())
        while lines := list(islice(filled, BLOCK)):
            yield Block(lines)


@contextmanager
def open_grid(source: Source) -> Iterator[Grid]:
    """Any error that is raised inside the block gets the file's name."""
    rows = list(workbook_rows(source, ())) if source.suffix == "xlsx" else None
    with source.text() as stream:
        yield _grid(stream if rows is None else ("\t".join(map(str, row)) for _, row in rows))


def _grid(stream: Iterable[str]) -> Grid:
    comments: list[str] = []
    top: list[Line] = []
    lines = (line for line in enumerate(stream, 1) if line[1].strip(" \r\n"))
    for line in lines:
        if _is_comment(line[1]):
            comments.append(line[1].strip())
        else:
            top.append(line)
        if len(top) == 2 * TITLE_ROWS:
            break
    separator, comma = _style([line[:4000] for _, line in top])
    tabbed = [(number, _tabbed(line, separator, comma)) for number, line in top]
    widths = [line.count("\t") + 1 for _, line in tabbed if not line.isspace()]
    if not widths:
        raise BadInput("it is empty")
    width, start, header = median_low(widths), 0, list[str]()
    for index, (_, text) in enumerate(tabbed):
        row = cells(text)
        words, figures = sum(map(is_text, row)), sum(map(is_number, row))
        apart = separator not in top[index][1] and len(row) != width
        # Under a full header, a name beside empty cells is a row of missing values.
        if words > (len(header) >= width - 1) and (figures < 2 or apart):
            start, header = index + 1, row if words > 1 else []
        elif words or figures:
            break
    sample = [cells(line) for _, line in tabbed[start:] if not line.isspace()]
    if not sample:
        raise BadInput("it holds no rows of numbers")
    rest = ((n, _tabbed(line, separator, comma)) for n, line in lines if not _is_comment(line))
    return Grid(comments, header, sample, chain(tabbed[start:], rest))


def _is_comment(line: str) -> bool:
    return line.startswith(("#", '"#', FENCE)) and not line.startswith("#N/A")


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
