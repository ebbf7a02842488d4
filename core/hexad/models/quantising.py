"""Make an ONNX graph multiply in 8 bits, with a scale for each token.

ONNX Runtime's `quantize_dynamic` has one scale for a batch, so an answer would depend on its
batch-mates. Its `MatMulNBits` does not, but is half as fast as this.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import gcd
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx.external_data_helper import set_external_data
from onnx.helper import make_empty_tensor_value_info, make_node, make_opsetid
from onnx.numpy_helper import from_array, to_array

from hexad.runtime import onnx_session

CONSTANTS = {
    "last_axis": np.array([-1]),
    "top": np.array(127, np.float32),
    "one": np.array(1, np.float32),
    "middle": np.array(128, np.uint8),
}
ALIGNMENT = 65536  # of tensors in a data file, so that they can be mapped on any system


class Layer(NamedTuple):
    """A linear layer to quantise.

    Attributes:
        columns: Gives its weights, [input, output], in blocks of columns.
        inputs: A sample of what it multiplies, [token, input].
        rotation: The most channels that a Hadamard rotation mixes, a power of two; 1 is none.
            It evens out inputs whose large channels change with the token (Ashkboos et al. 2024).
    """

    columns: Callable[[], Iterable[np.ndarray]]
    inputs: np.ndarray
    rotation: int = 1


def quantise(model: onnx.ModelProto, example: Mapping[str, np.ndarray]) -> None:
    """Change the model's linear layers to int8 in place, calibrated on one `example` input."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    products = [x.input for x in model.graph.node if x.op_type == "MatMul" and x.input[1] in stored]
    samples = _values(model, sorted({x for x, _ in products}), example)

    def layer(x: str, w: str) -> Layer:
        return Layer(lambda: [to_array(stored[w])], samples[x].reshape(-1, samples[x].shape[-1]))

    quantise_layers(model, lambda x, w: layer(x, w) if w in stored else None)


def quantise_layers(
    model: onnx.ModelProto, layer_of: Callable[[str, str], Layer | None], data: Path | None = None
) -> None:
    """Change to int8, in place, each MatMul for whose two input names `layer_of` gives a layer.

    With `data`, a file beside the model's, the weights go there one at a time, and not into memory.
    """
    graph, nodes, rounded = model.graph, [], set()
    added = {name: from_array(value, name) for name, value in CONSTANTS.items()}
    for node in graph.node:
        if not (layer := node.op_type == "MatMul" and layer_of(*node.input)):
            nodes.append(node)
            continue
        x, (y,) = node.input[0], node.output
        damper, rotation = _damper(layer.inputs), _hadamard(layer)
        values = {f"{x}.damper": damper}
        if len(rotation) > 1:
            values |= {f"rotation{len(rotation)}": rotation}
            values |= {f"blocks{len(rotation)}": np.array([-1, len(rotation)])}
        if x not in rounded:  # once, for all the layers that read it
            rounded.add(x)
            nodes += _rounding(x, len(rotation))
        weights, values[f"{y}.steps"] = _int8(layer.columns(), damper, rotation)
        added |= {name: from_array(value, name) for name, value in values.items()}
        added[f"{y}.weights"] = _tensor(weights, f"{y}.weights", data)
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
    graph.initializer.extend(added.values())
    model.opset_import.append(make_opsetid("com.microsoft", 1))


def _rounding(x: str, rotation: int) -> list[onnx.NodeProto]:
    """The nodes that give the input `x` as X.bytes, with X.scale for each token."""
    nodes, even = [make_node("Mul", [x, f"{x}.damper"], [f"{x}.even"])], f"{x}.even"
    if rotation > 1:
        nodes += [
            make_node("Shape", [x], [f"{x}.shape"]),
            make_node("Reshape", [even, f"blocks{rotation}"], [f"{x}.blocks"]),
            make_node("MatMul", [f"{x}.blocks", f"rotation{rotation}"], [f"{x}.turned"]),
            make_node("Reshape", [f"{x}.turned", f"{x}.shape"], [even := f"{x}.mixed"]),
        ]
    return [
        *nodes,
        make_node("Abs", [even], [f"{x}.size"]),
        make_node("ReduceMax", [f"{x}.size", "last_axis"], [f"{x}.most"]),
        make_node("Div", [f"{x}.most", "top"], [f"{x}.scale"]),
        make_node("Div", [even, f"{x}.scale"], [f"{x}.scaled"]),
        make_node("QuantizeLinear", [f"{x}.scaled", "one", "middle"], [f"{x}.bytes"]),
    ]


def _int8(
    columns: Iterable[np.ndarray], damper: np.ndarray, rotation: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights, with what was done to their input undone, and each column's step."""
    blocks, steps = [], []
    for block in columns:
        weights = block / damper[:, None]
        if len(rotation) > 1:
            weights = (rotation @ weights.reshape(-1, len(rotation), block.shape[1])).reshape(
                block.shape
            )
        steps.append(np.abs(weights).max(0).clip(1e-12) / 127)
        blocks.append(np.round(weights / steps[-1]).astype(np.int8))
    return np.hstack(blocks), np.concatenate(steps)


def _tensor(weights: np.ndarray, name: str, data: Path | None) -> onnx.TensorProto:
    if not data:
        return from_array(weights, name)
    with data.open("ab") as file:
        file.write(bytes(-file.tell() % ALIGNMENT))
        offset = file.tell()
        file.write(np.ascontiguousarray(weights).data)
    tensor = onnx.TensorProto(
        name=name, data_type=onnx.TensorProto.INT8, dims=weights.shape, raw_data=b""
    )
    set_external_data(tensor, data.name, offset, weights.nbytes)
    tensor.ClearField("raw_data")
    return tensor


def _damper(inputs: np.ndarray) -> np.ndarray:
    """A few channels are many times larger than the rest, and would take all of the 8 bits. So
    half of that excess is moved into the weights, as in SmoothQuant (Xiao et al. 2023)."""
    sizes = np.sqrt(np.mean(np.square(inputs), 0))
    return (sizes / (np.median(sizes) + 1e-12)).clip(1) ** np.float32(-0.5)


def _hadamard(layer: Layer) -> np.ndarray:
    """An orthogonal, symmetric matrix whose size divides the layer's input."""
    size = gcd(layer.rotation, layer.inputs.shape[1])
    signs: np.ndarray = np.ones((1, 1))
    while len(signs) < size:
        signs = np.kron(signs, [[1, 1], [1, -1]])
    return (signs * size**-0.5).astype(np.float32)


def _values(
    model: onnx.ModelProto, names: Sequence[str], example: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    outputs = len(model.graph.output)
    model.graph.output.extend(map(make_empty_tensor_value_info, names))
    session = onnx_session(model.SerializeToString(), 1)
    del model.graph.output[outputs:]
    values = session.run(names, {x.name: example[x.name] for x in session.get_inputs()})
    return dict(zip(names, values, strict=True))
