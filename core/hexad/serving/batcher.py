"""The batcher that stands before each model, and in the gateway before the hop to a service."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from dataclasses import dataclass
from math import inf
from typing import Any, Generic, TypeVar

from hexad.errors import Overloaded, TimedOut

Item = TypeVar("Item")
Answer = TypeVar("Answer")
FEW = 16  # items that may always wait, or share a batch, however slow the last ones were


@dataclass(slots=True)
class _Waiting:
    item: Any
    cost: float
    key: object
    future: asyncio.Future[Any]
    since: float


class Batcher(Generic[Item, Answer]):
    """Never waits for company: a batch is whatever gathered while the last one ran.

    `run` answers each item; if it raises, that batch's items fail and the rest go on. A batch
    holds items of one key, oldest first, up to `budget` of cost; a dearer item runs alone.
    At most `lanes` batches run at once and `capacity` items wait, each for `queue_timeout` seconds.
    At the pace so far, the queue holds at most `backlog` seconds of work and a batch `span`.
    `waited` is told how long the oldest item of each batch did.
    """

    def __init__(
        self,
        run: Callable[[list[Item]], Awaitable[Sequence[Answer]]],
        *,
        budget: float,
        capacity: int,
        queue_timeout: float,
        lanes: int = 1,
        backlog: float = inf,
        span: float = inf,
        waited: Callable[[float], None] = lambda _: None,
    ) -> None:
        self._run, self._budget, self._capacity = run, budget, capacity
        self._queue_timeout, self._backlog, self._span, self._waited = (
            queue_timeout,
            backlog,
            span,
            waited,
        )
        self.lanes, self.busy = lanes, 0
        self._seconds = self._items = 0.0  # of recent batches, the older counting less
        self._queue: deque[_Waiting] = deque()
        self._watch: asyncio.TimerHandle | None = None  # one, for the oldest item's deadline
        self._workers: set[asyncio.Task[None]] = set()

    def submit(
        self, item: Item, cost: float, key: object = None, *, admitted: bool = False
    ) -> asyncio.Future[Answer]:
        """Cancel the future to leave the queue. Work that is `admitted` is never turned away,
        so that a long file cannot be refused halfway through."""
        room = min(self._capacity, self._fitting(self._backlog * self.lanes))
        if len(self._queue) >= room and not admitted:
            self._queue = deque(waiting for waiting in self._queue if not waiting.future.done())
            if len(self._queue) >= room:
                raise Overloaded(f"{len(self._queue)} requests are waiting; try again shortly")
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Answer] = loop.create_future()
        self._watch = self._watch or loop.call_later(self._queue_timeout, self._expire)
        self._queue.append(_Waiting(item, cost, key, future, time.monotonic()))
        if self.busy < self.lanes:
            self.busy += 1
            # A batch belongs to no one request, so it must not carry this one's id or trace.
            self._workers.add(worker := loop.create_task(self._work(), context=Context()))
            worker.add_done_callback(self._workers.discard)
        return future

    def _fitting(self, seconds: float) -> float:
        return max(FEW, seconds * self._items / self._seconds) if self._seconds else inf

    def _expire(self) -> None:
        self._watch = None
        while self._queue:
            if (left := self._queue[0].since + self._queue_timeout - time.monotonic()) > 0:
                self._watch = asyncio.get_running_loop().call_later(left, self._expire)
                return
            if not (future := self._queue.popleft().future).done():
                late = f"the request waited {self._queue_timeout:g} s for its turn"
                future.set_exception(TimedOut(late))

    async def _take(self) -> list[_Waiting]:
        # Two turns of the loop, and no time on the clock, let in the requests that have already
        # reached their sockets. Under load that triples a batch.
        for _ in range(2):
            await asyncio.sleep(0)
        batch: list[_Waiting] = []
        passed, cost, most = [], 0.0, self._fitting(self._span)
        while self._queue and len(batch) < most:
            waiting = self._queue.popleft()
            if waiting.future.done():
                continue
            if batch and waiting.key != batch[0].key:
                passed.append(waiting)
            elif batch and cost + waiting.cost > self._budget:
                passed.append(waiting)
                break
            else:
                batch.append(waiting)
                cost += waiting.cost
        self._queue.extendleft(reversed(passed))
        return batch

    async def _work(self) -> None:
        try:
            while batch := await self._take():
                began = time.monotonic()
                self._waited(began - batch[0].since)
                try:
                    answers = await self._run([waiting.item for waiting in batch])
                    self._seconds = 0.8 * self._seconds + time.monotonic() - began
                    self._items = 0.8 * self._items + len(batch)
                    for waiting, answer in zip(batch, answers, strict=True):
                        if not waiting.future.done():
                            waiting.future.set_result(answer)
                except Exception as error:
                    for waiting in batch:
                        if not waiting.future.done():
                            waiting.future.set_exception(error)
        finally:
            self.busy -= 1
            if self._watch and not self._queue:  # it would keep an idle model in memory
                self._watch.cancel()
                self._watch = None
