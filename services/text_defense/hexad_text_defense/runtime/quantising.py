"""Make an ONNX graph multiply in 8 bits, with a scale for each token.

ONNX Runtime's `quantize_dynamic` has one scale for a batch, so an answer would depend on its
batch-mates. Its `MatMulNBits` does not, but is half as fast as this.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx.helper import make_empty_tensor_value_info, make_node, make_opsetid
from onnx.numpy_helper import from_array, to_array

from hexad.runtime import onnx_session

CONSTANTS = {
    "last_axis": np.array([-1]),
    "top": np.array(127, np.float32),
    "one": np.array(1, np.float32),
    "middle": np.array(128, np.uint8),
}


def quantise(model: onnx.ModelProto, example: Mapping[str, np.ndarray]) -> None:
    """Change the model's linear layers to int8 in place, calibrated on one `example` input."""
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}

    def is_layer(node: onnx.NodeProto) -> bool:
        return node.op_type == "MatMul" and node.input[1] in stored

    inputs = sorted({node.input[0] for node in graph.node if is_layer(node)})
    dampers, nodes = _dampers(model, inputs, example), []
    added = CONSTANTS | {f"{x}.damper": damper for x, damper in dampers.items()}
    for node in graph.node:
        if not is_layer(node):
            nodes.append(node)
            continue
        (x, w), (y,) = node.input, node.output
        if x in inputs:  # once, for all the layers that read it
            inputs.remove(x)
            nodes += [
                make_node("Mul", [x, f"{x}.damper"], [f"{x}.even"]),
                make_node("Abs", [f"{x}.even"], [f"{x}.size"]),
                make_node("ReduceMax", [f"{x}.size", "last_axis"], [f"{x}.most"]),
                make_node("Div", [f"{x}.most", "top"], [f"{x}.scale"]),
                make_node("Div", [f"{x}.even", f"{x}.scale"], [f"{x}.scaled"]),
                make_node("QuantizeLinear", [f"{x}.scaled", "one", "middle"], [f"{x}.bytes"]),
            ]
        weights = to_array(stored[w]) / dampers[x][:, None]
        added[f"{y}.steps"] = steps = np.abs(weights).max(0).clip(1e-12) / 127
        added[f"{y}.weights"] = np.round(weights / steps).astype(np.int8)
        factors = [f"{x}.bytes", f"{y}.weights", "one", f"{y}.steps", "middle"]
        nodes += [
            make_node("MatMulIntegerToFloat", factors, [f"{y}.product"], domain="com.microsoft"),
            make_node("Mul", [f"{y}.product", f"{x}.scale"], [y]),
        ]
    del graph.node[:]
    graph.node.extend(nodes)
    used = {name for node in nodes for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
    graph.initializer.extend(from_array(value, name) for name, value in added.items())
    model.opset_import.append(make_opsetid("com.microsoft", 1))


def _dampers(
    model: onnx.ModelProto, names: Sequence[str], example: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """A few channels are many times larger than the rest, and would take all of the 8 bits. So
    half of that excess is moved into the weights, as in SmoothQuant (Xiao et al. 2023)."""
    outputs = len(model.graph.output)
    model.graph.output.extend(map(make_empty_tensor_value_info, names))
    session = onnx_session(model.SerializeToString(), 1)
    del model.graph.output[outputs:]
    values = session.run(names, {x.name: example[x.name] for x in session.get_inputs()})
    dampers = {}
    for name, value in zip(names, values, strict=True):
        sizes = np.sqrt(np.mean(np.square(value.reshape(-1, value.shape[-1])), 0))
        dampers[name] = (sizes / (np.median(sizes) + 1e-12)).clip(1) ** np.float32(-0.5)
    return dampers
