"""A copy of a data set without its flagged rows, in the form that came in."""

import codecs
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import groupby

import orjson

from hexad.errors import needs
from hexad.files import Source
from hexad.task import Record, Result, Saved
from hexad_text_defense.audit.schemas import Finding
from hexad_text_defense.rows import Row

DELIMITED = ("csv", "tsv", "tab")


@dataclass(eq=False)
class File:
    """An input's unzipped bytes: a pipe or an upload may be gone when results are written."""

    content: bytes
    first: int = 0  # the number of its first record
    lines: list[bytes] = field(default_factory=list)

    def span(self, number: int, count: int) -> bytes:
        """So many lines, from the one with this `number`, with their ends."""
        self.lines = self.lines or self.content.splitlines(keepends=True)
        return b"".join(self.lines[number - 1 : number - 1 + count])


@dataclass(frozen=True, slots=True)
class SavedInFile(Saved):
    """A record as its file has it, and that file."""

    file: File | None = None


def with_file(source: Source, records: Iterator[Record]) -> Iterator[Record]:
    """The `records` of `source`, each with what `cleaned_copy` needs."""
    with source.binary() as raw:
        file = File(raw.read())
    for record in records:
        if saved := record.saved:
            file.first = file.first or saved.number
            record = replace(
                record, saved=SavedInFile(saved.suffix, saved.cells, saved.number, file)
            )
        yield record


def cleaned_copy(results: Sequence[Result[Row, Finding]]) -> dict[str, bytes]:
    """One file, by its name, with every column, and with the rows that could not be judged too.

    Inputs of unlike form are joined as JSON Lines. It is CSV only if the input was: there, no text
    can turn into a formula that was not one.
    """
    kept = (_saved(x) for x in results if not (x.output and x.output.flagged))
    rows = [row for row in kept if row]
    files = {row.file: row for row in rows}
    if len({_form(row) for row in files.values()}) == 1 and None not in files:
        suffix = rows[0].suffix
        write = {"xlsx": _workbook, "parquet": _parquet}.get(suffix, _lines)
        return {f"cleaned.{suffix}": write(rows)}
    lines = (orjson.dumps(dict(row.cells), default=str) + b"\n" for row in rows)
    return {"cleaned.jsonl": b"".join(lines)}


def _saved(result: Result[Row, Finding]) -> SavedInFile | None:
    """A request's `inputs` come from no file."""
    if isinstance(result.saved, SavedInFile):
        return result.saved
    return SavedInFile("jsonl", [("id", result.id), *result.input]) if result.input else None


def _form(row: SavedInFile) -> object:
    if row.suffix in DELIMITED:  # the header's line shows the separator too
        return row.suffix, _top(row).decode("utf-8-sig").strip().rpartition("\n")[2]
    return row.suffix, row.suffix == "jsonl" or tuple(name for name, _ in row.cells)


def _top(row: SavedInFile) -> bytes:
    """What stands above a table's records: any byte-order mark and title, and the header."""
    assert row.file
    return row.file.span(1, row.file.first - 1) if row.suffix in DELIMITED else b""


def _lines(rows: Sequence[SavedInFile]) -> bytes:
    """The rows' own bytes, so that the separator, the quoting and the line ends stay."""
    parts = [_top(rows[0])]
    for row in rows:
        assert row.file
        breaks = sum(cell.count("\n") for _, cell in row.cells) if row.suffix in DELIMITED else 0
        line = row.file.span(row.number, 1 + breaks)
        if row.file is not rows[0].file:
            line = line.removeprefix(codecs.BOM_UTF8)
        if not line.endswith((b"\n", b"\r")) and row is not rows[-1]:  # a file's last line
            line += b"\n"
        parts.append(line)
    return b"".join(parts)


def _workbook(rows: Sequence[SavedInFile]) -> bytes:
    """The cells' values on one sheet. Text stays text, even if it looks like a formula."""
    with needs("tables"):
        from xlsxwriter import Workbook
    out = io.BytesIO()
    settings = {
        "in_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with Workbook(out, settings) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same rows, the same bytes
        sheet = book.add_worksheet()
        header = [name for name, _ in rows[0].cells]
        for number, cells in enumerate([header, *([x for _, x in row.cells] for row in rows)]):
            for column, cell in enumerate(cells):
                # `write` would run text in braces, such as {=A1}, as an array formula.
                write = sheet.write_string if cell and isinstance(cell, str) else sheet.write
                write(number, column, cell)
    return out.getvalue()


def _parquet(rows: Sequence[SavedInFile]) -> bytes:
    """With the input's schema."""
    with needs("tables"):
        import pyarrow
        import pyarrow.parquet
    tables = []
    for file, own in groupby(rows, lambda row: row.file):
        assert file
        table = pyarrow.parquet.read_table(pyarrow.BufferReader(file.content))
        tables.append(table.take([row.number - 1 for row in own]))
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.concat_tables(tables, promote_options="permissive"), out)
    return out.getvalue()
