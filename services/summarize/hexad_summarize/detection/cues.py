"""A second opinion on actions in long meetings, in models that 0.1.0 trained.

Later models have a `lexicon` in its place.
"""

import zlib
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hexad_summarize.text.people import People
from hexad_summarize.text.sentences import Sentence
from hexad_summarize.text.words import WORD

CUES_FILE = "cues.safetensors"
BUCKETS = 2**15
LONG_MEETING = 1200  # words


def ngrams(text: str) -> list[int]:
    """The runs of three to five letters in its words, hashed."""
    return sorted({bucket for word in WORD.findall(text.lower()) for bucket in _runs(f" {word} ")})


@lru_cache(65536)
def _runs(word: str) -> list[int]:
    runs = (word[at : at + size] for size in (3, 4, 5) for at in range(len(word) - size + 1))
    return [zlib.crc32(run.encode()) % BUCKETS for run in runs]


def is_long(sentences: Sequence[Sentence]) -> bool:
    return sum(sentence.length for sentence in sentences) >= LONG_MEETING


def features(
    sentences: Sequence[Sentence], logits: np.ndarray, people: People, weights: np.ndarray
) -> np.ndarray:
    """The encoder's logit, the n-grams', the wrap-up, length, naming a speaker, and a constant."""
    lengths = np.array([sentence.length for sentence in sentences])
    found = (ngrams(sentence.text) for sentence in sentences)
    lexical = [weights[own].sum(dtype=float) / np.sqrt(len(own) or 1) for own in found]
    wrap_up = np.clip((lengths.cumsum() / lengths.sum() - 0.7) / 0.2, 0, 1)
    names = [people.names_a_speaker(sentence.text) for sentence in sentences]
    return np.column_stack([logits, lexical, wrap_up, np.log(lengths), names, np.ones(len(names))])
