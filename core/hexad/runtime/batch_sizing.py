"""Cut a network's work into batches that suit its device, and halve them if memory runs out."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from threading import Lock
from typing import Generic, TypeVar

import numpy as np

from hexad.runtime.device import OutOfMemory, accelerated, free_bytes, out_of_memory

Item = TypeVar("Item", bound=Sized)
Made = TypeVar("Made")
SHARE = 1 / 8  # of the free memory for one batch, since six services may be on one GPU
PADDING = 8192  # tokens in a batch; more would cost a GPU more than another run does


class BatchSizer:
    """The size of batch that a network can take on its device.

    `size` counts units, such as rows or tokens, of which each takes about `unit_bytes` while
    the network runs. A CPU has the `usual` size, and a GPU starts with no less.
    """

    def __init__(self, device: str, usual: int, unit_bytes: float) -> None:
        self.size = usual
        if accelerated(device):
            self.size = max(usual, int(free_bytes(device) * SHARE / unit_bytes))
        # One batch at a time, or the memory that is needed would grow with the threads.
        self._turn = Lock() if accelerated(device) else nullcontext()

    def halve(self, rows: int, width: int = 1) -> None:
        """After so many rows did not fit. The size stays down for as long as the model is loaded.

        Call it outside `except`, where the traceback still holds the tensors.
        """
        import torch

        torch.cuda.empty_cache()
        if rows == 1:
            raise OutOfMemory(
                "the GPU's free memory is too little even for one item at a time; "
                "free some, give a shorter input, or use --device cpu"
            )
        self.size = min(self.size, rows // 2 * width)

    def _each(
        self, work: Callable[[slice], Made], count: int, shape: Callable[[int], tuple[int, int]]
    ) -> Iterator[Made]:
        """`shape` gives the most rows, and their width, of the batch that starts at a row."""
        start = 0
        while start < count:
            with self._turn:
                most, width = shape(start)
                rows, made = max(1, min(most, self.size // width)), []
                try:
                    made.append(work(slice(start, start + rows)))
                    start += rows
                except RuntimeError as error:
                    if not out_of_memory(error):
                        raise
                if not made:
                    self.halve(rows, width)
            yield from made

    def of_rows(self, work: Callable[..., np.ndarray], *inputs: np.ndarray) -> np.ndarray:
        """`work` on arrays that have a row for each unit."""
        count = len(inputs[0])
        batches = self._each(
            lambda rows: work(*(x[rows] for x in inputs)), count, lambda start: (count - start, 1)
        )
        return np.concatenate(list(batches))

    def by_length(
        self, work: Callable[[list[Item]], Sequence[Made]], items: Sequence[Item]
    ) -> list[Made]:
        """A result for each item. `work` is given items of like length, and pads them."""
        order = sorted(range(len(items)), key=lambda index: -len(items[index]))
        lengths = np.array([len(items[index]) for index in order])

        def shape(start: int) -> tuple[int, int]:
            padding = np.cumsum(lengths[start] - lengths[start : start + self.size])
            return int(np.searchsorted(padding, PADDING, "right")), int(lengths[start])

        batches = self._each(lambda rows: work([items[x] for x in order[rows]]), len(items), shape)
        done = dict(zip(order, (made for batch in batches for made in batch), strict=True))
        return [done[index] for index in range(len(items))]


class MergedCalls(Generic[Item, Made]):
    """`work` for many threads: the items of the calls that wait for the device run together.

    So code that is written for one record fills a GPU when each record is given a thread.
    """

    def __init__(self, work: Callable[[list[Item]], Sequence[Made]]) -> None:
        self._work = work
        self._waiting = deque[tuple[Sequence[Item], Future[list[Made]]]]()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="batches")

    def __call__(self, items: Sequence[Item]) -> list[Made]:
        answer = Future[list[Made]]()
        self._waiting.append((items, answer))
        self._thread.submit(self._drain)
        return answer.result()

    def _drain(self) -> None:
        if calls := [self._waiting.popleft() for _ in range(len(self._waiting))]:
            self._answer(calls)

    def _answer(self, calls: list[tuple[Sequence[Item], Future[list[Made]]]]) -> None:
        try:
            made = iter(self._work([x for some, _ in calls for x in some]))
            for some, answer in calls:
                answer.set_result([next(made) for _ in some])
            return
        except Exception as error:
            if len(calls) == 1:
                calls[0][1].set_exception(error)
                return
        for call in calls:  # so that a failure is its own caller's alone
            self._answer([call])


class CrossThreadBatcher(MergedCalls[Item, Made]):
    """`BatchSizer.by_length` for many threads."""

    def __init__(self, sizer: BatchSizer, work: Callable[[list[Item]], Sequence[Made]]) -> None:
        super().__init__(partial(sizer.by_length, work))
