"""The running batch. Completions join and leave it between any two tokens."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from hexad.runtime.batch_sizing import BatchSizer
from hexad.runtime.device import OutOfMemory, out_of_memory
from hexad.task import Stream
from hexad_generation.completion.decoder import CHUNK, Context
from hexad_generation.completion.schemas import Completed
from hexad_generation.completion.sequence import Completion, Steps
from hexad_generation.completion.steering import Models
from hexad_generation.parsing.framing import Ids

MOST = 16  # at once on a CPU
TEXT_BYTES = 64e6  # of a GPU's memory, for a text's cache and its copies


@dataclass(eq=False)
class _Running:
    context: Context
    steps: Steps
    stream: Stream[Completed]
    ids: Ids = field(default_factory=list)  # the whole text so far
    unread: Ids = field(default_factory=list)  # what the language model has yet to be given
    logits: np.ndarray | None = None

    def advance(self) -> None:
        """Choose the next token. A failure is this completion's alone."""
        try:
            ids = next(self.steps) if self.logits is None else self.steps.send(self.logits)
            self.ids, self.unread = ids, self.context.unread(ids)
        except StopIteration as finished:
            self.stream.end(finished.value)
        except Exception as error:
            self.stream.end(error)

    def forget(self) -> None:
        """Give up its cache. It reads its text again, and goes on from where it was."""
        self.context.ids, self.context.cache, self.unread = [], None, list(self.ids)


class Engine:
    def __init__(self, models: Models, device: str) -> None:
        self._models, self.sizer = models, BatchSizer(device, MOST, TEXT_BYTES)
        self._waiting: deque[_Running] = deque()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="generation")

    def add(self, completion: Completion, stream: Stream[Completed]) -> None:
        self._waiting.append(_Running(completion.context, completion.steps(), stream))
        self._thread.submit(self._drain)

    def _drain(self) -> None:
        running: list[_Running] = []
        while running or self._waiting:
            while self._waiting and len(running) < self.sizer.size:
                running.append(self._waiting.popleft())
            full = False
            try:
                self._turn(running)
            except Exception as error:
                if not (full := out_of_memory(error)):
                    for one in running:
                        one.stream.end(error)
            running = [one for one in running if not one.stream.done()]
            if full and running:
                running = self._halved(running)
        self._models.decoder.rest()

    def _halved(self, running: list[_Running]) -> list[_Running]:
        """After memory ran out, the later half waits for room."""
        self._models.decoder.rest()
        for one in running:
            one.forget()
        try:
            self.sizer.halve(len(running))
        except OutOfMemory as error:
            running[0].stream.end(error)
            return []
        self._waiting.extendleft(reversed(running[self.sizer.size :]))
        return running[: self.sizer.size]

    def _turn(self, running: list[_Running]) -> None:
        decoder = self._models.decoder
        ready = [one for one in running if not one.unread and not one.stream.done()]
        for _ in self._models.parser.each(_Running.advance, ready):
            pass
        live = [one for one in running if not one.stream.done()]
        singles = [one for one in live if len(one.unread) == 1]

        def read(one: _Running) -> None:
            one.logits = decoder.read(one.context, one.unread[:CHUNK])
            one.unread = one.unread[CHUNK:]

        reading = [one for one in live if len(one.unread) > 1]
        if decoder.merges:
            self._models.parser.finish(read, reading)
        else:
            for one in reading:
                read(one)
        if singles:
            found = decoder.step([x.context for x in singles], [x.unread.pop() for x in singles])
            for one, logits in zip(singles, found, strict=True):
                one.logits = logits
