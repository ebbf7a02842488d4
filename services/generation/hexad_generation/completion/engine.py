"""Continuous batching: completions join and leave the batch between any two tokens."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np

from hexad.runtime.batch_sizing import BatchSizer
from hexad.runtime.device import OutOfMemory, accelerated, out_of_memory
from hexad.task import Stream
from hexad_generation.completion.decoder import PREFILL_CHUNK, DecoderState
from hexad_generation.completion.schemas import CompletionResult
from hexad_generation.completion.sequence import Completion, Steps
from hexad_generation.completion.steering import Models
from hexad_generation.parsing.framing import Ids

MAX_BATCH = 16  # at once on a CPU
CACHE_BYTES = 0.7e9  # for all their caches on a CPU; past it, later texts wait
TEXT_BYTES = 64e6  # of a GPU's memory, for a text's cache and its copies


@dataclass(eq=False)
class _Running:
    state: DecoderState
    steps: Steps
    stream: Stream[CompletionResult]
    ids: Ids = field(default_factory=list)  # the whole text so far
    unread: Ids = field(default_factory=list)  # what the language model has yet to be given
    logits: np.ndarray | None = None

    def advance(self) -> None:
        """Choose the next token. A failure is this completion's alone."""
        try:
            ids = next(self.steps) if self.logits is None else self.steps.send(self.logits)
            self.ids, self.unread = ids, self.state.rewind(ids)
        except StopIteration as finished:
            self.stream.end(finished.value)
        except Exception as error:
            self.stream.end(error)

    def preempt(self) -> None:
        """Free its cache; it is prefilled again later, and goes on from where it was."""
        self.state.ids, self.state.cache, self.unread = [], None, list(self.ids)


class Engine:
    """Runs all completions on one thread, and halves the batch when memory runs out."""

    def __init__(self, models: Models, device: str) -> None:
        self._models, self.sizer = models, BatchSizer(device, MAX_BATCH, TEXT_BYTES)
        self._room = np.inf if accelerated(device) else CACHE_BYTES
        self._waiting: deque[_Running] = deque()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="generation")

    def add(self, completion: Completion, stream: Stream[CompletionResult]) -> None:
        """Queue a completion; its text and result, or its error, arrive on `stream`."""
        self._waiting.append(_Running(completion.state, completion.steps(), stream))
        self._thread.submit(self._drain)

    def _drain(self) -> None:
        running: list[_Running] = []
        while running or self._waiting:
            while self._waiting and len(running) < self.sizer.size:
                running.append(self._waiting.popleft())
            full = False
            try:
                self._step(running)
            except Exception as error:
                if not (full := out_of_memory(error)):
                    for sequence in running:
                        sequence.stream.end(error)
            running = [sequence for sequence in running if not sequence.stream.done()]
            if full and running:
                running = self._halve_batch(running)
        self._models.decoder.release()

    def _halve_batch(self, running: list[_Running]) -> list[_Running]:
        """After memory ran out, the later half waits for room."""
        self._models.decoder.release()
        for sequence in running:
            sequence.preempt()
        try:
            self.sizer.halve(len(running))
        except OutOfMemory as error:
            running[0].stream.end(error)
            return []
        self._waiting.extendleft(reversed(running[self.sizer.size :]))
        return running[: self.sizer.size]

    def _step(self, running: list[_Running]) -> None:
        decoder = self._models.decoder
        ready = [
            sequence for sequence in running if not sequence.unread and not sequence.stream.done()
        ]
        for _ in self._models.parser.map(_Running.advance, ready):
            pass
        live = [sequence for sequence in running if not sequence.stream.done()]
        for sequence in set(running).difference(live):
            sequence.state.cache = None
        totals = accumulate(decoder.cache_bytes(sequence.state) for sequence in live)
        live = live[: max(1, sum(total <= self._room for total in totals))]
        decoding = [sequence for sequence in live if len(sequence.unread) == 1]

        def read(sequence: _Running) -> None:
            sequence.logits = decoder.read(sequence.state, sequence.unread[:PREFILL_CHUNK])
            sequence.unread = sequence.unread[PREFILL_CHUNK:]

        prefilling = [sequence for sequence in live if len(sequence.unread) > 1]
        if decoder.batches_threads:
            self._models.parser.run_all(read, prefilling)
        else:
            for sequence in prefilling:
                read(sequence)
        if decoding:
            found = decoder.step([x.state for x in decoding], [x.unread.pop() for x in decoding])
            for sequence, logits in zip(decoding, found, strict=True):
                sequence.logits = logits
