"""Our own attacks, for training and for testing on text that comes with none."""

from collections.abc import Sequence
from functools import cache
from string import ascii_lowercase
from typing import Self

import numpy as np

from hexad.models.pretrained import Pretrained
from hexad.models.store import Bundle
from hexad_text_defense.classify.lexicon import Lexicon, leanings
from hexad_text_defense.runtime.torch_networks import info_of
from hexad_text_defense.words import WORD

NEIGHBOURS = 30
PRIOR = 4  # texts, by which a rare word's leaning is drawn towards none


class Perturber:
    """Replaces the words that most point to the label, with typos or with words nearby in
    meaning. It queries no model, so it is weaker than an attack that searches."""

    def __init__(self, lexicon: Lexicon, words: Sequence[str], vectors: np.ndarray) -> None:
        self.lexicon, self.words = lexicon, words
        self.index = {word: index for index, word in enumerate(words)}
        self.vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        self.shares = lexicon.shares()
        self.neighbours = cache(self._neighbours)

    @classmethod
    def of(cls, filler: Pretrained, bundle: Bundle, lexicon: Lexicon) -> Self:
        """With the words of a filler, and their vectors."""
        model, tokenizer = filler.load(bundle)
        words = info_of(filler, model, tokenizer).words
        vectors = model.get_input_embeddings().weight.detach().numpy()[list(words)]
        return cls(lexicon, list(words.values()), vectors)

    def __call__(self, text: str, label: int, random: np.random.Generator) -> str:
        parts = WORD.split(text)
        words = [word.lower() for word in parts[1::2]]
        urge = 4 * self.leaning(words, label) + random.gumbel(size=len(words))
        typos, count = random.random() < 0.4, 1 + int(random.uniform(0, 0.25) * len(words))
        for place in [x for x in np.argsort(-urge) if len(words[x]) > 2][:count]:
            near = [] if typos else self.neighbours(words[place], label)
            parts[2 * place + 1] = (
                near[random.integers(len(near))] if near else _typo(parts[2 * place + 1], random)
            )
        return "".join(parts)

    def leaning(self, words: Sequence[str], label: int) -> np.ndarray:
        return leanings(self.lexicon.table(words), self.shares, PRIOR)[:, label]

    def _neighbours(self, word: str, label: int) -> list[str]:
        """Opposites lie close too, so words that lean away from the label are left out."""
        if word not in self.index:
            return []
        order = np.argsort(-(self.vectors @ self.vectors[self.index[word]]))
        near = [self.words[index] for index in order[1 : NEIGHBOURS + 1]]
        return [x for x, lean in zip(near, self.leaning(near, label), strict=True) if lean > -0.15]


def _typo(word: str, random: np.random.Generator) -> str:
    cut, letter = random.integers(len(word) - 1), ascii_lowercase[random.integers(26)]
    start, rest = word[:cut], word[cut:]
    slips = rest[1:], rest[1::-1] + rest[2:], letter + rest[1:], letter + rest
    return start + slips[random.integers(len(slips))]
