"""Incremental decoding: a key-value cache for each sequence, and one batched pass for all."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hexad_generation.parsing.framing import Ids
from hexad_generation.runtime.networks import Cache, Network

PREFILL_CHUNK = 128  # prompt tokens per engine step, so that other sequences keep decoding
MIN_SLOTS = 64  # in the smallest cache; each next one has four times as many


@dataclass(eq=False)
class DecoderState:
    """The token ids that the language model has processed of one sequence, and their cache."""

    ids: Ids = field(default_factory=list)
    cache: Cache = None

    def rewind(self, ids: Ids) -> Ids:
        """Drop what differs from `ids`; return the tokens left to process, at least the last."""
        same = min(len(self.ids), len(ids) - 1)
        if self.ids[:same] != ids[:same]:
            same = next(index for index in range(same) if self.ids[index] != ids[index])
        del self.ids[same:]
        return ids[same:]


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

    def release(self) -> None:  # noqa: B027
        """Free the batch's caches; called when no sequence is running."""


class BatchedDecoder(Decoder):
    """Batches sequences whose caches have the same size, which depends only on their own length.

    So a long sequence does not slow a short one, and no result depends on the rest of the batch.
    """

    def __init__(self, network: Network) -> None:
        self._network, self.batches_threads = network, network.batches_threads
        self._batches: dict[int, tuple[list[DecoderState], Cache]] = {}

    def _reserve(self, state: DecoderState, count: int) -> int:
        slots, old, used = MIN_SLOTS, state.cache, len(state.ids)
        while slots < used + count:
            slots *= 4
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
            logits, new_cache = self._network(ids, used, attends[:, None], np.array([0]), past)
            for row, state in enumerate(group):
                past[:, row, :, len(state.ids)] = new_cache[:, row, :, 0]
                state.ids.append(given[state])
                found[state] = logits[row, 0]
        return [found[state] for state in states]

    def _gather(self, slots: int, group: list[DecoderState]) -> tuple[list[DecoderState], Cache]:
        """Their caches become rows of one array, which lasts until a text joins or leaves."""
        if slots in self._batches and self._batches[slots][0] == group:
            return self._batches[slots]
        past = self._network.cache(len(group), slots)
        for row, state in enumerate(group):
            past[:, row, :, : len(state.ids)] = state.cache[:, 0, :, : len(state.ids)]
            state.cache = past[:, row : row + 1]
        return group, past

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
