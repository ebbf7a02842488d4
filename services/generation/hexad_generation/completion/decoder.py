"""Incremental decoding: a key-value cache for each sequence, and one batched pass for all."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any

import numpy as np

from hexad_generation.parsing.framing import Ids
from hexad_generation.runtime.networks import Cache, Network

PREFILL_CHUNK = 128  # prompt tokens per engine step, so that other sequences keep decoding
# In the smallest cache, and in the next, which holds a primed sentence. Later ones grow fourfold.
MIN_SLOTS, PRIMED_SLOTS = 64, 192
KEPT_PRIMERS = 8  # whose caches are kept


@dataclass(eq=False)
class DecoderState:
    """The token ids that the language model has processed of one sequence, and their cache."""

    ids: Ids = field(default_factory=list)
    cache: Cache = None
    most: int = 0  # the tokens that it may come to have

    def rewind(self, ids: Ids) -> Ids:
        """Drop what differs from `ids`; return the tokens left to process, at least the last."""
        same = min(len(self.ids), len(ids) - 1)
        if self.ids[:same] != ids[:same]:
            same = next(index for index in range(same) if self.ids[index] != ids[index])
        del self.ids[same:]
        return ids[same:]


def _slots(tokens: int) -> int:
    slots = MIN_SLOTS if tokens <= MIN_SLOTS else PRIMED_SLOTS
    while slots < tokens:
        slots *= 4
    return slots


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Return log-probabilities over the last axis."""
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


class Decoder(ABC):
    """Runs a causal language model incrementally. Logits are over the whole vocabulary."""

    batches_threads = False  # whether reads from several threads share a pass

    @abstractmethod
    def read(self, state: DecoderState, ids: Ids) -> np.ndarray:
        """Append tokens to a sequence (prefill), and return the next token's logits."""

    def step(self, states: Sequence[DecoderState], tokens: Ids) -> Sequence[np.ndarray]:
        """Append one token to each of several sequences, and return each one's next logits."""
        return [self.read(x, [token]) for x, token in zip(states, tokens, strict=True)]

    @abstractmethod
    def score_phrases(self, state: DecoderState, phrases: Sequence[Ids]) -> list[np.ndarray]:
        """Return the logits, [token, vocabulary], of each continuation; `state` is unchanged."""

    def start_with(self, state: DecoderState, primer: tuple[int, ...]) -> None:  # noqa: B027
        """Make `state` begin with tokens that many sequences share, if that saves reading them."""

    def cache_bytes(self, state: DecoderState) -> int:
        """Return the most memory that a sequence's cache will take, if that is known."""
        return 0

    def release(self) -> None:  # noqa: B027
        """Free the batch's caches; called when no sequence is running."""


