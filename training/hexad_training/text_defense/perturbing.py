"""Our own attacks, for training and for testing on text that comes with none."""

from collections.abc import Sequence
from functools import cache
from typing import Self

import numpy as np

from hexad.models.pretrained import Pretrained
from hexad.models.store import Bundle
from hexad_text_defense.classify.lexicon import Lexicon, label_pmi
from hexad_text_defense.runtime.torch_networks import info_of
from hexad_text_defense.words import WORD
from hexad_training.text_defense.search_attack import typos

NEIGHBOURS = 30
PRIOR = 4  # pseudo-counts, which draw a rare word's PMI with a label towards 0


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
        urge = 4 * self.pmi(words, label) + random.gumbel(size=len(words))
        misspell, count = random.random() < 0.4, 1 + int(random.uniform(0, 0.25) * len(words))
        for place in [x for x in np.argsort(-urge) if len(words[x]) > 2][:count]:
            near = [] if misspell else self.neighbours(words[place], label)
            choices = near or typos(parts[2 * place + 1], random)
            parts[2 * place + 1] = choices[random.integers(len(choices))]
        return "".join(parts)

    def pmi(self, words: Sequence[str], label: int) -> np.ndarray:
        """Each word's pointwise mutual information with the label."""
        return label_pmi(self.lexicon.table(words), self.shares, PRIOR)[:, label]

    def _neighbours(self, word: str, label: int) -> list[str]:
        """Opposites lie close too, so words that point away from the label are left out."""
        if word not in self.index:
            return []
        order = np.argsort(-(self.vectors @ self.vectors[self.index[word]]))
        near = [self.words[index] for index in order[1 : NEIGHBOURS + 1]]
        return [x for x, pmi in zip(near, self.pmi(near, label), strict=True) if pmi > -0.15]
