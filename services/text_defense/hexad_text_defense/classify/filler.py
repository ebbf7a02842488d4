"""Refill masked words with a masked language model."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from hexad_text_defense.classify.masking import Mask, Masked
from hexad_text_defense.classify.spelling import cased_like
from hexad_text_defense.runtime.info import Ids
from hexad_text_defense.runtime.networks import Network

TOP_K = 20  # fills are sampled from the likeliest so many
MASKS_AT_ONCE = 1024  # each has a logit for the whole vocabulary, so this bounds the memory


class Filler:
    """Fills each mask with one whole word of a masked language model's vocabulary."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.ids = np.array(list(network.info.words))
        self.words = list(network.info.words.values())
        self.known = {word: index for index, word in enumerate(self.words)}

    def fill(self, copies: Sequence[Masked], temperature: float) -> list[str]:
        """The text of each copy, with fills sampled at `temperature`; 0 takes the likeliest."""
        logits, texts = self._logits(copies), []
        for copy in copies:
            fills = (
                self._choose(next(logits), mask, copy.random, temperature) for mask in copy.masks
            )
            texts.append("".join(chain(*zip(copy.between, [*fills, ""], strict=True))))
        return texts

    def windows(self, copy: Masked) -> list[Ids]:
        """A copy's token ids, with one mask token for a word however long it was."""
        first, *others = self.network.encode([part.rstrip() for part in copy.between])
        mask = self.network.info.mask
        assert mask is not None
        return self.network.windows([*first, *chain(*([mask, *ids] for ids in others))])

    def _logits(self, copies: Sequence[Masked]) -> Iterator[np.ndarray]:
        waiting: list[Ids] = []
        masks = 0
        for window in chain.from_iterable(self.windows(x) for x in copies if x.masks):
            if count := window.count(self.network.info.mask or 0):
                waiting.append(window)
                masks += count
            if masks >= MASKS_AT_ONCE:
                yield from chain.from_iterable(self.network.run(waiting))
                waiting, masks = [], 0
        yield from chain.from_iterable(self.network.run(waiting))

    def _choose(
        self, logits: np.ndarray, mask: Mask, random: np.random.Generator, temperature: float
    ) -> str:
        logits = logits.take(self.ids)
        if not mask.corrections:
            best = np.sort(np.argpartition(-logits, min(TOP_K, len(logits) - 1))[:TOP_K])
        elif not len(
            best := np.array([self.known[x] for x in mask.corrections if x in self.known])
        ):
            return cased_like(mask.corrections[0], mask.word)
        noise = temperature * random.gumbel(size=len(best))
        return cased_like(self.words[best[np.argmax(logits[best] + noise)]], mask.word)
