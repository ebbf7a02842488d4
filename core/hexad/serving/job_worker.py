"""The process that runs a model's jobs, one after another.

Being a process, it yields the cores to interactive calls even in the middle of a chromosome, stops
the moment it is cancelled, and takes no service down if it runs out of memory.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from threading import Thread
from typing import IO, Any

import orjson

from hexad import references
from hexad.cancellation import Computation, checkpoint, external_wait
from hexad.files import Upload, numbered
from hexad.io import wire
from hexad.io.writers import AnyTask, Failures, find_writer
from hexad.models import registry
from hexad.models.loaded import Batch, Model, as_hexad_error
from hexad.models.store import Store
from hexad.records import Record, listed_records
from hexad.schema import Options
from hexad.scoring import replay
from hexad.scoring.journal import Journal
from hexad.scoring.run import Run, share_of_files
from hexad.serving import logs
from hexad.serving.bodies import LazyList
from hexad.serving.health import EXIT_STATUS, watchdog
from hexad.serving.lifeline import stop_with_parent
from hexad.settings import settings
from hexad.task import Result

NICENESS = 10  # a tenth of a busy core, so that a job is not starved in its turn
PROGRESS_SECONDS = 0.25
Send = Callable[[bytes, bytes], None]


class _Relayed(Journal):
    """It reads the gateway's entries so far, and sends it the new ones."""

    def __init__(self, path: Path, send: Send) -> None:
        super().__init__(path)
        self._send = send

    def put(self, key: bytes, entry: bytes) -> None:
        self._send(wire.ENTRY, key + entry)


@cache
def _model(reference: str) -> Model:
    return Model(Store().open(reference))


def receive(given: IO[bytes], folder: Path) -> wire.JobRequest:
    """Read the next job, and save its journal and its inputs in `folder`."""
    job = wire.JobRequest(**orjson.loads(given.readline()))
    for name, size in zip(["journal", *range(len(job.sizes) - 1)], job.sizes, strict=True):
        with (folder / str(name)).open("wb") as copy:
            while copy.tell() < size:
                if not copy.write(given.read(min(2**20, size - copy.tell()))):
                    sys.exit(1)  # the gateway has gone
    return job


def read(
    task: AnyTask, options: Options, job: wire.JobRequest, folder: Path
) -> tuple[Iterator[Record], Callable[[Batch], float]]:
    """A job's records, and what tells the share of them that has been read with each batch."""
    if job.labels:
        upload = Upload() if job.records is None else None  # a finished one has met the limits
        sources = numbered(folder, job.labels, upload)
        return task.read(sources, options), share_of_files(sources)
    inputs, count = LazyList((folder / "0").read_bytes()), 0

    def share(batch: Batch) -> float:
        nonlocal count
        return (count := count + len(batch)) / len(inputs)

    return listed_records(inputs), share


def _work(reference: str, job: wire.JobRequest, folder: Path, send: Send) -> dict[str, Any]:
    name, _, version = reference.partition("@")
    task = registry.load_task(job.task or Store().open(name).manifest.task)
    options, journal = task.options.parse(job.options), _Relayed(folder / "journal", send)
    count, due = job.records or 0, 0.0

    def moved(run: Run) -> None:
        nonlocal count, due
        checkpoint()
        count = run.records
        if time.monotonic() > due:
            due = time.monotonic() + PROGRESS_SECONDS
            share = round(min(0.99, run.done / (run.total or 1)), 4)
            send(wire.PROGRESS, orjson.dumps({"progress": share, "records": run.records}))

    records, share = read(task, options, job, Path(job.folder or folder))
    results: Iterator[Result[Any, Any]]
    if job.records is not None and replay.can_replay(journal, job.records):
        results = replay.replayed(task, options, records, journal)
    else:
        results = Run(_model(reference), options, journal, moved).results(records, share)
    failures = Failures()
    with (folder / "result").open("w+b") as out:
        find_writer(task, name, version, job.format).write(failures.watch(results), out)
        out.seek(0)
        while piece := out.read(2**20):
            send(wire.OUTPUT, piece)
    for genome in references.InUse(options).values.values():
        references.keep_for_job(genome)
    return {"records": count, "failed": failures.count, "errors": failures.messages}


def _show_life() -> None:
    """Touch the folder that the service watches, until a computation hangs."""
    period = settings().hung_seconds
    while not watchdog.failure:
        with suppress(OSError):
            os.utime(gettempdir())
        time.sleep(1)
        watchdog.check(period)
    os._exit(EXIT_STATUS)


def main(reference: str) -> None:
    """Run each job on standard input with the model NAME@VERSION, which is loaded if needed."""
    stop_with_parent(signal.SIGKILL)
    os.nice(NICENESS)
    frames = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the frames
    logs.start("job")
    Thread(target=_show_life, daemon=True).start()

    def send(kind: bytes, content: bytes) -> None:
        with external_wait():
            frames.writelines([wire.frame_head(kind, len(content)), content])
            frames.flush()

    try:
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            with TemporaryDirectory() as name:
                work = _work, reference, receive(sys.stdin.buffer, Path(name)), Path(name), send
                counts = watchdog.run(Computation(), reference, *work)
            send(wire.END, orjson.dumps(counts))
    except Exception as error:
        problem = as_hexad_error(error)
        if watchdog.failure:
            os._exit(EXIT_STATUS)  # as a crash, so that a record which causes it is given up on
        send(wire.ERROR, orjson.dumps({"error": problem.to_json()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
