"""The benchmark's model as a Hexad task."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from hexad.models.store import Bundle
from hexad.runtime import onnx_graph
from hexad.schema import Options, Schema
from hexad.task import Output, Progress, Task


class Features(Schema):
    x: list[float] = Field(min_length=64, max_length=64)


class Logits(Output):
    y: list[float]


class Tiny(Task[Features, Options, Logits]):
    """A small network with random weights, for timing servers."""

    input, options, output = Features, Options, Logits

    def load(self, bundle: Bundle, device: str) -> None:
        self.graph = onnx_graph(bundle.read("tiny.onnx"), threads=1)

    def predict(
        self, batch: Sequence[Features], options: Options, progress: Progress
    ) -> list[Logits]:
        logits = self.graph(np.array([item.x for item in batch], np.float32))
        return [Logits(y=row) for row in logits.tolist()]
