"""Score each sentence in its context: is it an action or a decision, whose, and how settled?"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from string import ascii_uppercase
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load
from tokenizers import Tokenizer

from hexad.models.store import Bundle
from hexad_summarize.text.sentences import Sentence
from hexad_summarize.text.words import WORD

HEADS_FILE = "heads.safetensors"
BEFORE, SCORED, AFTER = 56, 272, 32  # a window's tokens: context, what it scores, context
LONGEST = 140  # tokens of a sentence; only text such as a pasted key has more
UNLIKELY = -4  # a word with a lower logit of naming an owner is not kept
Encode = Callable[[Iterable[list[int]]], Iterable[np.ndarray]]  # token ids to a vector for each


class Head(IntEnum):
    """The questions that the detector answers about a sentence, each with a logit."""

    ACTION = 0
    DECISION = 1
    SALIENT = 2
    CONTINUES = 3  # it belongs to the same action or decision as one just before it
    TOPIC = 4  # it opens one
    CONTENT = 5  # it says what a nearby action or decision is about, as a motion does
    REJECTED = 6  # if it is a decision
    DEFERRED = 7
    WITHDRAWS = 8  # it takes back an earlier action or decision
    OWNER = 9  # its speaker owns the action that it states or answers
    NAME = 10  # asked of each word: it names the owner of the action here


BASIC_HEADS = int(Head.CONTENT)  # all that a model has if its labels taught no others


class Scores(NamedTuple):
    """The detector's logits: a row for each sentence and a column for each `Head`; and for each
    sentence, the words that may name an owner with their logits."""

    logits: np.ndarray
    names: list[dict[str, float]]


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
        """The token ids of each text."""
        found = self._tokenizer.encode_batch([f" {x}" for x in texts], add_special_tokens=False)
        return [each.ids[:LONGEST] or [self._last] for each in found]

    def words(self, text: str) -> Iterator[tuple[int, str]]:
        """Each word of the text, after the index of its first token."""
        encoded = self._tokenizer.encode(f" {text}", add_special_tokens=False)
        for word in WORD.finditer(text):
            token = encoded.char_to_token(word.start() + 1)
            if token is not None and token < LONGEST:
                yield token, word[0]

    def frame(
        self, speakers: Sequence[str | None], tokens: Sequence[list[int]]
    ) -> tuple[list[int], np.ndarray, list[int]]:
        """The window's token ids, a matrix that averages their vectors into one for each sentence,
        and where each sentence's own tokens start."""
        ids, spans, starts, letters = [self._first], [], [], dict[str, int]()
        for before, speaker, own in zip([None, *speakers], speakers, tokens, strict=False):
            start = len(ids)
            if speaker and speaker != before:
                ids += self._marks[letters.setdefault(speaker, len(letters)) % len(self._marks)]
            starts.append(len(ids))
            ids += own
            spans.append((start, len(ids)))
        pool = np.zeros((len(spans), len(ids) + 1), np.float32)
        for row, (start, end) in zip(pool, spans, strict=True):
            row[start:end] = 1 / (end - start)
        return [*ids, self._last], pool, starts

    def sizes(self, speakers: Sequence[str | None], tokens: Sequence[list[int]]) -> np.ndarray:
        """The most tokens that each sentence takes in a window."""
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
    """An encoder with a linear layer on top: `weight` has a row for each `Head`."""

    def __init__(self, framer: Framer, encode: Encode, weight: np.ndarray, bias: np.ndarray):
        self.framer, self._encode, self._weight, self._bias = framer, encode, weight, bias

    @classmethod
    def of(cls, bundle: Bundle, framer: Framer, encode: Encode) -> Self:
        """The bundle's heads on an encoder that is already loaded."""
        return cls(framer, encode, **load(bundle.read(HEADS_FILE)))

    @property
    def is_basic(self) -> bool:
        """Whether it lacks the heads for outcomes, withdrawals and owners."""
        return len(self._bias) == BASIC_HEADS

    def scores(self, sentences: Sequence[Sentence]) -> Scores:
        """Read a meeting's sentences in overlapping windows."""
        speakers = [sentence.speaker for sentence in sentences]
        tokens = self.framer.tokens([sentence.text for sentence in sentences])
        spans = list(windows(self.framer.sizes(speakers, tokens)))
        frames = [self.framer.frame(speakers[a:b], tokens[a:b]) for a, _, _, b in spans]
        vectors = self._encode(ids for ids, _, _ in frames)
        rows, names = [], []
        for (first, start, stop, _), (_, pool, starts), each in zip(
            spans, frames, vectors, strict=True
        ):
            # einsum stays out of BLAS, whose spinning threads would slow the encoder's.
            logits = np.einsum("tv,hv->th", each, self._weight) + self._bias
            rows.append(np.einsum("st,th->sh", pool[start - first : stop - first], logits))
            for line in range(start, stop):
                own = logits[starts[line - first] :][: len(tokens[line])]
                names.append(self._names(sentences[line].text, own))
        return Scores(np.concatenate(rows), names)

    def _names(self, text: str, logits: np.ndarray) -> dict[str, float]:
        if self.is_basic or logits[:, Head.NAME].max() < UNLIKELY:
            return {}
        found = sorted((float(logits[at, Head.NAME]), word) for at, word in self.framer.words(text))
        return {word: logit for logit, word in found if logit >= UNLIKELY}
