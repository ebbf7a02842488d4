"""Run a bundle's networks: its ONNX export on a CPU, its Torch weights on a GPU."""

import os
import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hexad.cancellation import checkpoint
from hexad.errors import needs
from hexad.models.store import Bundle
from hexad.runtime.batch_sizing import BatchSizer
from hexad.runtime.device import Placement, accelerated
from hexad.settings import settings

if TYPE_CHECKING:
    import torch

Graph = Callable[..., np.ndarray]  # arrays in, in the order of `forward`, and one array out
WEIGHTS = "weights.safetensors"


def cores() -> int:
    """The threads to compute with: HEXAD_THREADS, or else the usable cores."""
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return settings().threads or usable or 1


def onnx_session(model: bytes | str, threads: int, *, busy: bool = False) -> Any:
    """An ONNX Runtime session on the CPU, from a model's bytes or its path.

    Idle threads sleep, or they would take the cores from the other services and the gateway.

    A graph of many tiny steps wants them `busy`: awake until the end of each run.
    """
    import onnxruntime

    class Session(onnxruntime.InferenceSession):  # type: ignore[misc]
        def run(self, *arguments: Any, **named: Any) -> Any:
            checkpoint()
            return super().run(*arguments, **named)

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    entry = ("force_spinning_stop", "1") if busy else ("intra_op.allow_spinning", "0")
    options.add_session_config_entry(f"session.{entry[0]}", entry[1])
    return Session(model, options, providers=["CPUExecutionProvider"])


def onnx_graph(model: bytes | str, threads: int) -> Graph:
    """An ONNX model as a function of arrays.

    The exporter leaves out inputs that are not used; only the last ones may be such.
    """
    session = onnx_session(model, threads)
    names = [given.name for given in session.get_inputs()]

    def run(*inputs: np.ndarray) -> Any:
        return session.run(None, dict(zip(names, inputs, strict=False)))[0]

    return run


def torch_graph(module: "torch.nn.Module", placement: Placement | None = None) -> Graph:
    """A Torch module as a function of arrays.

    Without a `placement`, the module runs where it is and as it is.
    """
    where = placement or Placement(str(next(module.parameters()).device))

    def run(*inputs: np.ndarray) -> np.ndarray:
        checkpoint()
        with where.computing():
            return where.array(module.eval()(*map(where.tensor, inputs)))

    return run


@dataclass(frozen=True)
class DeviceGraph:
    """A graph on a GPU. It takes any number of rows, and runs them in batches that fit."""

    graph: Graph
    sizer: BatchSizer

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        return self.sizer.of_rows(self.graph, *inputs)


def in_batches(graph: Graph, size: int, *inputs: np.ndarray) -> np.ndarray:
    """Run `graph` on `size` rows of the inputs at a time, and join the outputs.

    `size` is for a CPU, where batches that fit the cache run much faster than one large one.
    """
    if isinstance(graph, DeviceGraph):
        return graph(*inputs)
    starts = range(0, len(inputs[0]), size)
    return np.concatenate([graph(*(x[at : at + size] for x in inputs)) for at in starts])


def load_weights(bundle: Bundle, module: "torch.nn.Module") -> None:
    """Fill `module` with the bundle's Torch weights."""
    from safetensors.torch import load

    module.load_state_dict(load(bundle.read(WEIGHTS)))


def load_graphs(
    bundle: Bundle,
    names: Iterable[str],
    build: Callable[[], "torch.nn.Module"],
    device: str,
    threads: int,
    *,
    row_bytes: float,
    half: Collection[str] = (),
) -> dict[str, Graph]:
    """Load a bundle's networks, as ONNX on a CPU and on Torch on a GPU or where there is no export.

    Args:
        bundle: The model.
        names: Each is a file NAME.onnx, and a child of the module that `build` makes.
        build: Makes the Torch module without its weights. It is called only if Torch is needed.
        device: As `Task.load` is given it.
        threads: For each ONNX session.
        row_bytes: About the most GPU memory that one row of input takes.
        half: The networks whose results hold in half precision.

    Returns:
        By name, a function from NumPy arrays, in the order of `forward`, to one array.
    """
    if device == "cpu" and all(f"{name}.onnx" in bundle.manifest.checksums for name in names):
        return {name: onnx_graph(bundle.read(f"{name}.onnx"), threads) for name in names}
    with needs("gpu"):
        module = build()
    load_weights(bundle, module)
    graphs: dict[str, Graph] = {}
    for name in names:
        where = Placement(device, half=name in half)
        graphs[name] = torch_graph(where.place(module.get_submodule(name)), where)
        if accelerated(device):
            graphs[name] = DeviceGraph(graphs[name], BatchSizer(device, 1, row_bytes))
    return graphs
