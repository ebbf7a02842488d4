"""How many training texts of each label hold each word."""

import gzip
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import orjson

from hexad_text_defense.words import keys


@dataclass(frozen=True)
class Lexicon:
    """For each lower-case word, its document frequency under each of the `labels`."""

    counts: dict[str, list[int]]
    labels: int

    @classmethod
    def parse(cls, stored: bytes) -> Self:
        """The lexicon that `stored` wrote."""
        return cls(**orjson.loads(gzip.decompress(stored)))

    def stored(self) -> bytes:
        """Gzipped JSON, the same for the same counts."""
        return gzip.compress(orjson.dumps(self, option=orjson.OPT_SORT_KEYS), mtime=0)

    def add(self, rows: Iterable[tuple[str, int]]) -> None:
        """Count the words of texts, each given with its label's index."""
        for text, label in rows:
            for word in set(keys(text)):
                self.counts.setdefault(word, [0] * self.labels)[label] += 1

    def count(self, word: str) -> int:
        """The training texts that hold `word`."""
        return sum(self.counts.get(word, ()))

    def shares(self) -> np.ndarray:
        """Each label's share of all the counts."""
        totals = np.sum([*self.counts.values(), [1] * self.labels], 0)
        return totals / totals.sum()

    def table(self, words: Sequence[str]) -> np.ndarray:
        """The counts, with a row for each word and a column for each label."""
        unseen = [0] * self.labels
        rows = [self.counts.get(word, unseen) for word in words]
        return np.array(rows, float).reshape(-1, self.labels)


def label_pmi(counts: np.ndarray, shares: np.ndarray, prior: float) -> np.ndarray:
    """Pointwise mutual information of words and labels, smoothed by `prior` pseudo-counts."""
    return np.log((counts + prior * shares) / (counts.sum(-1, keepdims=True) + prior) / shares)
