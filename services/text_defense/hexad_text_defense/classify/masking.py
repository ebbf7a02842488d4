"""Choose the words to mask in a copy of a text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hexad_text_defense.classify.config import Method
from hexad_text_defense.classify.spelling import Dictionary, cased_like
from hexad_text_defense.words import WORD


@dataclass(frozen=True)
class Mask:
    """One masked word."""

    word: str = ""  # left empty where the fill must not depend on it
    corrections: Sequence[str] = ()  # if it is misspelt, the only fills allowed


@dataclass(frozen=True)
class Masked:
    """A copy of a text with masks in it."""

    between: Sequence[str]  # the text before, between and after the masks
    masks: Sequence[Mask]
    random: np.random.Generator


class Maskable:
    """A text, and each word's probability of being masked.

    That is `method.rate` for a common word and rises to `method.rare_rate` for a rare one, since
    attacks swap in rare words. With `method.spelling`, a misspelling is always corrected.
    """

    def __init__(self, text: str, dictionary: Dictionary, method: Method) -> None:
        self.parts = WORD.split(text)  # the words are at the odd places
        words = [word.lower() for word in self.parts[1::2]]
        self.corrections = [dictionary.corrections(x) if method.spelling else () for x in words]
        # An unknown word of another script is no attack, and English fills would only garble it.
        frequency = np.array(
            [dictionary.frequency(x) or (0 if x.isascii() else np.inf) for x in words]
        )
        self.rates = method.rate + max(method.rare_rate - method.rate, 0) / (1 + frequency)
        self.misspelt = np.array([bool(x) for x in self.corrections], bool)
        self.misspelt &= bool(method.rate or method.rare_rate)  # no masks: the text as it is

    def draw(self, random: np.random.Generator, *, real_words: bool = True) -> Masked:
        """A copy; without `real_words`, one in which only misspellings are masked.

        Sampling is systematic, in a random order: every copy masks as many words, give or take 1.
        """
        order = random.permutation(len(self.rates))
        rates = self.rates * real_words * ~self.misspelt
        reached = np.floor(random.random() + np.cumsum(rates[order]))
        chosen, parts = self.misspelt.copy(), list(self.parts)
        chosen[order[np.diff(reached, prepend=0) > 0]] = True
        masks = {}
        for index in np.flatnonzero(chosen).tolist():
            place, corrections = 2 * index + 1, self.corrections[index]
            if len(corrections) == 1:  # there is nothing to ask the masked language model
                parts[place] = cased_like(corrections[0], parts[place])
            else:
                masks[place] = Mask(parts[place], corrections)
        spans = zip([-1, *masks], [*masks, len(parts)], strict=True)
        between = ["".join(parts[start + 1 : end]) for start, end in spans]
        return Masked(between, [*masks.values()], random)
