"""The encoder and the language model on Torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hexad.runtime.batch_sizing import BatchSizer, CrossThreadBatcher
from hexad.runtime.device import Placement
from hexad_generation.runtime.networks import MASKED, Cache, Network, Shape

MIN_BATCH_TOKENS = 256  # in a batch, however little memory is free
TOKEN_BYTES = 500e3  # of a GPU's memory: a token's keys, values and logits, and its share of a past


class TorchNetwork(Network):
    """A `Cached` module on Torch, on the device and in the precision of its placement."""

    def __init__(self, shape: Shape, module: Any, placement: Placement) -> None:
        super().__init__(shape)
        self._module, self._placement = placement.place(module), placement

    def _zeros(self, shape: tuple[int, ...]) -> Cache:
        return torch.zeros(shape, dtype=self._placement.dtype, device=self._placement.device)

    def _run(
        self, ids: np.ndarray, arrays: list[np.ndarray], past: Cache
    ) -> tuple[np.ndarray, Cache]:
        placement = self._placement
        with placement.computing():
            tokens, *rest = map(placement.tensor, (ids, *arrays))
            outputs, new_cache = self._module(self._module.embed(tokens), *rest, *past)
            return placement.array(outputs), new_cache.to(placement.dtype)


@dataclass(frozen=True)
class _Pass:
    """One row's inputs."""

    ids: np.ndarray
    positions: np.ndarray
    mask: np.ndarray  # [tokens, slots of the past and then the tokens]
    wanted: np.ndarray
    past: Cache

    def __len__(self) -> int:
        return len(self.ids)


class BatchingNetwork(TorchNetwork):
    """Batches single rows from concurrent threads: on a GPU, one takes as long as a hundred."""

    batches_threads = True

    def __init__(self, shape: Shape, module: Any, placement: Placement) -> None:
        super().__init__(shape, module, placement)
        self._batcher = CrossThreadBatcher(
            BatchSizer(placement.device, MIN_BATCH_TOKENS, TOKEN_BYTES), self._run_batch
        )

    def _run(
        self, ids: np.ndarray, arrays: list[np.ndarray], past: Cache
    ) -> tuple[np.ndarray, Cache]:
        if len(ids) > 1:  # the engine's running batch, which it sizes itself
            return super()._run(ids, arrays, past)
        positions, mask, wanted = arrays
        return self._batcher([_Pass(ids[0], positions[0], mask[0, 0], wanted, past)])[0]

    def _run_batch(self, passes: list[_Pass]) -> list[tuple[np.ndarray, Cache]]:
        """Padded on the left, so that prompts of any length want the logits of one column."""
        width, slots = max(map(len, passes)), max(one.past.shape[3] for one in passes)
        starts = [width - len(one) for one in passes]
        ids, positions = np.zeros((2, len(passes), width), np.int64)
        mask = np.full((len(passes), 1, width, slots + width), MASKED)
        past = self.cache(len(passes), slots)
        for row, (one, start) in enumerate(zip(passes, starts, strict=True)):
            used = one.past.shape[3]
            ids[row, start:], positions[row, start:] = one.ids, one.positions
            mask[row, 0, start:, :used] = one.mask[:, :used]
            mask[row, 0, start:, slots + start :] = one.mask[:, used:]
            past[:, row, :, :used] = one.past[:, 0]
        columns = [one.wanted + start for one, start in zip(passes, starts, strict=True)]
        wanted = np.unique(np.concatenate(columns))
        outputs, new_cache = super()._run(ids, [positions, mask, wanted], past)
        # Copies, or one row that is kept would hold the whole batch in memory.
        return [
            (
                outputs[row, wanted.searchsorted(own)][None],
                new_cache[:, row, None, :, start:].clone(),
            )
            for row, (own, start) in enumerate(zip(columns, starts, strict=True))
        ]
