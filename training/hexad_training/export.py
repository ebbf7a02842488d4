"""Export networks to ONNX, and check each export against Torch."""

import io
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from safetensors.torch import save
from torch import nn

from hexad.errors import HexadError
from hexad.runtime import WEIGHTS, onnx_graph, torch_graph


def export(networks: nn.Module, examples: Mapping[str, Sequence[np.ndarray]]) -> dict[str, bytes]:
    """A bundle's files: the weights, and a graph for each child that has a batch of real inputs."""
    files = {WEIGHTS: save(networks.cpu().eval().state_dict())}
    for name, inputs in examples.items():
        module, buffer = networks.get_submodule(name), io.BytesIO()
        names = [f"input{index}" for index in range(len(inputs))]
        with warnings.catch_warnings(action="ignore"):
            # The tracing exporter takes a second, and writes no source paths into the graph.
            torch.onnx.export(
                module,
                tuple(torch.tensor(x[:2]) for x in inputs),
                buffer,  # type: ignore[arg-type]
                dynamo=False,
                input_names=names,
                output_names=["output"],
                dynamic_axes={axis: {0: "batch"} for axis in [*names, "output"]},
            )
        # Checked on more rows than were traced, which shows that the batch size is free.
        exported, expected = onnx_graph(buffer.getvalue(), 1)(*inputs), torch_graph(module)(*inputs)
        if not np.allclose(exported, expected, rtol=1e-3, atol=1e-4):
            raise HexadError(f"the ONNX export of {name} differs from Torch; no model was saved")
        files[f"{name}.onnx"] = buffer.getvalue()
    return files
