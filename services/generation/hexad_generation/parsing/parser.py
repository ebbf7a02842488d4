"""Run the parser's encoder, which scores unit starts, tree splits and relations."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import wait
from typing import NamedTuple, TypeVar

import numpy as np

from hexad.cancellation import ThreadPool
from hexad.models.store import Bundle
from hexad.runtime import cores
from hexad.task import Progress
from hexad_generation.completion.decoder import log_softmax
from hexad_generation.config import DiscourseConfig
from hexad_generation.parsing import framing
from hexad_generation.parsing.framing import Ids, PairTokenizer
from hexad_generation.parsing.labels import SAME_UNIT, label_of
from hexad_generation.runtime.loading import ConvertedModel, GpuModel, open_network
from hexad_generation.runtime.networks import Cache

T = TypeVar("T")
U = TypeVar("U")
PASS_TOKENS = 256  # tokens of right sides in one pass; attention grows with the square of it
BATCH_TOKENS = 384  # of whole pairs in one pass; a CPU is fastest when a layer fits its cache
WIDTH_STEP = 4  # a pair is padded to a multiple of it
GPU_THREADS = 256  # so many passes can wait for a GPU together, and run as one


class EncodedLeft(NamedTuple):
    """A left side's length in tokens, and its key-value cache."""

    size: int
    cache: Cache


class Parser:
    """A bundle's encoder. On a CPU no score depends on the batch."""

    def __init__(
        self,
        bundle: Bundle,
        device: str,
        *,
        full_precision: bool = False,
        pass_per_core: bool = False,
    ):
        """`full_precision` skips 8-bit weights; `pass_per_core` suits many independent passes."""
        self.config = DiscourseConfig.of(bundle)
        self.classes = self.config.classes
        model: ConvertedModel | GpuModel
        if full_precision:
            model = ConvertedModel(self.config.encoder, bundle)
            self._network = model.full_precision(device)
        else:
            model = open_network(self.config.encoder, bundle, device)
            self._network = model.network(1 if pass_per_core else cores())
        self.pair_tokenizer = PairTokenizer(model.tokenizer)
        self.max_tokens = model.info.context - 4
        self.workers = GPU_THREADS if self._network.batches_threads else cores()
        self._threads = ThreadPool(self.workers)
        self._relations = np.array([name != SAME_UNIT for name in self.classes])

    def map(self, work: Callable[[T], U], items: Sequence[T]) -> Iterable[U]:
        """Map `work` over `items` on the parser's threads, in order."""
        return self._threads.map(work, items) if len(items) > 1 else map(work, items)

    def run_all(self, work: Callable[[T], None], items: Sequence[T]) -> None:
        """Run `work` on every item, and raise a failure only once all threads have finished."""
        for done in wait([self._threads.submit(work, item) for item in items]).done:
            done.result()

    def _run_rows(self, rows: Sequence[tuple[Ids, Ids]], width: int) -> tuple[np.ndarray, Cache]:
        """Each row is a left and a right side with their special tokens, padded to `width`."""
        ids, slots = np.zeros((len(rows), width), np.int64), np.arange(width)
        for row, (left, right) in zip(ids, rows, strict=True):
            row[: len(left) + len(right)] = left + right
        lefts = np.array([[len(left)] for left, _ in rows])
        sizes = np.array([[len(left) + len(right)] for left, right in rows])
        seen = np.where(slots < lefts, lefts, sizes)  # how many tokens each one attends to
        attends = np.pad(slots < seen[:, :, None], [(0, 0), (0, 0), (1, 0)])
        past = self._network.cache(len(rows), 1)  # a runtime may refuse an empty array
        return self._network(ids, slots * (slots < sizes), attends, slots, past)

    def run_pairs(
        self,
        pairs: Sequence[tuple[Ids, Ids]],
        read: Callable[[np.ndarray], T],
        progress: Progress = lambda _: None,
    ) -> list[T]:
        """Return what `read` makes of each right side's outputs, [token, classes + 2].

        Pairs of one padded width share a pass. That width depends on the pair alone, since rounding
        to 8 bits would magnify the tiny differences that come of padding to another's length.
        """
        framed = [(self.pair_tokenizer.left(a), self.pair_tokenizer.right(b)) for a, b in pairs]
        by_width = defaultdict(list)
        for index, (left, right) in enumerate(framed):
            by_width[-((len(left) + len(right)) // -WIDTH_STEP) * WIDTH_STEP].append(index)
        passes = []
        for width, own in sorted(by_width.items(), reverse=True):
            rows = 1 if self._network.batches_threads else max(1, BATCH_TOKENS // width)
            passes += [(width, own[at : at + rows]) for at in range(0, len(own), rows)]

        def run(one: tuple[int, list[int]]) -> dict[int, T]:
            rows = [framed[index] for index in one[1]]
            outputs = zip(one[1], rows, self._run_rows(rows, one[0])[0], strict=True)
            return {index: read(x[len(a) : len(a) + len(b)]) for index, (a, b), x in outputs}

        found: dict[int, T] = {}
        for some in self.map(run, passes):
            found |= some
            progress(len(some) / len(pairs))
        return [found[index] for index in range(len(pairs))]

    def run_pair(self, left: Ids, right: Ids) -> np.ndarray:
        """Return the right side's outputs, [token, classes + 2], special tokens included."""
        return self.run_pairs([(left, right)], np.asarray)[0]

    def encode(self, left: Ids) -> EncodedLeft:
        """Encode a left side once, for `run_rights`."""
        left = self.pair_tokenizer.left(left)
        return EncodedLeft(len(left), self._run_rows([(left, [])], len(left))[1])

    def run_rights(self, left: EncodedLeft, rights: Sequence[Ids]) -> list[np.ndarray]:
        """Return what `run_pair` would for each right side, reusing the left side's cache."""
        rights, found = [self.pair_tokenizer.right(right) for right in rights], []
        count = max(1, PASS_TOKENS // max(map(len, rights), default=1))
        for start in range(0, len(rights), count):
            some = rights[start : start + count]
            sizes, ids = [len(right) for right in some], np.concatenate(some)
            positions, attends = (x[None, left.size :] for x in framing.layout(left.size, sizes))
            outputs, _ = self._network(
                ids[None], positions, attends, np.arange(len(ids)), left.cache
            )
            found += np.split(outputs[0], np.cumsum(sizes)[:-1])
        return found

    def log_probabilities(self, outputs: np.ndarray) -> np.ndarray:
        """Return each class's log-probability from a pair's outputs, excluding Same-Unit."""
        return log_softmax(np.where(self._relations, framing.relation_logits(outputs), -np.inf))

    def scores(self, logits: np.ndarray) -> dict[str, float]:
        """Probabilities by label, the likeliest first."""
        found: dict[str, float] = {}
        for name, share in zip(self.classes, np.exp(log_softmax(logits)).tolist(), strict=True):
            found[label_of(name)] = found.get(label_of(name), 0) + share
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def relation(self, outputs: np.ndarray) -> dict[str, float]:
        """Return each label's probability but Same-Unit's from a pair's outputs, best first."""
        scores = self.scores(self.log_probabilities(outputs))
        return {label: round(score, 6) for label, score in scores.items() if label != SAME_UNIT}
