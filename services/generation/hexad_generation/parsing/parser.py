"""The parser's encoder at work: where units start, and how two of them relate."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple, TypeVar

import numpy as np

from hexad.models.store import Bundle
from hexad.runtime import cores
from hexad_generation.completion.decoder import log_softmax
from hexad_generation.config import DiscourseConfig
from hexad_generation.parsing import framing
from hexad_generation.parsing.framing import Framer, Ids
from hexad_generation.parsing.labels import SAME_UNIT, label_of
from hexad_generation.runtime.loading import Converted, Unconverted, open_network
from hexad_generation.runtime.networks import Cache

T = TypeVar("T")
U = TypeVar("U")
PASS = 256  # tokens of right sides in one pass; attention grows with the square of it
GPU_THREADS = 256  # so many passes can wait for a GPU together, and run as one


class Left(NamedTuple):
    """A left side, encoded."""

    size: int
    cache: Cache


class Parser:
    """A pass holds one record's text alone, so on a CPU no score depends on the rest of a batch."""

    def __init__(self, bundle: Bundle, device: str, *, exact: bool = False, wide: bool = False):
        """`wide` gives a pass to each core, which suits many independent passes best."""
        self.design = DiscourseConfig.of(bundle)
        self.classes = self.design.classes
        found: Converted | Unconverted
        if exact:
            found = Converted(self.design.encoder, bundle)
            self._network = found.exact(device)
        else:
            found = open_network(self.design.encoder, bundle, device)
            self._network = found.network(1 if wide else cores())
        self.framer, self.most_tokens = Framer(found.tokenizer), found.info.context - 4
        self._nothing = self._network.cache(1, 1)  # a runtime may refuse an empty array
        self.workers = GPU_THREADS if self._network.merges else cores()
        self._threads = ThreadPoolExecutor(self.workers)
        self._relations = np.array([name != SAME_UNIT for name in self.classes])

    def each(self, work: Callable[[T], U], items: Sequence[T]) -> Iterable[U]:
        return self._threads.map(work, items) if len(items) > 1 else map(work, items)

    def finish(self, work: Callable[[T], None], items: Sequence[T]) -> None:
        """As `each`, but a failure is raised only when no thread is at work any more."""
        for done in wait([self._threads.submit(work, item) for item in items]).done:
            done.result()

    def _afresh(self, left: Ids, rights: list[Ids]) -> tuple[np.ndarray, Cache]:
        positions, sees = framing.layout(len(left), [len(right) for right in rights])
        ids, wanted = np.concatenate([left, *rights]), np.arange(len(positions))
        sees = np.pad(sees, [(0, 0), (1, 0)])
        return self._network(ids[None], positions[None], sees[None], wanted, self._nothing)

    def pair(self, left: Ids, right: Ids) -> np.ndarray:
        """The outputs for the right side's tokens and the two marks around them."""
        left = self.framer.left(left)
        return self._afresh(left, [self.framer.right(right)])[0][0, len(left) :]

    def encode(self, left: Ids) -> Left:
        left = self.framer.left(left)
        return Left(len(left), self._afresh(left, [])[1])

    def after(self, left: Left, rights: Sequence[Ids]) -> list[np.ndarray]:
        """As `pair`, for many right sides, with the left's keys and values from its cache."""
        rights, found = [self.framer.right(right) for right in rights], []
        count = max(1, PASS // max(map(len, rights), default=1))
        for start in range(0, len(rights), count):
            some = rights[start : start + count]
            sizes, ids = [len(right) for right in some], np.concatenate(some)
            positions, sees = (x[None, left.size :] for x in framing.layout(left.size, sizes))
            outputs, _ = self._network(ids[None], positions, sees, np.arange(len(ids)), left.cache)
            found += np.split(outputs[0], np.cumsum(sizes)[:-1])
        return found

    def log_probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """For each class, given that the two sides are units of their own."""
        return log_softmax(np.where(self._relations, framing.pooled(outputs), -np.inf))

    def scores(self, logits: np.ndarray) -> dict[str, float]:
        """Probabilities by label, the likeliest first."""
        found: dict[str, float] = {}
        for name, share in zip(self.classes, np.exp(log_softmax(logits)).tolist(), strict=True):
            found[label_of(name)] = found.get(label_of(name), 0) + share
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def relation(self, outputs: np.ndarray) -> dict[str, float]:
        scores = self.scores(self.log_probabilities(outputs))
        return {label: round(score, 6) for label, score in scores.items() if label != SAME_UNIT}
