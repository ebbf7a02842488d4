"""Work on the pieces of one record at once."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from hexad.cancellation import ThreadPool

Piece = TypeVar("Piece")
Made = TypeVar("Made")

_libraries = cache(ThreadpoolController)
_lock, _limits = Lock(), list[Any]()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Calls may overlap in a server, so the last to end restores what the first one found."""
    with _lock:
        _limits.append(_limits[0] if _limits else _libraries().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


def parallel_map(
    work: Callable[[Piece], Made], pieces: Iterable[Piece], workers: int
) -> Iterator[Made]:
    """In order. BLAS gets one thread meanwhile, or its idle ones would spin on the same cores."""
    with _one_blas_thread(), ThreadPool(workers) as pool:
        yield from pool.map(work, pieces)
