"""Work on the pieces of one record at once."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from hexad.runtime.cancellation import ThreadPool

Piece = TypeVar("Piece")
Made = TypeVar("Made")

_libraries = cache(ThreadpoolController)


def parallel_map(
    work: Callable[[Piece], Made], pieces: Iterable[Piece], workers: int
) -> Iterator[Made]:
    """In order. BLAS gets one thread meanwhile, or its idle ones would spin on the same cores."""
    with _libraries().limit(limits=1), ThreadPool(workers) as pool:
        yield from pool.map(work, pieces)
