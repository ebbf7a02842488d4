"""Export networks to ONNX, and check each export against Torch."""

import io
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import torch
from safetensors.torch import save
from torch import nn

from hexad.errors import HexadError
from hexad.runtime import WEIGHTS, onnx_graph, torch_graph


def export(
    networks: nn.Module, examples: Mapping[str, Sequence[np.ndarray]], *, half: bool = False
) -> dict[str, bytes]:
    """Return a bundle's files: the weights, and an ONNX graph for each submodule in `examples`.

    `examples` has a batch of real inputs for each, on which the export is checked. With `half` the
    weights are stored in 16 bits; they still run in 32.
    """
    weights = networks.cpu().eval().state_dict()
    if half:
        weights = {name: x.half() if x.is_floating_point() else x for name, x in weights.items()}
        networks.load_state_dict(weights)
    files = {WEIGHTS: save(weights)}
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
        graph = _with_half_weights(buffer.getvalue()) if half else buffer.getvalue()
        # Checked on more rows than were traced, which shows that the batch size is free.
        exported, expected = onnx_graph(graph, 1)(*inputs), torch_graph(module)(*inputs)
        if not np.allclose(exported, expected, rtol=1e-3, atol=1e-4):
            raise HexadError(f"the ONNX export of {name} differs from Torch; no model was saved")
        files[f"{name}.onnx"] = graph
    return files


def _with_half_weights(graph: bytes) -> bytes:
    """Each large tensor that 16 bits hold exactly, with a cast that is folded on loading."""
    model = onnx.load_from_string(graph)
    for tensor in model.graph.initializer:
        name, values = tensor.name, onnx.numpy_helper.to_array(tensor)
        if (
            values.dtype == np.float32
            and values.size > 256
            and (values.astype("f2") == values).all()
        ):
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype("f2"), f"{name}.half"))
            cast = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    return model.SerializeToString()
