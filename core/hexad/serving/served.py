"""A loaded model in a service: its queues, and the threads that run its batches."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from hexad.cancellation import Computation
from hexad.errors import HexadError
from hexad.models.loaded import Batch, Model, as_hexad_error
from hexad.records import as_record
from hexad.runtime.device import DeviceFailed
from hexad.schema import Options
from hexad.serving import metrics, web
from hexad.serving.batcher import Batcher
from hexad.serving.health import watchdog
from hexad.serving.shares import SIZE_CLASSES
from hexad.task import Kind, Result, Stream, StreamTask

IDLE_SECONDS = 2  # before a model may be unloaded
LANES = 2  # of each size class. A key has one at a time, so that the other is free for the rest


def run_example(model: Model) -> bool:
    """Score the task's example, which warms a model up. False if that fails inside the model."""
    if not model.task.example:
        return True
    ((batch, _),) = model.batches([as_record(model.task.example, "example")])
    model.predict(batch, model.task.options())
    return not _has_internal_error(batch)


def _has_internal_error(batch: Batch) -> bool:
    return any(type(result.error) is HexadError for result in batch)


class Served:
    """A model with a batcher for each size class, so that a long record never holds up a short one.

    `used` is when it last was. If its example passed when it was loaded, it is `testable`.
    """

    def __init__(self, model: Model, testable: bool) -> None:
        self.model, self.used, self._testable = model, time.monotonic(), testable
        threads = LANES * (len(SIZE_CLASSES) + 1) if model.task.thread_safe else 1
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix=model.name)
        self._batchers: dict[int, Batcher[Any, None]] = {}

    @property
    def idle(self) -> bool:
        """Whether it can be unloaded."""
        is_busy = any(batcher.busy for batcher in self._batchers.values())
        return not is_busy and time.monotonic() > self.used + IDLE_SECONDS

    def submit(
        self, batch: Batch, cost: float, options: Options, size: int, *, first: bool
    ) -> asyncio.Future[None]:
        """Queue a batch of a request of the class `size`. Its results are filled in.

        A request's batches are queued one at a time, so that others get their turn between them,
        and only its `first` can be refused. Cancelling the future stops the work.
        """
        if not (batcher := self._batchers.get(size)):
            task = self.model.task
            budget = task.batch_cost if task.kind is Kind.PER_RECORD else -1
            batcher = self._batchers[size] = metrics.batcher(
                self._run, self.model.name, budget=budget, lanes=LANES, caller_lanes=lambda _: 1
            )
        return batcher.submit((batch, options), cost, key=options, admitted=not first)

    async def _run(self, requests: list[tuple[Batch, Options]]) -> list[None]:
        merged = [result for batch, _ in requests for result in batch]
        computation, began, name = Computation(), time.monotonic(), self.model.name
        work = partial(self._predict, merged, requests[0][1], computation)
        await web.run_to_end(
            self._threads, partial(watchdog.run, computation, name, work), computation.cancel
        )
        self.used = time.monotonic()
        metrics.computed(name, len(merged), self.used - began)
        metrics.count_errors(name, merged)
        return [None] * len(requests)

    def _predict(self, batch: Batch, options: Options, computation: Computation) -> None:
        self.model.predict(batch, options, computation.checkpoint)
        # The example tells a record that breaks the model from a model that is broken.
        if self._testable and _has_internal_error(batch) and not run_example(self.model):
            watchdog.fail(f"{self.model.name} now fails on its own example")


class ServedStream(Served):
    """A model that streams. Each record has a lane to itself, so none waits for another's end."""

    def __init__(self, model: Model, task: StreamTask[Any, Any, Any]) -> None:
        self.model, self.used, self._task = model, time.monotonic(), task
        lanes = int(task.batch_cost)
        share = max(1, lanes * 3 // 4)
        self._batcher = metrics.batcher(
            self._lane,
            model.name,
            budget=-1,
            lanes=lanes,
            caller_lanes=lambda caller: share if caller else lanes,
        )
        self._batchers = {0: self._batcher}

    def submit(
        self, batch: Batch, cost: float, options: Options, size: int, *, first: bool
    ) -> asyncio.Future[None]:
        """As `Served.submit`."""
        return asyncio.create_task(self.stream(batch, options, first=first))

    async def stream(
        self,
        batch: Batch,
        options: Options,
        *,
        first: bool,
        emit: Callable[[Result[Any, Any], str], None] = lambda *_: None,
    ) -> None:
        """Fill in a batch's results. Meanwhile `emit` gets each piece of text, from any thread."""
        every, batch = batch, [result for result in batch if not result.error]
        streams = [Stream[Any](partial(emit, result)) for result in batch]
        turns: list[asyncio.Future[None]] = []
        try:
            for result, stream in zip(batch, streams, strict=True):
                admitted = not first or bool(turns)
                work = result.input, options, stream
                turns.append(self._batcher.submit(work, 0, admitted=admitted))
            await asyncio.gather(*turns)
        finally:
            for turn, stream in zip(turns, streams, strict=False):
                turn.cancel()
                stream.cancel()
        for result, stream in zip(batch, streams, strict=True):
            try:
                result.output = stream.result()
            except Exception as error:
                if isinstance(problem := as_hexad_error(error), DeviceFailed):
                    watchdog.fail(f"the device of {self.model.name} has failed")
                result.fail(problem)
        metrics.count_errors(self.model.name, every)

    async def _lane(self, requests: list[tuple[Any, Options, Stream[Any]]]) -> list[None]:
        ((item, options, stream),) = requests
        loop, ended, emit = asyncio.get_running_loop(), asyncio.Event(), stream.emit
        stream.add_done_callback(lambda _: loop.call_soon_threadsafe(ended.set))
        began, company, computation = time.monotonic(), self._batcher.busy, Computation()

        def emit_with_heartbeat(text: str) -> None:
            computation.checkpoint()
            emit(text)

        stream.emit = emit_with_heartbeat
        watchdog.watch(computation, self.model.name)
        try:
            self._task.start(item, options, stream)
            await ended.wait()
        finally:
            watchdog.forget(computation)
        self.used = time.monotonic()
        metrics.computed(self.model.name, company, self.used - began)
        return [None]
