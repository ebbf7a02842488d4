"""Write results: the formats that every task has, beside its own."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from typing import IO, Any

import orjson

from hexad.errors import BadInput, needs, unknown
from hexad.io import media_types, views
from hexad.progress import printable
from hexad.records import HeaderOnly
from hexad.schema import plain_type
from hexad.task import Result, Task, Writer

Results = Iterable[Result[Any, Any]]
AnyTask = type[Task[Any, Any, Any]]
SHOWN = 10


@dataclass
class Failures:
    """How many records failed, and why the first few did: not every format has a place for it."""

    count: int = 0
    messages: list[str] = field(default_factory=list)

    def watch(self, results: Results) -> Iterator[Result[Any, Any]]:
        """Pass `results` on, counting those that failed."""
        for result in results:
            if result.error:
                self.count += 1
                if self.count <= SHOWN:
                    self.messages.append(str(result.error)[:400])
            yield result


def or_none(results: Results) -> Iterator[Result[Any, Any]]:
    """The results, or none if the input had only a header."""
    with suppress(HeaderOnly):
        yield from results


def may_be_empty(writer: Writer) -> Writer:
    """The same format, written with no results if the input had only a header."""
    return replace(writer, write=lambda results, out: writer.write(or_none(results), out))


def writers(task: AnyTask, model: str, version: str) -> dict[str, Writer]:
    """Every format that a task can write, by suffix."""
    common = {
        "json": Writer("application/json", partial(_json, model, version)),
        "jsonl": Writer("application/jsonl", _jsonl),
        "csv": Writer("text/csv; charset=utf-8", partial(_delimited, task, ",")),
        "tsv": Writer("text/tab-separated-values; charset=utf-8", partial(_delimited, task, "\t")),
        "parquet": Writer("application/vnd.apache.parquet", partial(_parquet, task)),
        "txt": Writer(media_types.TEXT, partial(_readable, task)),
        "zip": Writer(media_types.ZIP, write_zip),
        "html": Writer(media_types.HTML, partial(views.write_html, task, model, version)),
        "view": Writer(views.MEDIA_TYPE, partial(views.write_json, task, model, version)),
    }
    return {**{name: may_be_empty(writer) for name, writer in common.items()}, **task.writers}


def find_writer(task: AnyTask, model: str, version: str, name: str) -> Writer:
    """The writer of one format. Raises `BadInput` for an unknown one."""
    known = writers(task, model, version)
    if name.lower() not in known:
        raise BadInput(unknown("format", name, known))
    return known[name.lower()]


def answer(model: str, version: str, results: Results) -> bytes:
    """The JSON body of a prediction."""
    return orjson.dumps(
        {"model": model, "version": version, "results": [r.to_json() for r in results]}
    )


def _json(model: str, version: str, results: Results, out: IO[bytes]) -> None:
    """As `answer`, without holding all the results."""
    out.write(answer(model, version, ()).removesuffix(b"]}"))
    for index, result in enumerate(results):
        out.write(b"," * bool(index))
        out.write(orjson.dumps(result.to_json()))
    out.write(b"]}")


def _jsonl(results: Results, out: IO[bytes]) -> None:
    for result in results:
        out.write(orjson.dumps(result.to_json(), option=orjson.OPT_APPEND_NEWLINE))


def write_zip(results: Results, out: IO[bytes], **common: bytes) -> None:
    """results.jsonl and each record's files: the first record's on top, the others' in 2/, 3/...

    The `common` files are about the records as a whole.
    """
    import zipfile

    lines = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for number, result in enumerate(results, 1):
            _jsonl([result], lines)
            for name, content in (result.output.files if result.output else {}).items():
                archive.writestr(
                    zipfile.ZipInfo(f"{number}/{name}" if number > 1 else name), content
                )
        for name, content in (common | {"results.jsonl": lines.getvalue()}).items():
            archive.writestr(zipfile.ZipInfo(name), content)


def _columns(task: AnyTask) -> dict[str, str | None]:
    """A table's columns with their types; None for those that hold JSON."""
    schema = task.output.model_json_schema()
    fields = dict(schema["properties"])
    if task.rows:
        item = schema["$defs"][fields.pop(task.rows)["items"]["$ref"].split("/")[-1]]
        fields = ({} if task.rows_alone else fields) | item["properties"]
    return {
        "id": "string",
        **{name: plain_type(f) for name, f in fields.items()},
        "error": "string",
    }


