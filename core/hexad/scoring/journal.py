"""The batches that a run has scored, in SQLite, so that it can go on after any interruption."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
from pydantic import TypeAdapter

from hexad.errors import HexadError, Unavailable
from hexad.files import Source
from hexad.io import wire
from hexad.models.loaded import Batch
from hexad.models.migrations import Migrations, migrate
from hexad.task import Output

if TYPE_CHECKING:
    import sqlite3

FORMAT = 1
SCHEMA = "CREATE TABLE IF NOT EXISTS parts (key BLOB, part INTEGER, data BLOB, UNIQUE (key, part))"
PART = 2**28  # bytes; SQLite holds less than a gigabyte in a cell
SAVE_SECONDS = 0.5  # the most work that is lost, beside the batch under way


@contextmanager
def database(
    path: Path,
    schema: str,
    version: int,
    migrations: "Migrations[sqlite3.Connection] | None" = None,
) -> Iterator["sqlite3.Connection"]:
    """One transaction on a database of this `version`, which is made or migrated if need be.

    The rollback journal is kept, since WAL fails on network disks.
    """
    import sqlite3

    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with closing(sqlite3.connect(path, timeout=30)) as connection, connection:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if not found:
                connection.executescript(f"{schema}; PRAGMA user_version = {version}")
            elif found != version:
                connection.execute("BEGIN IMMEDIATE")  # whole or not at all, and by one process
                (found,) = connection.execute("PRAGMA user_version").fetchone()
                migrate(connection, found, version, migrations or {}, path.name)
                connection.execute(f"PRAGMA user_version = {version}")
                connection.commit()
            yield connection
    except (sqlite3.DatabaseError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Unavailable(f"{path.name} in HEXAD_HOME cannot be used: {cause}") from None


class Journal:
    """Entries by key. A run that is over in a moment writes nothing."""

    def __init__(self, path: Path) -> None:
        self.path, self._on_disk = path, path.exists()
        self._unsaved: dict[bytes, bytes] = {}
        self._saved_at = time.monotonic()

    def get(self, key: bytes) -> bytes | None:
        """The entry under `key`, if there is one."""
        if key in self._unsaved or not self._on_disk:
            return self._unsaved.get(key)
        with database(self.path, SCHEMA, FORMAT) as db:
            rows = db.execute("SELECT data FROM parts WHERE key = ? ORDER BY part", [key])
            return b"".join(data for (data,) in rows) or None

    def entries(self) -> Iterator[bytes]:
        """The saved entries, in the order in which they were first added."""
        with database(self.path, SCHEMA, FORMAT) as db:
            keys = db.execute("SELECT key FROM parts WHERE part = 0 ORDER BY rowid").fetchall()
        return filter(None, (self.get(key) for (key,) in keys))

    def is_in_order(self) -> bool:
        """False if an entry has moved, as 0.1.0 moved one that it replaced. That left a gap."""
        with database(self.path, SCHEMA, FORMAT) as db:
            count, last = db.execute("SELECT count(*), max(rowid) FROM parts").fetchone()
        return count == (last or 0)

    def put(self, key: bytes, entry: bytes) -> None:
        """Add an entry. It is on disk within a moment, or after `save`."""
        self._unsaved[key] = entry
        if time.monotonic() > self._saved_at + SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        """Write the entries that are still in memory."""
        with database(self.path, SCHEMA, FORMAT) as db:
            for key, entry in self._unsaved.items():
                starts = range(0, len(entry), PART)
                rows = ((key, at, memoryview(entry)[at : at + PART]) for at in starts)
                # An entry that is replaced keeps its row, and so its place in the order.
                db.execute("DELETE FROM parts WHERE key = ? AND part >= ?", [key, len(entry)])
                upsert = "ON CONFLICT (key, part) DO UPDATE SET data = excluded.data"
                db.executemany(f"INSERT INTO parts VALUES (?, ?, ?) {upsert}", rows)
        self._unsaved, self._saved_at, self._on_disk = {}, time.monotonic(), True


def key_of(batch: Batch) -> bytes:
    """A batch's key: the digest of its records.

    An entry is found by what went in, so it can never answer for other records.
    """

    def plain(value: Any) -> Any:
        return [ascii(value.label), value.stamp()] if isinstance(value, Source) else vars(value)

    # A file's name need not be UTF-8.
    records = [(ascii(result.id), ascii(result.place), result.input) for result in batch]
    return hashlib.sha256(orjson.dumps(records, plain, orjson.OPT_PASSTHROUGH_DATACLASS)).digest()


@cache
def _unlisted(kind: Any) -> dict[str, TypeAdapter[Any]]:
    """The fields that only writers see, such as what a picture shows."""
    fields = kind.model_fields.items()
    return {name: TypeAdapter(x.annotation) for name, x in fields if x.exclude and name != "files"}


def entry_of(batch: Batch) -> bytes:
    """A scored batch as bytes: each record's output and files, or its error."""
    records: list[Any] = []
    files: list[bytes] = []
    for result in batch:
        if output := result.output:
            fields = output.model_dump()
            for name, adapter in _unlisted(output.__class__).items():
                fields[name] = adapter.dump_python(getattr(output, name), mode="json")
            records.append({"output": fields, "files": list(output.files)})
            files += output.files.values()
        else:
            assert result.error
            records.append({"error": result.error.to_json()})
    return wire.pack([orjson.dumps(records), *files])


def _is_passing(record: dict[str, Any]) -> bool:
    """A fault that is not the record's own, such as a time-out, is worth another try."""
    return "error" in record and HexadError.from_json(record["error"]).status not in (400, 413)


def record_count(entry: bytes) -> int:
    """How many records an entry holds."""
    return len(orjson.loads(wire.unpack(entry)[0]))


def is_final(entry: bytes | None) -> bool:
    """Whether an entry exists, and has no error that another try might clear."""
    return bool(entry and not any(map(_is_passing, orjson.loads(wire.unpack(entry)[0]))))


def restore(batch: Batch, entry: bytes, kind: type[Output], *, retry: bool) -> None:
    """Fill a batch from its entry. With `retry`, records whose error may pass are left open."""
    records, *contents = wire.unpack(entry)
    files = iter(contents)
    for result, record in zip(batch, orjson.loads(records), strict=True):
        if "output" in record:
            named = {name: next(files) for name in record["files"]}
            result.output = kind.model_validate(record["output"] | {"files": named})
        elif not (retry and _is_passing(record)):
            result.error = HexadError.from_json(record["error"])
