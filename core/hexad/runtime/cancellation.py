"""Stop a computation that nobody waits for any more, and let a server see that it is alive.

A task needs only to call its `progress` now and then. Runs of a network are checkpoints too.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

T = TypeVar("T")


class Cancelled(BaseException):
    """Raised at a checkpoint. Like KeyboardInterrupt, it passes through `except Exception`."""


class Computation:
    """One piece of work. Any thread may set `cancelled`; `beats` counts its checkpoints."""

    def __init__(self) -> None:
        self.cancelled, self.beats = False, 0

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
    """A pool whose work stops, at its checkpoints, with the computation that submitted it."""

    def submit(self, function: Callable[..., T], /, *arguments: Any, **named: Any) -> Future[T]:
        """As `ThreadPoolExecutor.submit`. Work that has not begun when it is cancelled never does."""

        def run() -> T:
            checkpoint()
            return function(*arguments, **named)

        return super().submit(copy_context().run, run)
