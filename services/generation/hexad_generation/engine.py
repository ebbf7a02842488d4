"""The running batch. Completions join and leave it between any two tokens."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np

from hexad.task import Stream
from hexad_generation.completion import Completion, Steps
from hexad_generation.decoder import CHUNK, Context
from hexad_generation.framing import Ids
from hexad_generation.requests import Completed
from hexad_generation.steering import Models

MOST = 16  # at once


@dataclass(eq=False)
class _Running:
    context: Context
    steps: Steps
    stream: Stream[Completed]
    unread: Ids = field(default_factory=list)  # what the language model has yet to be given
    logits: np.ndarray | None = None

    def advance(self) -> None:
        """Choose the next token. A failure is this completion's alone."""
        try:
            ids = next(self.steps) if self.logits is None else self.steps.send(self.logits)
            self.unread = self.context.unread(ids)
        except StopIteration as finished:
            self.stream.end(finished.value)
        except Exception as error:
            self.stream.end(error)


class Engine:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._waiting: deque[_Running] = deque()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="generation")

    def add(self, completion: Completion, stream: Stream[Completed]) -> None:
        self._waiting.append(_Running(completion.context, completion.steps(), stream))
        self._thread.submit(self._drain)

    def _drain(self) -> None:
        running: list[_Running] = []
        while running or self._waiting:
            while self._waiting and len(running) < MOST:
                running.append(self._waiting.popleft())
            try:
                self._turn(running)
            except Exception as error:
                for one in running:
                    one.stream.end(error)
            running = [one for one in running if not one.stream.done()]
        self._models.decoder.rest()

    def _turn(self, running: list[_Running]) -> None:
        decoder = self._models.decoder
        ready = [one for one in running if not one.unread and not one.stream.done()]
        for _ in self._models.parser.each(_Running.advance, ready):
            pass
        live = [one for one in running if not one.stream.done()]
        singles = [one for one in live if len(one.unread) == 1]
        for one in live:
            if len(one.unread) > 1:
                one.logits = decoder.read(one.context, one.unread[:CHUNK])
                one.unread = one.unread[CHUNK:]
        if singles:
            found = decoder.step([x.context for x in singles], [x.unread.pop() for x in singles])
            for one, logits in zip(singles, found, strict=True):
                one.logits = logits
