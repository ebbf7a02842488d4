"""Score each sentence in its context: is it an action, a decision, worth summarising?"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from string import ascii_uppercase
from typing import Self

import numpy as np
from safetensors.numpy import load
from tokenizers import Tokenizer

from hexad.models.store import Bundle
from hexad_summarize.text.sentences import Sentence

HEADS_FILE = "heads.safetensors"
BEFORE, SCORED, AFTER = 56, 272, 32  # a window's tokens: context, what it scores, context
LONGEST = 140  # tokens of a sentence; only text such as a pasted key has more
Encode = Callable[[Iterable[list[int]]], Iterable[np.ndarray]]  # token ids to a vector for each


class Head(IntEnum):
    ACTION = 0
    DECISION = 1
    SALIENT = 2
    CONTINUES = 3  # it belongs to the same action or decision as one just before it
    TOPIC = 4  # it opens one


class Framer:
    """Lays sentences out for the encoder. Speakers become letters, so no name or role is a cue."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # "</s>" in a transcript is text
        self._first, self._last = tokenizer.encode("").ids
        self._marks = self.tokens([f"{letter}:" for letter in ascii_uppercase])

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        found = self._tokenizer.encode_batch([f" {x}" for x in texts], add_special_tokens=False)
        return [each.ids[:LONGEST] or [self._last] for each in found]

    def is_ordinary(self, word: str) -> bool:
        """Whether it is mostly written in lower case: the commoner a token, the lower its id."""
        lower, given = self.tokens([word.lower(), word])
        return len(lower) == 1 and (len(given) > 1 or lower < given)

    def frame(
        self, speakers: Sequence[str | None], tokens: Sequence[list[int]]
    ) -> tuple[list[int], np.ndarray]:
        """The token ids, and a matrix that averages their vectors into one for each sentence."""
        ids, spans, letters = [self._first], [], dict[str, int]()
        for before, speaker, own in zip([None, *speakers], speakers, tokens, strict=False):
            start = len(ids)
            if speaker and speaker != before:
                ids += self._marks[letters.setdefault(speaker, len(letters)) % len(self._marks)]
            ids += own
            spans.append((start, len(ids)))
        pool = np.zeros((len(spans), len(ids) + 1), np.float32)
        for row, (start, end) in zip(pool, spans, strict=True):
            row[start:end] = 1 / (end - start)
        return [*ids, self._last], pool

    def sizes(self, speakers: Sequence[str | None], tokens: Sequence[list[int]]) -> np.ndarray:
        mark = max(map(len, self._marks))
        pairs = zip([None, *speakers], speakers, tokens, strict=False)
        return np.array([len(own) + mark * (now != before) for before, now, own in pairs], int)


def windows(sizes: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
    """Sentence indices: where each window's context starts, its scored part, and its end."""
    edges = np.concatenate([[0], np.cumsum(sizes)])
    start = 0
    while start < len(sizes):
        stop = int(np.searchsorted(edges, edges[start] + SCORED, "right")) - 1
        first = int(np.searchsorted(edges, edges[start] - BEFORE))
        last = int(np.searchsorted(edges, edges[stop] + AFTER, "right")) - 1
        yield first, start, stop, last
        start = stop


class Detector:
    def __init__(self, framer: Framer, encode: Encode, weight: np.ndarray, bias: np.ndarray):
        self.framer, self._encode, self._weight, self._bias = framer, encode, weight, bias

    @classmethod
    def of(cls, bundle: Bundle, framer: Framer, encode: Encode) -> Self:
        return cls(framer, encode, **load(bundle.read(HEADS_FILE)))

    def logits(self, sentences: Sequence[Sentence]) -> np.ndarray:
        """A row for each sentence, and a column for each `Head`."""
        speakers = [sentence.speaker for sentence in sentences]
        tokens = self.framer.tokens([sentence.text for sentence in sentences])
        frames = []
        for first, start, stop, last in windows(self.framer.sizes(speakers, tokens)):
            ids, pool = self.framer.frame(speakers[first:last], tokens[first:last])
            frames.append((ids, pool[start - first : stop - first]))
        vectors = self._encode(ids for ids, _ in frames)
        # einsum stays out of BLAS, whose spinning threads would slow the encoder's.
        rows = [
            np.einsum("st,th->sh", pool, np.einsum("tv,hv->th", each, self._weight))
            for (_, pool), each in zip(frames, vectors, strict=True)
        ]
        return np.concatenate(rows) + self._bias
