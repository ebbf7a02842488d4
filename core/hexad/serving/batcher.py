"""The batcher that stands before each model, and in the gateway before the hop to a service."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Sequence
from contextvars import Context
from dataclasses import dataclass, field
from math import inf
from typing import Any, Generic, TypeVar

from hexad.errors import Overloaded
from hexad.serving.shares import caller, waited_too_long

Item = TypeVar("Item")
Answer = TypeVar("Answer")
FEW = 16  # items that may always wait, or share a batch, however slow the last ones were
FADING = 0.8  # the weight that the pace so far keeps after each batch
ABANDONED_SECONDS = 0.05  # between looks at whether anyone still waits for a running batch


@dataclass(slots=True)
class _Waiting:
    item: Any
    cost: float
    key: object
    future: asyncio.Future[Any]
    since: float


@dataclass(slots=True)
class _Queue:
    """One caller's items, and the pace of its recent batches, the older counting less."""

    waiting: deque[_Waiting] = field(default_factory=deque)
    running: int = 0  # batches
    served_at: float = 0
    seconds: float = 0
    items: float = 0

    def fitting(self, seconds: float) -> float:
        return max(FEW, seconds * self.items / self.seconds) if self.seconds else inf

    def is_quick(self, seconds: float) -> bool:
        return 0 < self.seconds * (1 - FADING) < seconds


