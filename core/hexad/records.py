"""Read a file's records: JSON Lines and tables here, the field's own formats in the task."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Any, ClassVar, Protocol

import orjson

from hexad.errors import BadInput, HexadError
from hexad.files import Source
from hexad.io import tables
from hexad.schema import Schema

JSON_SUFFIXES = ("jsonl", "ndjson", "json")
LONGEST_LINE = 2**30
LOOK_AHEAD = 100  # records; a column that none of them has is missing, not empty


@dataclass(slots=True)
class Record:
    """What a reader found: an input's fields, not yet checked, or why there are none."""

    id: str | int | None
    place: str  # such as "genes.csv, row 7", for messages
    fields: Mapping[str, Any] = field(default_factory=dict)
    error: HexadError | None = None
    saved: "Saved | None" = None


@dataclass(frozen=True, slots=True)
class Saved:
    """A record as its file has it, for a writer that copies it."""

    suffix: str
    cells: Sequence[tuple[str, Any]]
    number: int = 0  # of its first line in a text file, or of its row in a sheet or Parquet file


class HeaderOnly(BadInput):
    """What a task's `read` raises where its files are whole, but have no records and need none.

    The core's formats are then written empty. A task's own writer may catch it, and copy `header`
    as its `options` say.
    """

    header: Any = None
    options: Any = None


Reader = Callable[[Source], Iterator[Record]]


class Readable(Protocol):
    """What reading needs of a task's class."""

    input: Any  # its schema
    readers: ClassVar[Any]  # by suffix


def read_records(source: Source, task: type[Readable]) -> Iterator[Record]:
    """A file's records, by the task's reader for its suffix or else as JSON Lines or a table.

    Raises `BadInput` if there are none.
    """
    empty = True
    for record in _reader(source, task)(source):
        empty = False
        yield record
    if empty:
        raise BadInput(f"{source.name}: there are no records in it")


def suffixes(task: type[Readable]) -> list[str]:
    """The file suffixes that a task reads, its own first."""
    return list(dict.fromkeys([*task.readers, *JSON_SUFFIXES, *tables.SUFFIXES]))


def _reader(source: Source, task: type[Readable]) -> Reader:
    if source.suffix in task.readers:
        return task.readers[source.suffix]
    if source.suffix in tables.SUFFIXES:
        return lambda source: table_records(source, task.input)
    if source.suffix in JSON_SUFFIXES or not task.readers or source.starts_with(b"{"):
        return json_records
    return next(iter(task.readers.values()))


def as_record(value: object, place: str) -> Record:
    """The record for a JSON value. `place` says where it stood, for messages."""
    if not isinstance(value, dict):
        return Record(None, place, error=BadInput('a record must be an object, {"field": ...}'))
    name = value.get("id")
    if name is not None and type(name) not in (str, int):
        name = str(name)
    return Record(name, place, value)


def listed_records(inputs: Iterable[object]) -> Iterator[Record]:
    """A record for each item of a request's `inputs`."""
    return (as_record(value, f"inputs[{index}]") for index, value in enumerate(inputs))


def json_records(source: Source) -> Iterator[Record]:
    """A record for each line of JSON Lines. A line that is no JSON object gives an error."""
    return (record for _, record in _numbered_json_records(source))


def _numbered_json_records(source: Source) -> Iterator[tuple[int, Record]]:
    with source.text() as stream:
        for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE), ""), 1):
            if line.isspace() or line.startswith(tables.FENCE):
                continue
            if number == 1 and line.lstrip().startswith("["):
                raise BadInput("this is a JSON array; write JSON Lines, one object on each line")
            place = f"{source.name}, line {number}"
            try:
                yield number, as_record(orjson.loads(line), place)
            except orjson.JSONDecodeError as error:
                problem = f"not JSON ({error.msg}); each line must hold one whole object"
                yield number, Record(None, place, error=BadInput(problem))


def table_records(source: Source, schema: type[Schema]) -> Iterator[Record]:
    """A record for each row of a table whose columns are named after the `schema`'s fields."""
    fields = schema.model_fields
    required = [name for name, x in fields.items() if x.is_required()]
    for row in tables.read_table(source, required or list(fields)):
        yield _row_record(source, row, row.cells, schema)


def _row_record(
    source: Source, row: tables.Row, cells: Mapping[str, Any], schema: type[Schema]
) -> Record:
    fields = schema.model_fields
    # A spreadsheet hands over the text 42 as a number.
    given = {
        name: str(cell) if name in fields and fields[name].annotation is str else cell
        for name, cell in cells.items()
        if cell is not None
    }
    record = as_record(given, f"{source.name}, row {row.number}")
    record.error = BadInput(row.problem) if row.problem else None
    return record


def column_names(source: Source) -> list[str]:
    """The names that a user may choose among, of a table's columns or of JSON Lines' fields."""
    if source.suffix in tables.SUFFIXES:
        return tables.likely_header(source)
    first = islice(json_records(source), LOOK_AHEAD)
    return list(dict.fromkeys(name for record in first for name in record.fields))


def column_records(
    source: Source, schema: type[Schema], columns: Mapping[str, Sequence[str]]
) -> Iterator[Record]:
    """Records whose fields are in columns that the user names, with the options FIELD_column.

    The file must have one of the `columns` of each field. Each record keeps what was `saved`.
    """
    wanted = {key: [*map(tables.column_name, names)] for key, names in columns.items()}
    hint = "name yours with " + " and ".join(f"--set {key}_column=NAME" for key in wanted)

    def picked(cells: Mapping[str, Any]) -> dict[str, Any]:
        others = {name: cell for name, cell in cells.items() if name not in wanted}
        return others | {key: cells[x[0]] for key, x in wanted.items() if x[0] in cells}

    def from_table() -> Iterator[Record]:
        for row in tables.read_table(source, [*chain(*wanted.values())], hint):
            record = _row_record(source, row, picked(row.cells), schema)
            yield replace(record, saved=Saved(source.suffix, row.saved, row.number))

    def from_json() -> Iterator[Record]:
        for number, record in _numbered_json_records(source):
            cells = {tables.column_name(name): cell for name, cell in record.fields.items()}
            saved = None if record.error else Saved("jsonl", list(record.fields.items()), number)
            yield replace(record, fields=picked(cells), saved=saved)

    records = from_table() if source.suffix in tables.SUFFIXES else from_json()
    if not (first := list(islice(records, LOOK_AHEAD))):
        raise BadInput(f"{source.name}: there are no records in it")
    found = list(dict.fromkeys(name for x in first if x.saved for name, _ in x.saved.cells))
    for names in wanted.values():
        if found and not set(names) & set(map(tables.column_name, found)):
            raise tables.no_column(source, names[:1], found, hint)
    yield from chain(first, records)
