"""A small job that somebody is waiting for, run by the service's loaded model as a call is.

It answers in the frames of a worker, but needs no new process and no second copy of the model.
"""

import asyncio
from collections.abc import AsyncGenerator
from concurrent.futures import Executor
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from hexad.files import Upload, numbered
from hexad.io import wire
from hexad.io.writers import Failures, find_writer
from hexad.models.loaded import Batch, Model, as_hexad_error
from hexad.schema import Options
from hexad.scoring.journal import entry_of, key_of
from hexad.serving import calls, job_worker, shares, web
from hexad.serving.served import Served, ServedStream

MOST_RECORDS = 256
TEXT_SECONDS = 0.25  # between two reports of a text that is being written


class QuickJob(NamedTuple):
    """A job that has been read."""

    format: str
    options: Options
    batches: list[tuple[Batch, float]]
    size: int  # its class


def read(model: Model, body: bytes, folder: Path) -> QuickJob | None:
    """The job in a request's body, or None if it unpacks to work that is better for a worker."""
    job, task = job_worker.receive(BytesIO(body), folder), type(model.task)
    files = numbered(folder, job.labels, Upload())
    if (size := calls.unpacked_size(files) or job.sizes[1]) > wire.SMALL:
        return None
    options = task.options.parse(job.options)
    records = list(islice(job_worker.read(task, options, job, folder)[0], MOST_RECORDS + 1))
    if len(records) > MOST_RECORDS:
        return None
    return QuickJob(job.format, options, list(model.batches(records)), shares.size_class(size))


def _frame(kind: bytes, content: Any) -> bytes:
    content = content if isinstance(content, bytes) else orjson.dumps(content)
    return wire.frame_head(kind, len(content)) + content


async def frames(served: Served, job: QuickJob, threads: Executor) -> AsyncGenerator[bytes]:
    """Score a job and write its result. Closing the frames stops the work."""
    model, pieces = served.model, list[str]()
    results = [result for batch, _ in job.batches for result in batch]

    async def score() -> None:
        for index, (batch, cost) in enumerate(job.batches):
            if isinstance(served, ServedStream) and len(results) == 1:
                await served.stream(
                    batch, job.options, first=True, emit=lambda _, x: pieces.append(x)
                )
            else:
                await served.submit(batch, cost, job.options, job.size, first=not index)

    def written() -> bytes:
        for result in results:
            result.options = job.options
        entries = [_frame(wire.ENTRY, key_of(x) + entry_of(x)) for x, _ in job.batches]
        writer = find_writer(type(model.task), model.name, model.version, job.format)
        writer.write((failures := Failures()).watch(results), out := BytesIO())
        counts = {"records": len(results), "failed": failures.count, "errors": failures.messages}
        return b"".join([*entries, _frame(wire.OUTPUT, out.getvalue()), _frame(wire.END, counts)])

    scoring = asyncio.create_task(score())
    try:
        while (await asyncio.wait([scoring], timeout=TEXT_SECONDS))[1]:
            count = sum(bool(result.output or result.error) for result in results)
            state = {"progress": min(0.99, count / len(results)), "records": count}
            yield _frame(wire.PROGRESS, state | {"text": "".join(pieces)})
        scoring.result()
        yield await web.run_to_end(threads, written)
    except Exception as error:
        yield _frame(wire.ERROR, {"error": as_hexad_error(error).to_json()})
    finally:
        scoring.cancel()