class Batcher(Generic[Item, Answer]):
    """Gathers items into batches. It never waits for more: a batch is what came during the last.

    Each caller has a queue of its own, and the queues take turns.

    Args:
        run: Answers each item of a batch. If it raises, those items fail and the rest go on. It is
            cancelled once nobody waits for any of them.
        budget: The most cost in a batch, whose items have one key. A dearer item runs alone.
        capacity: The items that a caller may have waiting.
        queue_timeout: The seconds that an item may wait.
        lanes: The batches that run at once.
        caller_lanes: How many of them may hold the items of a given caller.
        backlog: The seconds of work, at the pace so far, that a caller may have waiting.
        span: The seconds of work in a batch.
        quick: While batches take fewer seconds than this, each takes only half of what waits, so
            that one runs while the last is handed back. Otherwise the two would take turns.
            The second half of the lanes then opens only for several items, as a batch costs more
            than an item does.
        waited: Is told how long the first item of each batch did.
    """

    def __init__(
        self,
        run: Callable[[list[Item]], Awaitable[Sequence[Answer]]],
        *,
        budget: float,
        capacity: int,
        queue_timeout: float,
        lanes: int = 1,
        caller_lanes: Callable[[str], float] = lambda _: inf,
        backlog: float = inf,
        span: float = inf,
        quick: float = 0,
        waited: Callable[[float], None] = lambda _: None,
    ) -> None:
        self._run, self._budget, self._capacity = run, budget, capacity
        self._queue_timeout, self._backlog, self._span = queue_timeout, backlog, span
        self._waited, self._caller_lanes, self._quick = waited, caller_lanes, quick
        self.lanes, self.busy = lanes, 0
        self._gathering = 0  # of the busy lanes, those that have yet to take a batch
        self._queues = defaultdict[str, _Queue](_Queue)
        self._deadline: asyncio.TimerHandle | None = None  # one, for the oldest item
        self._workers: set[asyncio.Task[None]] = set()

    def submit(
        self, item: Item, cost: float, key: object = None, *, admitted: bool = False
    ) -> asyncio.Future[Answer]:
        """Queue an item and return its future answer, which can be cancelled to leave.

        Raises `Overloaded` if the caller's queue is full, unless the item is `admitted`: so a long
        file cannot be refused halfway through.
        """
        queue = self._queues[name := caller.get()]
        if len(queue.waiting) >= min(FEW, self._capacity) and not admitted:
            self._check_room(queue, min(self.lanes, self._caller_lanes(name)))
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Answer] = loop.create_future()
        self._deadline = self._deadline or loop.call_later(self._queue_timeout, self._expire)
        queue.waiting.append(_Waiting(item, cost, key, future, time.monotonic()))
        has_lane = queue.running + self._gathering < self._caller_lanes(name)
        if self.busy < self.lanes and has_lane and not self._fills(queue, self._gathering):
            self._open_lane()
        return future

    def _fills(self, queue: _Queue, gathering: int = 0) -> bool:
        """Whether so few wait that they should leave it to a quick batch's lane to take them."""
        is_few = len(queue.waiting) < FEW / 2
        return (
            is_few and queue.running + gathering >= self.lanes / 2 and queue.is_quick(self._quick)
        )

    def _check_room(self, queue: _Queue, lanes: float) -> None:
        if len(queue.waiting) >= (
            room := min(self._capacity, queue.fitting(self._backlog * lanes))
        ):
            queue.waiting = deque(x for x in queue.waiting if not x.future.done())
            if len(queue.waiting) >= room:
                raise Overloaded(f"{len(queue.waiting)} requests are waiting; try again shortly")

    def _open_lane(self) -> None:
        self.busy += 1
        self._gathering += 1
        # A batch belongs to no one request, so it must not carry this one's id or trace.
        self._workers.add(worker := asyncio.create_task(self._work(), context=Context()))
        worker.add_done_callback(self._workers.discard)

    def _expire(self) -> None:
        self._deadline, oldest = None, time.monotonic() - self._queue_timeout
        for queue in self._queues.values():
            while queue.waiting and queue.waiting[0].since <= oldest:
                if not (future := queue.waiting.popleft().future).done():
                    future.set_exception(waited_too_long(self._queue_timeout))
        if firsts := [x.waiting[0].since for x in self._queues.values() if x.waiting]:
            loop = asyncio.get_running_loop()
            self._deadline = loop.call_later(min(firsts) - oldest, self._expire)

    def _ready(self) -> list[_Queue]:
        """The queues that may have a lane, the one that was served longest ago first."""
        named = self._queues.items()
        ready = [x for name, x in named if x.waiting and x.running < self._caller_lanes(name)]
        ready = [queue for queue in ready if not self._fills(queue)]
        return sorted(ready, key=lambda queue: queue.served_at)

    def _take(self) -> tuple[list[_Waiting], list[_Queue]]:
        """The next batch, and the queues that it came from."""
        batch: list[_Waiting] = []
        queues, cost = [], 0.0
        for queue in self._ready():
            passed, before = [], len(batch)
            most = queue.fitting(self._span)
            if queue.is_quick(self._quick):
                most = min(most, max(FEW, len(queue.waiting)) / 2)
            while queue.waiting and len(batch) < most:
                waiting = queue.waiting.popleft()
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
            queue.waiting.extendleft(reversed(passed))
            if len(batch) > before:
                queue.running, queue.served_at = queue.running + 1, time.monotonic()
                queues.append(queue)
        return batch, queues

    async def _work(self) -> None:
        try:
            while True:
                # Two turns of the loop, and no time on the clock, let in the requests that have
                # already reached their sockets. Under load that triples a batch.
                for _ in range(2):
                    await asyncio.sleep(0)
                self._gathering -= 1
                batch, queues = self._take()
                if not batch:
                    return
                if self.busy < self.lanes and not self._gathering and self._ready():
                    self._open_lane()
                await self._answer(batch, queues)
                self._gathering += 1
        finally:
            self.busy -= 1
            if self._deadline and not any(x.waiting for x in self._queues.values()):
                self._deadline.cancel()  # it would keep an idle model in memory
                self._deadline = None

    async def _answer(self, batch: list[_Waiting], queues: list[_Queue]) -> None:
        loop, began = asyncio.get_running_loop(), time.monotonic()
        self._waited(began - batch[0].since)
        abandoned = asyncio.timeout(None)
        timer: asyncio.TimerHandle

        def look() -> None:
            nonlocal timer
            if all(waiting.future.done() for waiting in batch):
                abandoned.reschedule(0)
            else:
                timer = loop.call_later(ABANDONED_SECONDS, look)

        timer = loop.call_later(ABANDONED_SECONDS, look)
        try:
            async with abandoned:
                answers = await self._run([waiting.item for waiting in batch])
            for queue in queues:
                queue.seconds = FADING * queue.seconds + time.monotonic() - began
                queue.items = FADING * queue.items + len(batch)
            for waiting, answer in zip(batch, answers, strict=True):
                if not waiting.future.done():
                    waiting.future.set_result(answer)
        except Exception as error:
            for waiting in batch:
                if not waiting.future.done():
                    waiting.future.set_exception(error)
        finally:
            timer.cancel()
            for queue in queues:
                queue.running -= 1
            batch.clear()  # `look` refers to itself, and would keep the inputs until a collection
