"""Refill masked words with a masked language model."""

from collections.abc import Iterator, Sequence
from itertools import chain
from string import ascii_lowercase

import numpy as np

from hexad_text_defense.classify.masking import Masked
from hexad_text_defense.runtime.info import Ids
from hexad_text_defense.runtime.networks import Network

CHOICES = 20  # fills are sampled from the likeliest so many
NEAR_SPELLING = 12  # added to the logit of a word that is one slip from an unknown word
MASKS_AT_ONCE = 1024  # each has a logit for the whole vocabulary, so this bounds the memory


class Filler:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.ids = np.array(list(network.info.words))
        self.words = list(network.info.words.values())
        self.known = {word: index for index, word in enumerate(self.words)}

    def fill(self, copies: Sequence[Masked], temperature: float, spelling: bool) -> list[str]:
        logits, texts = self._logits(copies), []
        for copy in copies:
            fills = (
                self._choose(next(logits), word, copy.random, temperature, spelling)
                for word in copy.hidden
            )
            texts.append("".join(chain(*zip(copy.between, [*fills, ""], strict=True))))
        return texts

    def windows(self, copy: Masked) -> list[Ids]:
        """The parts are tokenised apart, with one mask for a word however long it was."""
        first, *others = self.network.encode([part.rstrip() for part in copy.between])
        mask = self.network.info.mask
        assert mask is not None
        return self.network.windows([*first, *chain(*([mask, *ids] for ids in others))])

    def _logits(self, copies: Sequence[Masked]) -> Iterator[np.ndarray]:
        waiting: list[Ids] = []
        masks = 0
        for window in chain.from_iterable(map(self.windows, copies)):
            if count := window.count(self.network.info.mask or 0):
                waiting.append(window)
                masks += count
            if masks >= MASKS_AT_ONCE:
                yield from chain.from_iterable(self.network.run(waiting))
                waiting, masks = [], 0
        yield from chain.from_iterable(self.network.run(waiting))

    def _choose(
        self,
        logits: np.ndarray,
        hidden: str,
        random: np.random.Generator,
        temperature: float,
        spelling: bool,
    ) -> str:
        logits, word = logits.take(self.ids), hidden.lower()
        if spelling and 2 < len(word) < 30 and word not in self.known:
            near = [self.known[x] for x in _slips(word) if x in self.known]
            logits[near] += NEAR_SPELLING
        best = np.sort(np.argpartition(-logits, min(CHOICES, len(logits) - 1))[:CHOICES])
        fill = self.words[
            best[np.argmax(logits[best] + temperature * random.gumbel(size=len(best)))]
        ]
        return fill[0].upper() + fill[1:] if hidden[:1].isupper() else fill


def _slips(word: str) -> Iterator[str]:
    """With a letter dropped, swapped with the next, changed or added."""
    for cut in range(len(word) + 1):
        start, rest = word[:cut], word[cut:]
        yield start + rest[1:]
        yield start + rest[1::-1] + rest[2:]
        for letter in ascii_lowercase:
            yield start + letter + rest[1:]
            yield start + letter + rest
