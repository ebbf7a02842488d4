"""A bag of words that corrects the encoder's logits.

The encoder trains on chosen windows. This linear model has seen every training sentence, and so
knows how often a phrase such as "let's go" comes to nothing.
"""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from hexad_summarize.detection.detector import Head
from hexad_summarize.text.sentences import Sentence

LEXICON_FILE = "lexicon.safetensors"
BUCKETS = 2**15
HEADS = [Head.ACTION, Head.DECISION, Head.REJECTED, Head.DEFERRED]
DENSER, LONG = 1.0, 2000  # a logit that fades to 0 at this many words
_TOKEN = re.compile(r"[\w']+|\?")


def word_ngrams(text: str) -> list[int]:
    """Its words and pairs of words, hashed."""
    tokens = _TOKEN.findall(text.lower())
    found = [*tokens, *map(" ".join, pairwise(tokens))]
    return sorted({zlib.crc32(each.encode()) % BUCKETS for each in found})


def features(sentences: Sequence[Sentence], logits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """By sentence and by each of `HEADS`: the encoder's logit, the n-grams', the speaker's turns
    as a share of the busiest speaker's (a chair has most), and a constant."""
    found = (word_ngrams(sentence.text) for sentence in sentences)
    lexical = np.array([weights[own].sum(0, float) / np.sqrt(len(own) or 1) for own in found])
    turns = Counter(speaker for speaker, _ in groupby(each.speaker for each in sentences))
    shares = np.array([[turns[each.speaker]] for each in sentences]) / max(turns.values())
    return np.stack(np.broadcast_arrays(logits[:, HEADS], lexical, shares, 1), axis=-1)


@dataclass(frozen=True)
class Lexicon:
    """`weights` has a row for each bucket, and `blend` one for each of `HEADS`."""

    weights: np.ndarray
    blend: np.ndarray

    def corrected(self, sentences: Sequence[Sentence], logits: np.ndarray) -> np.ndarray:
        """A copy of the logits, with the columns of `HEADS` blended."""
        found = logits.copy()
        found[:, HEADS] = (features(sentences, logits, self.weights) * self.blend).sum(-1)
        # The blend is fitted mostly on long calls, and a short meeting is denser in actions.
        found[:, Head.ACTION] += DENSER * max(1 - sum(x.length for x in sentences) / LONG, 0)
        return found
