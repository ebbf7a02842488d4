"""Linear layers whose weights stay in their file, so that converting a model needs little memory.

Widened to float32 and copied into an export, the weights of a 3B model take 19 GB.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import Conv1D

WEIGHT = "Weight"  # the node that stands for a layer's weights in an export
BLOCK = 512  # outputs whose weights are widened at a time


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, inputs: Tensor, name: str, size: int) -> Tensor:
        return inputs.new_zeros(*inputs.shape[:-1], size)  # tracing needs only the shape

    @staticmethod
    def symbolic(graph: Any, inputs: Any, name: str, size: int) -> Any:
        return graph.op("MatMul", inputs, graph.op(f"hexad::{WEIGHT}", name_s=name))


class StoredLinear(nn.Module):
    """Computes in float32 from weights of any type, and keeps its latest `inputs`."""

    def __init__(self, name: str, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.name, self.weight, self.bias = name, weight.detach(), bias
        self.inputs = torch.empty(0)

    def blocks(self) -> Iterator[Tensor]:
        """Yield the weights, [input, output], in blocks of columns."""
        return (block.float().T for block in torch.split(self.weight, BLOCK))

    def columns(self) -> Iterator[np.ndarray]:
        """Yield `blocks` as arrays."""
        return (block.numpy() for block in self.blocks())

    def forward(self, inputs: Tensor) -> Tensor:
        """Multiply; or in an export, leave a MatMul with a node that names this layer."""
        if torch.onnx.is_in_onnx_export():
            outputs = _Product.apply(inputs, self.name, len(self.weight))  # type: ignore[no-untyped-call]
        else:
            self.inputs = inputs
            outputs = torch.cat([inputs @ block for block in self.blocks()], -1)
        return outputs if self.bias is None else outputs + self.bias


def keep_as_stored(model: Any) -> None:
    """Make a model compute in float32, without widening its linear layers or its embeddings."""
    for name, part in list(model.named_modules()):
        if type(part) in (nn.Linear, Conv1D):  # GPT-2's own layers hold theirs transposed
            weight = part.weight.T if isinstance(part, Conv1D) else part.weight
            model.set_submodule(name, StoredLinear(name, weight, part.bias))
    embeddings = model.get_input_embeddings()
    embeddings.register_forward_hook(lambda _, __, vectors: vectors.float())
    for tensor in (*model.parameters(), *model.buffers()):
        if tensor.is_floating_point() and tensor is not embeddings.weight:
            tensor.data = tensor.data.float()
