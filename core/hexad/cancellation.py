"""Stop a computation that nobody waits for any more, and let a server see that it is alive.

A task needs only to call its `progress` now and then. Runs of a network are checkpoints too.
"""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from threading import Lock
from typing import Any, TypeVar

T = TypeVar("T")


class Cancelled(BaseException):
    """Raised at a checkpoint. Like KeyboardInterrupt, it passes through `except Exception`."""


class Computation:
    """One piece of work. `beats` counts its checkpoints."""

    def __init__(self) -> None:
        self.cancelled, self.beats = False, 0

    def cancel(self) -> None:
        """Have it stop at its next checkpoint. Any thread may."""
        self.cancelled = True

    def checkpoint(self, _: object = None) -> None:
        """Count a heartbeat, and raise Cancelled if it is cancelled. It can serve as `progress`."""
        self.beats += 1
        if self.cancelled:
            raise Cancelled

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        """Return `function(*arguments)`, whose checkpoints are this computation's."""
        token = _current.set(self)
        try:
            return function(*arguments)
        finally:
            _current.reset(token)


_current: ContextVar[Computation | None] = ContextVar("computation", default=None)
external_waits: set[object] = set()


def checkpoint() -> None:
    """Raise Cancelled if this thread's computation is cancelled. Outside one it does nothing."""
    if computation := _current.get():
        computation.checkpoint()


@contextmanager
def external_wait() -> Iterator[None]:
    """Around a wait for a download or another server, which must not be taken for a hang."""
    external_waits.add(token := object())
    try:
        yield
    finally:
        external_waits.remove(token)


class ThreadPool(ThreadPoolExecutor):
    """A pool whose work belongs to the computation that submitted it, and stops with that.

    Computations that share the pool take turns, so a short one does not wait out a long one.
    """

    def __init__(self, workers: int) -> None:
        super().__init__(workers)
        self._turn = Lock()
        self._waiting: dict[Computation | None, deque[tuple[Future[Any], Callable[[], Any]]]] = {}

    def submit(self, function: Callable[..., T], /, *arguments: Any, **named: Any) -> Future[T]:
        """As `ThreadPoolExecutor.submit`."""

        def work() -> T:
            checkpoint()
            return function(*arguments, **named)

        future = Future[T]()
        with self._turn:
            super().submit(self._run_next)
            waiting = self._waiting.setdefault(_current.get(), deque())
            waiting.append((future, partial(copy_context().run, work)))
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """As `ThreadPoolExecutor.shutdown`."""
        with self._turn:
            waiting = [future for some in self._waiting.values() for future, _ in some]
        for future in waiting if cancel_futures else ():
            future.cancel()
        super().shutdown(wait)

    def _run_next(self) -> None:
        with self._turn:
            if not self._waiting:  # Ctrl-C came in the middle of `submit`
                return
            waiting = self._waiting.pop(computation := next(iter(self._waiting)))
            future, work = waiting.popleft()
            if waiting:
                self._waiting[computation] = waiting  # now the last in line
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)
