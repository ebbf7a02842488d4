"""How callers share a server: each API key gets a part of every limit, and size has its turn."""

import asyncio
from bisect import bisect_left
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar

from hexad.errors import Overloaded, TimedOut

# Which key's request this is. It is empty on a server with one key or none.
caller: ContextVar[str] = ContextVar("caller", default="")
SIZE_CLASSES = (2**11, 2**14, 2**17, 2**20, 2**23, 2**26)  # the most bytes of each but the last
AT_ONCE = (16, 16, 8, 3, 1, 1, 1)  # by class: a caller's requests that are in memory for one model


def size_class(size: int) -> int:
    """The class of a request of so many bytes. Requests wait only for those of their own class."""
    return bisect_left(SIZE_CLASSES, size)


def within_share(held: int, free: int) -> bool:
    """Whether a key that holds so many places of a kind may take one more of those `free`.

    Alone it gets half of them, the next key half of the rest, and so on.
    """
    return held < free


class Slots:
    """A limit of `count` on what takes memory or disk, such as uploads; `what` names those."""

    def __init__(self, count: int, what: str = "large requests") -> None:
        self._free, self._what, self._held = count, what, Counter[str]()

    @contextmanager
    def take(self) -> Iterator[None]:
        """Hold a place for the block. Raises `Overloaded` if the caller can have none."""
        name = caller.get()
        if not self._free:
            raise Overloaded(f"too many {self._what} are under way; try again shortly")
        if name and not within_share(self._held[name], self._free):
            raise Overloaded(f"this key has its share of {self._what} under way; wait for one")
        self._free -= 1
        self._held[name] += 1
        try:
            yield
        finally:
            self._free += 1
            self._held[name] -= 1


class Turns:
    """A caller's requests of one kind run a few at a time, and the rest wait for `timeout` s."""

    def __init__(self, timeout: float) -> None:
        self._timeout, self._users = timeout, Counter[object]()
        self._gates: dict[object, asyncio.Semaphore] = {}

    @asynccontextmanager
    async def take(self, kind: object, at_once: int) -> AsyncIterator[None]:
        """Wait until fewer than `at_once` of the caller's requests of this `kind` are running."""
        key = caller.get(), kind
        gate = self._gates.setdefault(key, asyncio.Semaphore(at_once))
        self._users[key] += 1
        try:
            try:
                async with asyncio.timeout(self._timeout):
                    await gate.acquire()
            except TimeoutError:
                raise waited_too_long(self._timeout) from None
            try:
                yield
            finally:
                gate.release()
        finally:
            self._users[key] -= 1
            if not self._users[key]:
                del self._users[key], self._gates[key]


def waited_too_long(seconds: float) -> TimedOut:
    """The error of a request whose turn did not come."""
    return TimedOut(f"the request waited {seconds:g} s for its turn")
