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
    counts: dict[str, list[int]]
    labels: int

    @classmethod
    def parse(cls, stored: bytes) -> Self:
        return cls(**orjson.loads(gzip.decompress(stored)))

    def stored(self) -> bytes:
        return gzip.compress(orjson.dumps(self, option=orjson.OPT_SORT_KEYS), mtime=0)

    def add(self, rows: Iterable[tuple[str, int]]) -> None:
        for text, label in rows:
            for word in set(keys(text)):
                self.counts.setdefault(word, [0] * self.labels)[label] += 1

    def count(self, word: str) -> int:
        return sum(self.counts.get(word, ()))

    def shares(self) -> np.ndarray:
        """Each label's, of all the counts."""
        totals = np.sum([*self.counts.values(), [1] * self.labels], 0)
        return totals / totals.sum()

    def table(self, words: Sequence[str]) -> np.ndarray:
        unseen = [0] * self.labels
        rows = [self.counts.get(word, unseen) for word in words]
        return np.array(rows, float).reshape(-1, self.labels)


def leanings(counts: np.ndarray, shares: np.ndarray, prior: float) -> np.ndarray:
    """How much a word points to each label, drawn towards none as if by `prior` more texts."""
    return np.log((counts + prior * shares) / (counts.sum(-1, keepdims=True) + prior) / shares)
