"""The encoder and the language model on Torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from hexad.runtime.batch_sizing import BatchSizer, CrossThreadBatcher
from hexad.runtime.device import Placement
from hexad_generation.runtime.networks import HIDDEN, Cache, Network, Shape

FEWEST_TOKENS = 256  # in a batch, however little memory is free
TOKEN_BYTES = 500e3  # of a GPU's memory: a token's keys, values and logits, and its share of a past


class TorchNetwork(Network):
    def __init__(self, shape: Shape, module: Any, where: Placement) -> None:
        super().__init__(shape)
        self._module, self._where = where.place(module), where

    def _zeros(self, shape: tuple[int, ...]) -> Cache:
        return torch.zeros(shape, dtype=self._where.dtype, device=self._where.device)

    def _run(
        self, ids: np.ndarray, given: list[np.ndarray], past: Cache
    ) -> tuple[np.ndarray, Cache]:
        where = self._where
        with where.computing():
            tokens, *rest = map(where.tensor, (ids, *given))
            outputs, fresh = self._module(self._module.embed(tokens), *rest, *past)
            return where.array(outputs), fresh.to(where.dtype)


@dataclass(frozen=True)
class _Pass:
    """One row's."""

    ids: np.ndarray
    positions: np.ndarray
    mask: np.ndarray  # [tokens, slots of the past and then the tokens]
    wanted: np.ndarray
    past: Cache

    def __len__(self) -> int:
        return len(self.ids)


class MergingNetwork(TorchNetwork):
    """A GPU takes as long over one short row as over a hundred, so lone rows are put together."""

    merges = True

    def __init__(self, shape: Shape, module: Any, where: Placement) -> None:
        super().__init__(shape, module, where)
        self._merged = CrossThreadBatcher(
            BatchSizer(where.device, FEWEST_TOKENS, TOKEN_BYTES), self._together
        )

    def _run(
        self, ids: np.ndarray, given: list[np.ndarray], past: Cache
    ) -> tuple[np.ndarray, Cache]:
        if len(ids) > 1:  # the engine's running batch, which it sizes itself
            return super()._run(ids, given, past)
        positions, mask, wanted = given
        return self._merged([_Pass(ids[0], positions[0], mask[0, 0], wanted, past)])[0]

    def _together(self, passes: list[_Pass]) -> list[tuple[np.ndarray, Cache]]:
        """Padded on the left, so that prompts of any length want the logits of one column."""
        width, slots = max(map(len, passes)), max(one.past.shape[3] for one in passes)
        starts = [width - len(one) for one in passes]
        ids, positions = np.zeros((2, len(passes), width), np.int64)
        mask = np.full((len(passes), 1, width, slots + width), HIDDEN)
        past = self.cache(len(passes), slots)
        for row, (one, start) in enumerate(zip(passes, starts, strict=True)):
            used = one.past.shape[3]
            ids[row, start:], positions[row, start:] = one.ids, one.positions
            mask[row, 0, start:, :used] = one.mask[:, :used]
            mask[row, 0, start:, slots + start :] = one.mask[:, used:]
            past[:, row, :, :used] = one.past[:, 0]
        columns = [one.wanted + start for one, start in zip(passes, starts, strict=True)]
        wanted = np.unique(np.concatenate(columns))
        outputs, fresh = super()._run(ids, [positions, mask, wanted], past)
        # Copies, or one row that is kept would hold the whole batch in memory.
        return [
            (outputs[row, wanted.searchsorted(own)][None], fresh[:, row, None, :, start:].clone())
            for row, (own, start) in enumerate(zip(columns, starts, strict=True))
        ]
