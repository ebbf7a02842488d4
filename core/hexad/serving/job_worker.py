"""The process that runs a model's jobs, one after another.

Being a process, it yields the cores to interactive calls even in the middle of a chromosome, stops
the moment it is cancelled, and takes no service down if it runs out of memory.
"""

import os
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import orjson

from hexad.files import Source
from hexad.io import wire
from hexad.models.loaded import Batch, Model, as_hexad_error
from hexad.models.store import Bundle
from hexad.records import listed_records
from hexad.scoring import local
from hexad.scoring.journal import Journal
from hexad.scoring.run import Run, share_of_files
from hexad.serving import logs
from hexad.serving.lifeline import stop_with_parent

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


def _receive(given: IO[bytes], folder: Path) -> wire.Order:
    order = wire.Order(**orjson.loads(given.readline()))
    for name, size in zip(["journal", *range(len(order.sizes) - 1)], order.sizes, strict=True):
        with (folder / str(name)).open("wb") as copy:
            while copy.tell() < size:
                if not copy.write(given.read(min(2**20, size - copy.tell()))):
                    sys.exit(1)  # the gateway has gone
    return order


def _work(model: Model, order: wire.Order, folder: Path, send: Send) -> dict[str, Any]:
    task, due = type(model.task), 0.0
    options = task.options.parse(order.options)

    def moved(run: Run) -> None:
        nonlocal due
        if time.monotonic() > due:
            due = time.monotonic() + PROGRESS_SECONDS
            share = round(min(0.99, run.done / (run.total or 1)), 4)
            send(wire.PROGRESS, orjson.dumps({"progress": share, "records": run.records}))

    run = Run(model, options, _Relayed(folder / "journal", send), moved)
    if order.labels:
        sources = [Source.uploaded(x, folder / str(n)) for n, x in enumerate(order.labels)]
        results = run.results(task.read(sources, options), share_of_files(sources))
    else:
        inputs = orjson.loads((folder / "0").read_bytes())

        def share(batch: Batch) -> float:
            return (run.records + len(batch)) / len(inputs)

        results = run.results(listed_records(inputs), share)
    with (folder / "result").open("w+b") as out:
        failures = local.write(model, results, order.format, out)
        out.seek(0)
        while piece := out.read(2**20):
            send(wire.OUTPUT, piece)
    return {"records": run.records, "failed": failures.count, "errors": failures.messages}


def main(bundle: str) -> None:
    stop_with_parent(signal.SIGKILL)
    os.nice(NICENESS)
    frames = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the frames
    logs.start("job")

    def send(kind: bytes, content: bytes) -> None:
        frames.writelines([wire.frame_head(kind, len(content)), content])
        frames.flush()

    try:
        model = Model(Bundle.open(Path(bundle)))
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            with TemporaryDirectory() as name:
                counts = _work(model, _receive(sys.stdin.buffer, Path(name)), Path(name), send)
            send(wire.END, orjson.dumps(counts))
    except Exception as error:
        send(wire.ERROR, orjson.dumps({"error": as_hexad_error(error).to_json()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
