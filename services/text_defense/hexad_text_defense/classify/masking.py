"""Choose the words to hide in a copy of a text."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

from hexad_text_defense.classify.lexicon import Lexicon
from hexad_text_defense.words import WORD

IN_VOCABULARY = 2  # a word that the filler knows counts as seen this many more times


@dataclass(frozen=True)
class Masked:
    between: Sequence[str]  # the text before, between and after the masks
    hidden: Sequence[str]  # what each mask covers, or "" where the filler must not learn of it
    random: np.random.Generator


class Maskable:
    """A text, and the chance that each of its words is masked: from `rate` for a common word up
    to `rare_rate` for one never seen. Attacks swap in typos and words that training lacked."""

    def __init__(
        self, text: str, lexicon: Lexicon, known: Container[str], rate: float, rare_rate: float
    ) -> None:
        self.parts = WORD.split(text)  # the words are at the odd places
        words = [word.lower() for word in self.parts[1::2]]
        seen = np.array([lexicon.count(word) + IN_VOCABULARY * (word in known) for word in words])
        self.chances = rate + max(rare_rate - rate, 0) / (1 + seen)

    def draw(self, random: np.random.Generator) -> Masked:
        """Systematic sampling in a random order: every copy masks as many words, give or take 1."""
        order = random.permutation(len(self.chances))
        reached = np.floor(random.random() + np.cumsum(self.chances[order]))
        places = (2 * np.sort(order[np.diff(reached, prepend=0) > 0]) + 1).tolist()
        spans = zip([-1, *places], [*places, len(self.parts)], strict=True)
        between = ["".join(self.parts[start + 1 : end]) for start, end in spans]
        return Masked(between, [self.parts[place] for place in places], random)
