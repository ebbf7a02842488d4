"""The language model's side of generation: a cache for each text, and one pass for all of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hexad_generation.parsing.framing import Ids
from hexad_generation.runtime.networks import Cache, Network

CHUNK = 128  # tokens of a long prompt in one turn, so that other texts keep flowing
SLOTS = 64  # in the smallest cache; each next one has four times as many


@dataclass(eq=False)
class Context:
    """What the model has read of one text."""

    ids: Ids = field(default_factory=list)
    cache: Cache = None

    def unread(self, ids: Ids) -> Ids:
        """Forget what differs from `ids`. The last of them is always read, for what follows it."""
        same = min(len(self.ids), len(ids) - 1)
        if self.ids[:same] != ids[:same]:
            same = next(index for index in range(same) if self.ids[index] != ids[index])
        del self.ids[same:]
        return ids[same:]


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


class Decoder(ABC):
    merges = False  # whether reads from several threads share a pass

    @abstractmethod
    def read(self, context: Context, ids: Ids) -> np.ndarray:
        """Add tokens to a text, and give the logits of the next."""

    def step(self, contexts: Sequence[Context], tokens: Ids) -> Sequence[np.ndarray]:
        """The same for one token of each of several texts."""
        return [self.read(x, [token]) for x, token in zip(contexts, tokens, strict=True)]

    @abstractmethod
    def try_out(self, context: Context, phrases: Sequence[Ids]) -> list[np.ndarray]:
        """The logits after each token of each phrase. The text is left as it was."""

    def rest(self) -> None:  # noqa: B027
        """No text is under way."""


class BatchedDecoder(Decoder):
    """Texts share a pass when their caches are of one size, which goes by their own length.

    So a long text costs a short one nothing, and no sum depends on what else is running.
    """

    def __init__(self, network: Network) -> None:
        self._network, self.merges = network, network.merges
        self._batches: dict[int, tuple[list[Context], Cache]] = {}

    def _make_room(self, context: Context, count: int) -> int:
        slots, old, used = SLOTS, context.cache, len(context.ids)
        while slots < used + count:
            slots *= 4
        if old is not None and old.shape[3] >= slots:
            return old.shape[3]
        context.cache = self._network.cache(1, slots)
        if old is not None:
            context.cache[:, :, :, :used] = old[:, :, :, :used]
        return slots

    def _alone(
        self, context: Context, phrases: Sequence[Ids], wanted: np.ndarray
    ) -> tuple[np.ndarray, Cache]:
        used, sizes = len(context.ids), [len(phrase) for phrase in phrases]
        owner = np.repeat(np.arange(len(phrases)), sizes)
        own = (owner[:, None] == owner) & np.tri(len(owner), dtype=bool)
        before = np.arange(context.cache.shape[3]) < used
        sees = np.hstack([np.tile(before, (len(owner), 1)), own])
        positions = used + np.concatenate([np.arange(size) for size in sizes])
        ids = np.concatenate(phrases)
        logits, fresh = self._network(ids[None], positions[None], sees[None], wanted, context.cache)
        return logits[0], fresh

    def read(self, context: Context, ids: Ids) -> np.ndarray:
        self._make_room(context, len(ids))
        logits, fresh = self._alone(context, [ids], np.array([len(ids) - 1]))
        context.cache[:, :, :, len(context.ids) : len(context.ids) + len(ids)] = fresh
        context.ids += ids
        return logits[0]

    def try_out(self, context: Context, phrases: Sequence[Ids]) -> list[np.ndarray]:
        ends = np.cumsum([len(phrase) for phrase in phrases])
        return np.split(self._alone(context, phrases, np.arange(ends[-1]))[0], ends[:-1])

    def step(self, contexts: Sequence[Context], tokens: Ids) -> Sequence[np.ndarray]:
        groups: dict[int, list[Context]] = {}
        for context in contexts:
            groups.setdefault(self._make_room(context, 1), []).append(context)
        self._batches = {slots: self._gather(slots, group) for slots, group in groups.items()}
        given, found = dict(zip(contexts, tokens, strict=True)), {}
        for slots, (group, past) in self._batches.items():
            used = np.array([[len(context.ids)] for context in group])
            sees = np.pad(np.arange(slots) < used, [(0, 0), (0, 1)], constant_values=True)
            ids = np.array([[given[context]] for context in group])
            logits, fresh = self._network(ids, used, sees[:, None], np.array([0]), past)
            for row, context in enumerate(group):
                past[:, row, :, len(context.ids)] = fresh[:, row, :, 0]
                context.ids.append(given[context])
                found[context] = logits[row, 0]
        return [found[context] for context in contexts]

    def _gather(self, slots: int, group: list[Context]) -> tuple[list[Context], Cache]:
        """Their caches become rows of one array, which lasts until a text joins or leaves."""
        if slots in self._batches and self._batches[slots][0] == group:
            return self._batches[slots]
        past = self._network.cache(len(group), slots)
        for row, context in enumerate(group):
            past[:, row, :, : len(context.ids)] = context.cache[:, 0, :, : len(context.ids)]
            context.cache = past[:, row : row + 1]
        return group, past

    def rest(self) -> None:
        self._batches = {}


class PlainDecoder(Decoder):
    """For a model that cannot use our attention: transformers' own cache, a text at a time."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def _run(self, ids: Ids, cache: Cache) -> tuple[np.ndarray, Cache]:
        import torch

        with torch.no_grad():
            tokens = torch.tensor([ids], device=self._model.device)
            output = self._model(tokens, cache=cache, use_cache=True)
        return output.logits[0].cpu().numpy(), output.cache

    def read(self, context: Context, ids: Ids) -> np.ndarray:
        count, cache = context.cache or (0, None)
        if count != len(context.ids):  # not every kind of cache can forget, so it starts again
            count, cache = 0, None
        context.ids += ids
        logits, cache = self._run(context.ids[count:], cache)
        context.cache = len(context.ids), cache
        return logits[-1]

    def try_out(self, context: Context, phrases: Sequence[Ids]) -> list[np.ndarray]:
        return [self._run(phrase, deepcopy(context.cache[1]))[0] for phrase in phrases]
