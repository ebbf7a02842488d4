"""One try at a job: its files go to a service, and entries, progress and the result come back."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import aclosing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from hexad.errors import HexadError
from hexad.files import staged
from hexad.io import wire
from hexad.scoring.journal import Journal
from hexad.serving import handover, web
from hexad_gateway.dataplane import DataPlane
from hexad_gateway.jobs.store import Job
from hexad_gateway.upstream import error_in

JOURNAL = "journal.sqlite"


class Crashed(HexadError):
    """The worker died or hung, though its service did not."""


def result_path(folder: Path, form: str) -> Path:
    """Where a job's result in a format is kept."""
    return folder / f"result.{form}"


async def _frames(
    plane: DataPlane, job: Job, folder: Path, form: str, finished: int | None, quick: bool
) -> AsyncGenerator[tuple[bytes, bytes]]:
    inputs = [folder / str(n) for n in range(len(job.labels) or 1)]
    options, model = job.options | job.references, f"{job.model}@{job.version}"

    async def body(shared: bool) -> AsyncIterator[bytes]:
        files = [folder / JOURNAL, *([] if shared else inputs)]
        sizes, where = [x.stat().st_size for x in files], str(folder.absolute()) if shared else None
        request = wire.JobRequest(form, options, job.labels, sizes, job.task, finished, where)
        yield orjson.dumps(request._asdict()) + b"\n"
        for path in files:
            async for piece in web.file_pieces(path):
                yield piece

    for headers in [offer, {}] if (offer := handover.offer(inputs)) else [{}]:
        frames = plane.job_frames(job.service, model, partial(body, bool(headers)), headers, quick)
        with suppress(handover.Declined):  # which comes before any frame
            async with aclosing(frames):
                async for frame in frames:
                    yield frame


async def transfer(
    plane: DataPlane,
    job: Job,
    folder: Path,
    form: str,
    moved: Callable[[dict[str, Any]], Awaitable[None]] | None = None,
    *,
    quick: bool = False,
) -> dict[str, Any]:
    """Make the result in a format, and return its counts. Without `moved` the job is done already,
    and its journal is only read."""
    journal = Journal(folder / JOURNAL)
    if moved:
        await asyncio.to_thread(journal.save)  # which rolls back a write that was cut off
    frames = _frames(plane, job, folder, form, None if moved else job.records, quick)
    async with web.in_thread(staged(result_path(folder, form))) as draft, aclosing(frames):
        with draft.open("wb") as out:
            async for kind, content in frames:
                if kind == wire.OUTPUT:
                    out.write(content)
                elif kind == wire.ENTRY and moved:
                    key, entry = content[: wire.KEY_BYTES], content[wire.KEY_BYTES :]
                    await asyncio.to_thread(journal.put, key, entry)
                elif kind == wire.PROGRESS and moved:
                    await moved(orjson.loads(content))
                elif kind == wire.END:
                    break
                elif kind == wire.ERROR:
                    raise error_in(content)
                elif kind == wire.CRASH:
                    raise Crashed(f"its worker stopped ({content.decode()})")
        if moved:
            await asyncio.to_thread(journal.save)
    return orjson.loads(content)
