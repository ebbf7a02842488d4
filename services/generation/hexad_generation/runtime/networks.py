"""Run the encoder and the language model: in 8 bits on ONNX Runtime, or on Torch on a GPU.

The first gives a row the very same outputs whatever other rows it is run with.
"""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

from hexad.models.conversion import GRAPH
from hexad.runtime import onnx_session
from hexad.schema import Schema

EMBEDDINGS = "embeddings.npy"
INPUTS = ("vectors", "positions", "mask", "wanted")
MASKED = np.float32(-1e9)  # in an attention mask
Cache = Any  # an array of the runtime's own: [keys and values by layer, rows, heads, slots, width]


class Shape(Schema):
    """A key-value cache's dimensions: two `parts` per layer, key-value `heads` and head `width`."""

    parts: int
    heads: int
    width: int


class NetworkInfo(Schema):
    """What conversion found out about a network."""

    shape: Shape | None  # None if it cannot use our attention
    context: int
    ends: list[int] = []  # a language model's end-of-text tokens
    pieces: list[str] = []  # and each token's text; empty for a special token
    chat_template: str | None = None  # in Jinja
    named_tokens: dict[str, str] = {}  # its variables, such as eos_token


class Network(ABC):
    """A transformer's forward pass, with its key-value cache as an argument."""

    batches_threads = False  # whether the passes that threads ask for at one time run as one

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self.slot_bytes = 4 * shape.parts * shape.heads * shape.width  # of a cache, in float32

    def cache(self, rows: int, slots: int) -> Cache:
        """Return an empty cache for `rows` sequences of `slots` tokens."""
        shape = self._shape
        return self._zeros((shape.parts, rows, shape.heads, slots, shape.width))

    def __call__(
        self,
        ids: np.ndarray,
        positions: np.ndarray,
        attends: np.ndarray,
        wanted: np.ndarray,
        past: Cache,
    ) -> tuple[np.ndarray, Cache]:
        """Return the outputs at the `wanted` token indices, and the new tokens' keys and values.

        `ids` and `positions` are [row, token]; `attends` is a mask,
        [row, token, slots of `past` + tokens].
        """
        mask = np.where(attends, np.float32(0), MASKED)[:, None]
        return self._run(ids, [positions.astype(np.int64), mask, wanted.astype(np.int64)], past)

    @abstractmethod
    def _zeros(self, shape: tuple[int, ...]) -> Cache: ...

    @abstractmethod
    def _run(
        self, ids: np.ndarray, arrays: list[np.ndarray], past: Cache
    ) -> tuple[np.ndarray, Cache]: ...


class OnnxNetwork(Network):
    """A converted network in `folder`, on ONNX Runtime."""

    def __init__(self, shape: Shape, folder: Path, threads: int) -> None:
        super().__init__(shape)
        self._session = onnx_session(str(folder / GRAPH), threads, busy=True)
        self._names = [arrays.name for arrays in self._session.get_inputs()]
        # Mapped, not read: most of a multilingual vocabulary is never met.
        self._embeddings = np.load(folder / EMBEDDINGS, mmap_mode="r")

    def _zeros(self, shape: tuple[int, ...]) -> Cache:
        return np.zeros(shape, np.float32)

    def _run(
        self, ids: np.ndarray, arrays: list[np.ndarray], past: Cache
    ) -> tuple[np.ndarray, Cache]:
        inputs = [np.asarray(self._embeddings[ids], np.float32), *arrays, *past]
        outputs, new_cache = self._session.run(None, dict(zip(self._names, inputs, strict=True)))
        return outputs, new_cache