class BatchedDecoder(Decoder):
    """Batches sequences whose caches have the same size, which depends only on their own length.

    So a long sequence does not slow a short one, and no result depends on the rest of the batch.
    """

    def __init__(self, network: Network) -> None:
        self._network, self.batches_threads = network, network.batches_threads
        self._batches: dict[int, tuple[list[DecoderState], Cache]] = {}
        self._primer, self._priming = lru_cache(KEPT_PRIMERS)(self._read_primer), Lock()

    def _read_primer(self, primer: tuple[int, ...]) -> Cache:
        state = DecoderState(cache=self._network.cache(1, 1))
        return self._run_single(state, [list(primer)], np.array([0]))[1]

    def start_with(self, state: DecoderState, primer: tuple[int, ...]) -> None:
        """Copy the primer's keys and values, which are worked out once."""
        if state.ids[: len(primer)] != list(primer):
            with self._priming:
                cache = self._primer(primer)
            state.ids = []
            self._reserve(state, len(primer))
            state.cache[:, :, :, : len(primer)], state.ids = cache, list(primer)

    def cache_bytes(self, state: DecoderState) -> int:
        """Return the size of the largest cache that it may need."""
        return self._network.slot_bytes * _slots(state.most)

    def _reserve(self, state: DecoderState, count: int) -> int:
        old, used = state.cache, len(state.ids)
        slots = _slots(used + count)
        if old is not None and old.shape[3] >= slots:
            return old.shape[3]
        state.cache = self._network.cache(1, slots)
        if old is not None:
            state.cache[:, :, :, :used] = old[:, :, :, :used]
        return slots

    def _run_single(
        self, state: DecoderState, phrases: Sequence[Ids], wanted: np.ndarray
    ) -> tuple[np.ndarray, Cache]:
        used, sizes = len(state.ids), [len(phrase) for phrase in phrases]
        owner = np.repeat(np.arange(len(phrases)), sizes)
        own = (owner[:, None] == owner) & np.tri(len(owner), dtype=bool)
        before = np.arange(state.cache.shape[3]) < used
        attends = np.hstack([np.tile(before, (len(owner), 1)), own])
        positions = used + np.concatenate([np.arange(size) for size in sizes])
        ids = np.concatenate(phrases)
        logits, new_cache = self._network(
            ids[None], positions[None], attends[None], wanted, state.cache
        )
        return logits[0], new_cache

    def read(self, state: DecoderState, ids: Ids) -> np.ndarray:
        """Prefill in one pass, and return the next token's logits."""
        self._reserve(state, len(ids))
        logits, new_cache = self._run_single(state, [ids], np.array([len(ids) - 1]))
        state.cache[:, :, :, len(state.ids) : len(state.ids) + len(ids)] = new_cache
        state.ids += ids
        return logits[0]

    def score_phrases(self, state: DecoderState, phrases: Sequence[Ids]) -> list[np.ndarray]:
        """Score all continuations in one pass, each attending to the cache and to itself."""
        ends = np.cumsum([len(phrase) for phrase in phrases])
        return np.split(self._run_single(state, phrases, np.arange(ends[-1]))[0], ends[:-1])

    def step(self, states: Sequence[DecoderState], tokens: Ids) -> Sequence[np.ndarray]:
        """Decode one token of each sequence, in one pass for each cache size."""
        groups: dict[int, list[DecoderState]] = {}
        for state in states:
            groups.setdefault(self._reserve(state, 1), []).append(state)
        self._batches = {slots: self._gather(slots, group) for slots, group in groups.items()}
        given, found = dict(zip(states, tokens, strict=True)), {}
        for slots, (group, past) in self._batches.items():
            used = np.array([[len(state.ids)] for state in group])
            attends = np.pad(np.arange(slots) < used, [(0, 0), (0, 1)], constant_values=True)
            ids = np.array([[given[state]] for state in group])
            logits, new_cache = self._network(
                ids, used, attends[:, None], np.array([0]), past[:, : len(group)]
            )
            for row, state in enumerate(group):
                past[:, row, :, len(state.ids)] = new_cache[:, row, :, 0]
                state.ids.append(given[state])
                found[state] = logits[row, 0]
        return [found[state] for state in states]

    def _gather(self, slots: int, group: list[DecoderState]) -> tuple[list[DecoderState], Cache]:
        """Their caches become the first rows of one array. Those that are there keep their rows."""
        old, past = self._batches.get(slots, ([], None))
        if past is None and len(group) == 1:
            return group, group[0].cache
        if past is None or past.shape[1] < len(group):
            old, past = [], self._network.cache(1 << (len(group) - 1).bit_length(), slots)
        for state in set(old).difference(group):  # it may come back, after reading a phrase
            if state.cache is not None and state.cache.shape[3] == slots:
                self._move(state, self._network.cache(1, slots))
        rows = {row: state for row, state in enumerate(old[: len(group)]) if state in group}
        moving = [state for state in group if state not in rows.values()]
        for row in sorted(set(range(len(group))) - set(rows)):
            rows[row] = moving.pop()
            self._move(rows[row], past[:, row : row + 1])
        return [rows[row] for row in range(len(group))], past

    def _move(self, state: DecoderState, cache: Cache) -> None:
        cache[:, :, :, : len(state.ids)] = state.cache[:, :, :, : len(state.ids)]
        state.cache = cache

    def release(self) -> None:
        """Free the batched caches."""
        self._batches = {}


class TransformersDecoder(Decoder):
    """Uses transformers' own cache, unbatched, for a model that cannot use our attention."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def _run(self, ids: Ids, cache: Cache) -> tuple[np.ndarray, Cache]:
        import torch

        with torch.no_grad():
            tokens = torch.tensor([ids], device=self._model.device)
            output = self._model(tokens, cache=cache, use_cache=True)
        return output.logits[0].cpu().numpy(), output.cache

    def read(self, state: DecoderState, ids: Ids) -> np.ndarray:
        """Append tokens and return the next logits; a rewound sequence is processed again."""
        count, cache = state.cache or (0, None)
        if count != len(state.ids):  # not every kind of cache can be cropped, so start again
            count, cache = 0, None
        state.ids += ids
        logits, cache = self._run(state.ids[count:], cache)
        state.cache = len(state.ids), cache
        return logits[-1]

    def score_phrases(self, state: DecoderState, phrases: Sequence[Ids]) -> list[np.ndarray]:
        """Score each continuation on a copy of the cache."""
        return [self._run(phrase, deepcopy(state.cache[1]))[0] for phrase in phrases]
