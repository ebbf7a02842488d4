"""The batcher that stands before each model, and in the gateway before the hop to a service."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hexad.errors import Overloaded, TimedOut

Item = TypeVar("Item")
Answer = TypeVar("Answer")


@dataclass(slots=True)
class _Waiting:
    item: Any
    cost: float
    key: object
    future: asyncio.Future[Any]
    deadline: asyncio.TimerHandle


class Batcher(Generic[Item, Answer]):
    """Never waits for company: a batch is whatever gathered while the last one ran.

    `run` answers each item; if it raises, that batch's items fail and the rest go on. A batch
    holds items of one key, oldest first, up to `budget` of cost; a dearer item runs alone.
    At most `lanes` batches run at once and `capacity` items wait, each for `patience` seconds.
    """

    def __init__(
        self,
        run: Callable[[list[Item]], Awaitable[Sequence[Answer]]],
        *,
        budget: float,
        capacity: int,
        patience: float,
        lanes: int = 1,
    ) -> None:
        self._run, self._budget, self._capacity = run, budget, capacity
        self._patience, self._free_lanes = patience, lanes
        self._queue: deque[_Waiting] = deque()
        self._workers: set[asyncio.Task[None]] = set()

    def submit(
        self, item: Item, cost: float, key: object = None, *, admitted: bool = False
    ) -> asyncio.Future[Answer]:
        """Cancel the future to leave the queue. Work that is `admitted` is never turned away,
        so that a long file cannot be refused halfway through."""
        if len(self._queue) >= self._capacity and not admitted:
            self._queue = deque(waiting for waiting in self._queue if not waiting.future.done())
            if len(self._queue) >= self._capacity:
                raise Overloaded(
                    f"{self._capacity} requests are waiting already; try again shortly"
                )
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Answer] = loop.create_future()
        deadline = loop.call_later(self._patience, self._expire, future)
        self._queue.append(_Waiting(item, cost, key, future, deadline))
        if self._free_lanes:
            self._free_lanes -= 1
            self._workers.add(worker := loop.create_task(self._work()))
            worker.add_done_callback(self._workers.discard)
        return future

    def _expire(self, future: asyncio.Future[Answer]) -> None:
        if not future.done():
            future.set_exception(TimedOut(f"the request waited {self._patience:g} s for its turn"))

    async def _take(self) -> list[_Waiting]:
        # Two turns of the loop, and no time on the clock, let in the requests that have already
        # reached their sockets. Under load that triples a batch.
        for _ in range(2):
            await asyncio.sleep(0)
        batch: list[_Waiting] = []
        passed, cost = [], 0.0
        while self._queue:
            waiting = self._queue.popleft()
            if waiting.future.done():
                waiting.deadline.cancel()
            elif batch and waiting.key != batch[0].key:
                passed.append(waiting)
            elif batch and cost + waiting.cost > self._budget:
                passed.append(waiting)
                break
            else:
                waiting.deadline.cancel()
                batch.append(waiting)
                cost += waiting.cost
        self._queue.extendleft(reversed(passed))
        return batch

    async def _work(self) -> None:
        try:
            while batch := await self._take():
                try:
                    answers = await self._run([waiting.item for waiting in batch])
                    for waiting, answer in zip(batch, answers, strict=True):
                        if not waiting.future.done():
                            waiting.future.set_result(answer)
                except Exception as error:
                    for waiting in batch:
                        if not waiting.future.done():
                            waiting.future.set_exception(error)
        finally:
            self._free_lanes += 1
