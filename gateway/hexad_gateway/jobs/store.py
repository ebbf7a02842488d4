"""Jobs under HEXAD_HOME/jobs: a row each in SQLite, and a folder of inputs, journal and results."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from hexad.errors import Conflict, NotFound, Overloaded
from hexad.schema import Schema
from hexad.scoring.journal import database
from hexad.settings import Settings

if TYPE_CHECKING:
    from sqlite3 import Connection

FORMAT = 1
SCHEMA = """
CREATE TABLE IF NOT EXISTS jobs (
    id TEXT PRIMARY KEY, owner TEXT NOT NULL, idempotency_key TEXT, status TEXT NOT NULL,
    created REAL NOT NULL, ended REAL, job TEXT NOT NULL, UNIQUE (owner, idempotency_key)
);
CREATE INDEX IF NOT EXISTS by_end ON jobs (ended, created)"""
Status = Literal["queued", "running", "done", "failed", "cancelled"]
DAY = 86400


class JobSummary(Schema):
    """A job as its owner sees it. Times are seconds since 1970."""

    id: str
    status: Status = "queued"
    model: str
    version: str
    format: str
    files: list[str] = []  # the names of its uploads
    preview: str = ""  # of a job of JSON records, how the first one starts
    options: dict[str, Any]
    references: dict[str, str] = {}  # by option: the NAME@VERSION that it keeps to
    rows: str | None = None  # these two as on its model's card, which it may outlive
    rows_alone: bool | None = None
    progress: float = 0  # from 0 to 1, estimated by how much of the input has been read
    text: str = ""  # what an interactive job of a model that streams has written so far
    records: int = 0
    failed: int = 0
    errors: list[str] = []  # of the first failed records
    error: dict[str, str] | None = None  # why the job failed, or why it waits
    created: float
    ended: float | None = None


class Job(JobSummary):
    """All that is stored of a job. The fields with defaults are absent from those of 0.1.0."""

    owner: str
    idempotency_key: str | None
    fingerprint: str  # of all that was sent
    service: str
    task: str | None = None
    shipped: bool = True  # whether its model came with Hexad, so that an upgrade may replace it
    quick: bool = False  # small, and somebody is waiting: it is first tried on the loaded model
    keeps_inputs: bool = False  # though it was cancelled
    labels: list[str]
    writes: dict[str, str]  # each format's media type

    def summary(self) -> dict[str, Any]:
        """The fields of `JobSummary`."""
        return self.model_dump(include=set(JobSummary.model_fields)) | {"files": self.labels}


class JobStore:
    """The jobs of all keys. Every method waits for the disk, so call it in a thread."""

    def __init__(self, config: Settings) -> None:
        self.root, self._config = config.home / "jobs", config
        self._path = self.root / "jobs.sqlite"

    def folder(self, job_id: str) -> Path:
        """Where a job's inputs, journal and results are."""
        return self.root / job_id

    @contextmanager
    def _changing(self) -> Iterator["Connection"]:
        with database(self._path, SCHEMA, FORMAT) as db:
            db.execute("BEGIN IMMEDIATE")  # or another writer could come between a read and ours
            yield db

    def _rows(self, query: str, *values: object) -> list[Any]:
        if not self._path.exists():  # a server that is given no jobs writes nothing
            return []
        with database(self._path, SCHEMA, FORMAT) as db:
            return db.execute(query, values).fetchall()

    def _jobs(self, condition: str, *values: object) -> list[Job]:
        rows = self._rows(f"SELECT job FROM jobs WHERE {condition}", *values)
        return [Job.model_validate_json(text) for (text,) in rows]

    def add(self, job: Job) -> Job:
        """Store a job and return it, or return the earlier one with its idempotency key."""
        with self._changing() as db:
            query = "SELECT job FROM jobs WHERE owner = ? AND idempotency_key = ?"
            if row := db.execute(query, [job.owner, job.idempotency_key]).fetchone():
                if (earlier := Job.model_validate_json(row[0])).fingerprint != job.fingerprint:
                    raise Conflict("this Idempotency-Key was used for another request; change it")
                return earlier
            query = "SELECT count(*) FROM jobs WHERE owner = ? AND ended IS NULL"
            if db.execute(query, [job.owner]).fetchone()[0] >= (most := self._config.max_jobs):
                raise Overloaded(f"you have {most} jobs under way; wait for some, or cancel them")
            cells = job.id, job.owner, job.idempotency_key, job.status, job.created, job.ended
            db.execute(
                "INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?)", [*cells, job.model_dump_json()]
            )
        return job

    def get(self, job_id: str, owner: str) -> Job:
        """One of an owner's jobs. Raises `NotFound` for another's."""
        if found := self._jobs("id = ? AND owner = ?", job_id, owner):
            return found[0]
        days = f"{self._config.job_days:g} days"
        raise NotFound(f"you have no such job; one is kept for {days} after it ends")

    def page(self, owner: str, limit: int, after: str | None = None) -> list[Job]:
        """So many of an owner's jobs, newest first, from the one that follows the job `after`."""
        start = (self.get(after, owner).created, after) if after else (inf, "")
        condition = "owner = ? AND (created, id) < (?, ?) ORDER BY created DESC, id DESC LIMIT ?"
        return self._jobs(condition, owner, *start, limit)

    def unfinished(self) -> list[Job]:
        """Those that are queued or running, oldest first."""
        return self._jobs("ended IS NULL ORDER BY created")

    def counts(self) -> dict[str, int]:
        """How many there are of each status."""
        found = self._rows("SELECT status, count(*) FROM jobs GROUP BY status")
        return dict.fromkeys(get_args(Status), 0) | dict(found)

    def update(self, job_id: str, **changes: Any) -> bool:
        """Change a job's fields. It returns False if the job has ended, which is final."""
        with self._changing() as db:
            query = "SELECT job FROM jobs WHERE id = ? AND ended IS NULL"
            if not (row := db.execute(query, [job_id]).fetchone()):
                return False
            job = Job.model_validate_json(row[0]).model_copy(update=changes)
            job.ended = None if job.status in ("queued", "running") else time.time()
            cells = job.status, job.ended, job.model_dump_json(), job_id
            db.execute("UPDATE jobs SET status = ?, ended = ?, job = ? WHERE id = ?", cells)
        return True

    def remove(self, job_id: str) -> None:
        """Delete a job and its files."""
        with self._changing() as db:
            db.execute("DELETE FROM jobs WHERE id = ?", [job_id])
        shutil.rmtree(self.folder(job_id), ignore_errors=True)

    def sweep(self) -> None:
        """Remove jobs past their time, and the files of any cancelled or never accepted."""
        for job in self._jobs("ended < ?", time.time() - self._config.job_days * DAY):
            self.remove(job.id)
        query = "SELECT id FROM jobs WHERE status != 'cancelled' OR json_extract(job, ?)"
        kept = {name for (name,) in self._rows(query, "$.keeps_inputs")}
        for folder in self.root.glob("*/"):
            if folder.name not in kept and folder.stat().st_mtime < time.time() - DAY:
                shutil.rmtree(folder, ignore_errors=True)