def table_rows(
    results: Iterable[dict[str, Any]], rows: str | None, rows_alone: bool
) -> Iterator[dict[str, Any]]:
    """A record with nothing to list still gets a row, so that none goes missing."""
    for result in results:
        record = result | {"error": result.get("error", {}).get("message")}
        items: Any = record.pop(rows or "", None)
        if rows_alone:
            record = {name: record[name] for name in ("id", "error")}
        yield from (record | item | _by_class(item) for item in items or [{}])


def _by_class(item: dict[str, Any]) -> dict[str, float]:
    """A number for each class, beside `scores`, which a table holds as JSON."""
    return {f"score_{label}": score for label, score in (item.get("scores") or {}).items()}


def _table(
    task: AnyTask, results: Results
) -> tuple[dict[str, str | None], Iterator[dict[str, Any]]]:
    """The columns and the rows. Only the first row that has scores tells a model's classes."""
    columns, rows, first = _columns(task), _rows(task, results), []
    for row in rows if task.rows and "scores" in columns else ():
        first.append(row)
        if row.get("scores"):
            columns |= {name: "number" for name in row if name not in columns}
            break
    return columns, chain(first, rows)


def _rows(task: AnyTask, results: Results) -> Iterator[dict[str, Any]]:
    named = (result.to_json() | {"id": str(result.id)} for result in results)
    for row in table_rows(named, task.rows, task.rows_alone):
        yield {name: _flat(value) for name, value in row.items()}


def _flat(value: Any) -> Any:
    return orjson.dumps(value).decode() if isinstance(value, list | dict) else value


def _delimited(task: AnyTask, separator: str, results: Results, out: IO[bytes]) -> None:
    text = io.TextIOWrapper(out, encoding="utf-8", newline="")
    try:
        columns, rows = _table(task, results)
        table = csv.DictWriter(text, list(columns), delimiter=separator)
        table.writeheader()
        table.writerows({k: inert(v) for k, v in row.items()} for row in rows)
    finally:
        text.detach()


def inert(cell: Any) -> Any:
    """Keep a spreadsheet from running text as a formula. A lone sign is a strand, and harmless."""
    return f"'{cell}" if isinstance(cell, str) and len(cell) > 1 and cell[0] in "=+-@\t\r" else cell


def _parquet(task: AnyTask, results: Results, out: IO[bytes]) -> None:
    with needs("tables"):
        import pyarrow
        import pyarrow.parquet
    types = {"number": "double", "integer": "int64", "boolean": "bool"}
    columns, rows = _table(task, results)
    schema = pyarrow.schema(
        [(name, types.get(kind or "", "string")) for name, kind in columns.items()]
    )
    with pyarrow.parquet.ParquetWriter(out, schema) as table:
        while group := list(islice(rows, 65536)):
            table.write_table(pyarrow.Table.from_pylist(group, schema))


def aligned(rows: Iterable[Iterable[object]]) -> list[str]:
    """Rows as lines of text, in columns."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _readable(task: AnyTask, results: Results, out: IO[bytes]) -> None:
    for result in results:
        record = result.to_json()
        title = printable(str(record.pop("id")))
        if result.error:
            lines = [f"{title}: failed"]
        elif task.rows:
            items = record.pop(task.rows)
            lines = [f"{title}: {len(items):,} {task.rows}", *aligned(record.items())]
            lines += aligned([*items[:1], *(map(_flat, item.values()) for item in items)])
        else:
            lines = [title, *aligned((name, _flat(value)) for name, value in record.items())]
        out.write("\n".join([*lines, ""]).encode())
