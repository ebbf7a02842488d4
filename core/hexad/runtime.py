"""Run a bundle's networks: its ONNX export on a CPU, its Torch weights on a GPU."""

import os
import sys
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from hexad.errors import Unavailable, needs
from hexad.settings import Device, settings
from hexad.store import Bundle

if TYPE_CHECKING:
    import torch

Graph = Callable[..., np.ndarray]  # arrays in, in the order of `forward`, and one array out
WEIGHTS = "weights.safetensors"


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return settings().threads or usable or 1


def choose_device(device: Device) -> str:
    """ "cpu" or "cuda". Importing Torch takes a second, so `auto` first looks for a driver."""
    drivers = ("/dev/nvidiactl", "/dev/dxg")
    if device == "cpu" or (
        device == "auto" and not (any(map(os.path.exists, drivers)) and find_spec("torch"))
    ):
        return "cpu"
    with needs("gpu"):
        import torch
    if torch.cuda.is_available():
        return "cuda"
    if device == "cuda":
        raise Unavailable("Torch finds no CUDA device here; use --device cpu")
    return "cpu"


def onnx_session(model: bytes | str, threads: int, *, busy: bool = False) -> Any:
    """Idle threads sleep, or they would take the cores from the other services and the gateway.

    A graph of many tiny steps wants them `busy`: awake until the end of each run.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    entry = ("force_spinning_stop", "1") if busy else ("intra_op.allow_spinning", "0")
    options.add_session_config_entry(f"session.{entry[0]}", entry[1])
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def onnx_graph(model: bytes | str, threads: int) -> Graph:
    """The exporter leaves out inputs that are not used; only the last ones may be such."""
    session = onnx_session(model, threads)
    names = [given.name for given in session.get_inputs()]

    def run(*inputs: np.ndarray) -> Any:
        return session.run(None, dict(zip(names, inputs, strict=False)))[0]

    return run


def torch_graph(module: "torch.nn.Module") -> Graph:
    import torch

    device = next(module.parameters()).device

    def run(*inputs: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            output: torch.Tensor = module.eval()(*(torch.tensor(x, device=device) for x in inputs))
            return output.cpu().numpy()

    return run


def load_weights(bundle: Bundle, module: "torch.nn.Module") -> None:
    from safetensors.torch import load

    module.load_state_dict(load(bundle.read(WEIGHTS)))


def load_graphs(
    bundle: Bundle,
    names: Iterable[str],
    build: Callable[[], "torch.nn.Module"],
    device: str,
    threads: int,
) -> dict[str, Graph]:
    """Each name is a file NAME.onnx, and a child of the module that `build` makes.

    A bundle with no export runs on Torch on the CPU too.
    """
    if device == "cpu" and all(f"{name}.onnx" in bundle.manifest.checksums for name in names):
        return {name: onnx_graph(bundle.read(f"{name}.onnx"), threads) for name in names}
    with needs("gpu"):
        module = build()
    load_weights(bundle, module)
    return {name: torch_graph(module.to(device).get_submodule(name)) for name in names}
