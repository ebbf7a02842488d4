"""Read a file's records: JSON Lines and tables here, the field's own formats in the task."""

from collections.abc import Iterator
from typing import Any

import orjson

from hexad import tables
from hexad.errors import BadInput
from hexad.files import Source
from hexad.schema import Schema
from hexad.task import Reader, Record, Task

JSON_SUFFIXES = ("jsonl", "ndjson", "json")
LONGEST_LINE = 2**30


def read_records(source: Source, task: type[Task[Any, Any, Any]]) -> Iterator[Record]:
    empty = True
    for record in _reader(source, task)(source):
        empty = False
        yield record
    if empty:
        raise BadInput(f"{source.name}: there are no records in it")


def _reader(source: Source, task: type[Task[Any, Any, Any]]) -> Reader:
    if source.suffix in task.readers:
        return task.readers[source.suffix]
    if source.suffix in tables.SUFFIXES:
        return lambda source: table_records(source, task.input)
    if source.suffix in JSON_SUFFIXES or not task.readers or source.starts_with(b"{"):
        return json_records
    return next(iter(task.readers.values()))


def as_record(value: object, place: str) -> Record:
    if not isinstance(value, dict):
        return Record(None, place, error=BadInput('a record must be an object, {"field": ...}'))
    name = value.get("id")
    if name is not None and type(name) not in (str, int):
        name = str(name)
    return Record(name, place, value)


def json_records(source: Source) -> Iterator[Record]:
    with source.text() as stream:
        for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), ""), 1):
            if line.isspace():
                continue
            if number == 1 and line.lstrip().startswith("["):
                raise BadInput("this is a JSON array; write JSON Lines, one object on each line")
            place = f"{source.name}, line {number}"
            try:
                yield as_record(orjson.loads(line), place)
            except orjson.JSONDecodeError as error:
                problem = f"not JSON ({error.msg}); each line must hold one whole object"
                yield Record(None, place, error=BadInput(problem))


def table_records(source: Source, schema: type[Schema]) -> Iterator[Record]:
    fields = schema.model_fields
    required = [name for name, field in fields.items() if field.is_required()]
    for row in tables.read_table(source, required or list(fields)):
        # A spreadsheet hands over the text 42 as a number.
        cells = {
            name: str(cell) if name in fields and fields[name].annotation is str else cell
            for name, cell in row.cells.items()
            if cell is not None
        }
        record = as_record(cells, f"{source.name}, row {row.number}")
        record.error = BadInput(row.problem) if row.problem else None
        yield record
