"""Near-synonyms for TextFooler: a word's neighbours under a sentence encoder."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from hexad.models.cache import built
from hexad_text_defense.classify.spelling import english
from hexad_text_defense.runtime.networks import Network
from hexad_training.summarize.bases import EMBEDDER

SIMILARITY = EMBEDDER.model_copy(update={"role": "encoder"})
VOCABULARY = 25_000  # the commonest English words
NEIGHBOURS, LEAST_COSINE = 12, 0.62
PREFIXES = ("un", "in", "im", "il", "ir", "dis", "non", "anti", "mis")
# Antonyms are near neighbours too. These pairs give the direction in which they differ.
POSITIVE = "good best better success happy love pleasant beautiful win strong right easy"
NEGATIVE = "bad worst worse failure sad hate unpleasant ugly lose weak wrong hard"
MOST_POLARITY_SHIFT = 0.14
VECTORS = "vectors.npy"


def _vocabulary() -> list[str]:
    words = (word for word in english() if len(word) > 2 and word.isalpha() and word.isascii())
    return sorted(words, key=lambda word: (-english()[word], word))[:VOCABULARY]


@cache
def _encoder() -> Network:
    return Network.on_torch(SIMILARITY, *SIMILARITY.load_base(Path()), "cpu")


def _embedded(words: Sequence[str]) -> np.ndarray:
    vectors = _encoder().means(words)[:, 1]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def embed_vocabulary(folder: Path, _source: str) -> None:
    """Write the vocabulary's unit vectors into `folder`, for the cache."""
    np.save(folder / VECTORS, _embedded(_vocabulary()).astype(np.float16))


class Synonyms:
    """Called with a lower-case word, it gives up to 12 of its neighbours, the nearest first.

    Antonyms are left out as far as an affix or a shift in polarity shows them.
    """

    def __init__(self) -> None:
        self.words = _vocabulary()
        identity = [SIMILARITY.model_dump(), self.words]
        folder = built("synonyms", identity, f"{__name__}:embed_vocabulary", __file__)
        self.vectors = np.load(folder / VECTORS).astype(np.float32)
        axis = (_embedded(POSITIVE.split()) - _embedded(NEGATIVE.split())).mean(0)
        self.axis = axis / np.linalg.norm(axis)
        self._near = cache(self._neighbours)

    def __call__(self, word: str, _: np.random.Generator) -> list[str]:
        return self._near(word)

    def _neighbours(self, word: str) -> list[str]:
        (vector,) = _embedded([word])
        cosines = self.vectors @ vector
        order = np.argsort(-cosines, kind="stable")[: 3 * NEIGHBOURS]
        order = order[np.abs((self.vectors[order] - vector) @ self.axis) < MOST_POLARITY_SHIFT]
        near = (self.words[index] for index in order if cosines[index] >= LEAST_COSINE)
        return [x for x in near if x != word and _negated(x) == _negated(word)][:NEIGHBOURS]


def _negated(word: str) -> bool:
    if word.endswith("less") and len(word) > 6:
        return True
    return any(word.startswith(x) and word[len(x) :] in english() for x in PREFIXES)
