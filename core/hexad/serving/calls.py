"""How a service answers a call: small ones together, a large one in a thread, or as a stream."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import suppress
from functools import partial
from typing import IO, Any

import orjson

from hexad.cancellation import Cancelled
from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.writers import Failures, answer
from hexad.models.loaded import Batch, as_hexad_error
from hexad.records import listed_records
from hexad.schema import Options
from hexad.serving import bodies, web
from hexad.serving.served import Served, ServedStream
from hexad.serving.shares import SIZE_CLASSES, size_class
from hexad.task import Record, Result, Writer

Call = tuple[Iterable[Record], Options]
Prepared = tuple[list[tuple[Batch, float]], Options] | Exception  # batches with their costs
LOOP_RECORDS = 1000  # that are read and written on the event loop; more would hold it up


def json_call(served: Served, body: bytes, most: int) -> Call:
    """The records and the options of a JSON body."""
    inputs, options = bodies.of_json(body, most)
    return listed_records(inputs), served.model.task.options.parse(options)


def unpacked_size(sources: Sequence[Source]) -> int:
    """What an upload's files hold, as far as its size class or its limit on unpacking depend on it.

    So one that is over that limit by a few files is refused before any of them is scored.
    """
    total = 0
    for source in sources:
        with source.path.open("rb") as raw:
            is_gzip, size = raw.read(2) == b"\x1f\x8b", 0
        if is_gzip:
            with suppress(BadInput), source.binary() as unzipped:  # its reader will say why
                while size <= SIZE_CLASSES[-1] and (piece := unzipped.read(2**20)):
                    size += len(piece)
        total += size or source.path.stat().st_size
    return total


async def answer_small(served: Served, requests: list[bytes], most: int) -> list[bytes]:
    """For each JSON request, its status in three digits and then its answer.

    All are queued before any is awaited. A task for each would cost more than a small model does.
    """
    model, size = served.model, size_class(max(map(len, requests), default=0))

    def prepare(body: bytes) -> Prepared:
        try:
            records, options = json_call(served, body, most)
            return list(model.batches(records)), options
        except Exception as error:
            return error

    def render(call: Prepared) -> bytes:
        try:
            if isinstance(call, Exception):
                raise call
            results = (result for batch, _ in call[0] for result in batch)
            return b"200" + answer(model.name, model.version, results)
        except Exception as error:
            problem = as_hexad_error(error)
            return b"%d%b" % (problem.status, orjson.dumps({"error": problem.to_json()}))

    async def each(function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
        made = map(function, items)
        return await asyncio.to_thread(list, made) if has_many else list(made)

    has_many = b"".join(requests).count(b"{") > LOOP_RECORDS + 2 * len(requests)
    calls, firsts = await each(prepare, requests), {}
    for index, call in enumerate(calls):
        try:
            if not isinstance(call, Exception):
                (batch, cost), options = call[0][0], call[1]
                firsts[index] = served.submit(batch, cost, options, size, first=True)
        except Exception as error:
            calls[index] = error
    try:
        for index, first in firsts.items():
            batches, options = calls[index]
            try:
                await first
                for batch, cost in batches[1:]:
                    await served.submit(batch, cost, options, size, first=False)
            except Exception as error:
                calls[index] = error
    finally:
        for first in firsts.values():
            first.cancel()
    return await each(render, calls)


async def answer_large(
    served: Served,
    read: Callable[[], Call],
    size: int,
    most: int,
    writer: Writer,
    out: IO[bytes],
    threads: Executor,
) -> Failures:
    """Write the results of a call of the class `size` and of at `most` so many records to `out`.

    It is read and written in one of the `threads`, a batch at a time. Cancelling this stops that.
    """
    loop, left, failures = asyncio.get_running_loop(), Future[None](), Failures()

    def counted(records: Iterable[Record]) -> Iterator[Record]:
        for count, record in enumerate(records, 1):
            if left.done():
                raise Cancelled
            if count > most:
                raise bodies.too_many_records(most)
            yield record

    async def score(batch: Batch, cost: float, options: Options, first: bool) -> None:
        await served.submit(batch, cost, options, size, first=first)

    def results(records: Iterable[Record], options: Options) -> Iterator[Result[Any, Any]]:
        for index, (batch, cost) in enumerate(served.model.batches(counted(records))):
            queued = asyncio.run_coroutine_threadsafe(score(batch, cost, options, not index), loop)
            wait([queued, left], return_when=FIRST_COMPLETED)
            if queued.cancel():
                raise Cancelled
            queued.result()
            yield from batch

    def write() -> None:
        writer.write(failures.watch(results(*read())), out)

    await web.run_to_end(threads, write, partial(left.set_result, None))
    return failures


async def stream_events(
    served: ServedStream, records: Iterable[Record], options: Options
) -> AsyncGenerator[bytes]:
    """The lines that `wire` describes. Closing them stops the work."""
    model, loop = served.model, asyncio.get_running_loop()
    events: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
    indices: dict[int, int] = {}

    def emit(result: Result[Any, Any], text: str) -> None:
        loop.call_soon_threadsafe(
            events.put_nowait, {"index": indices[id(result)], "id": result.id, "text": text}
        )

    async def work() -> None:
        results: Batch = []
        try:
            for batch, _ in model.batches(records):
                indices.update({id(x): index for index, x in enumerate(batch, len(results))})
                await served.stream(batch, options, first=not results, emit=emit)
                results += batch
            events.put_nowait({"results": [result.to_json() for result in results]})
        except Exception as error:
            events.put_nowait({"error": as_hexad_error(error).to_json()})

    working, event = loop.create_task(work()), {"text": ""}
    try:
        while "text" in event:
            event = await events.get() | {"model": model.name, "version": model.version}
            yield orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE)
    finally:
        working.cancel()
