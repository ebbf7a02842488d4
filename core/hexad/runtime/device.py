"""Put a network on a device, in the precision that it can take. Torch is imported on use."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from hexad.errors import HexadError, TooLarge, Unavailable
from hexad.settings import settings

# Torch takes this for the CPU, and a task for a GPU. So the GPU's code can be run without one.
FAKE_GPU, FAKE_GPU_BYTES = "cpu:0", 2**31
HALF = "float16"  # it has three more bits than bfloat16, and older GPUs have it too
_CUDA_FAULT = re.compile(
    r"^(CUDA|cuDNN) (error|driver error|failed)|CUDA failure \d|^cuBLAS failed"
)
_CUDA_MEMORY = re.compile("out of memory|ALLOC_FAILED|NOT_SUPPORTED")  # which leave it whole


class OutOfMemory(TooLarge):
    """Even one item does not fit the GPU."""


class DeviceFailed(Unavailable):
    """A GPU's context is broken, which fails all later work of the process."""


def is_device_failure(error: BaseException) -> bool:
    """Whether it is how Torch, ONNX Runtime or CTranslate2 reports a broken CUDA context."""
    return bool(_CUDA_FAULT.search(text := str(error))) and not _CUDA_MEMORY.search(text)


def accelerated(device: str) -> bool:
    """Whether the GPU's code paths run on this device."""
    return device != "cpu"


def free_bytes(device: str) -> int:
    """A GPU's free memory."""
    if device == FAKE_GPU:
        return FAKE_GPU_BYTES
    import torch

    return torch.cuda.mem_get_info(device)[0]


def out_of_memory(error: BaseException) -> bool:
    """Whether an error says that the GPU's memory ran out."""
    torch = sys.modules.get("torch")
    return isinstance(error, (OutOfMemory, torch.OutOfMemoryError) if torch else OutOfMemory)


class Placement:
    """A device and a precision for a network.

    `half` says that a network's results hold in half precision. A CPU ignores it.
    """

    def __init__(self, device: str, *, half: bool = False) -> None:
        import torch

        self._torch, self.device = torch, device
        half = half and accelerated(device) and settings().half
        self.dtype = getattr(torch, HALF) if half else torch.float32
        self.half = self.dtype != torch.float32

    def place(self, module: Any) -> Any:
        """Move a module there, for inference. In half precision it can no longer be trained."""
        nn = self._torch.nn
        for part in module.modules():
            if self.half and isinstance(part, nn.Linear):  # or autocast converts it at every run
                # A new parameter, so that an embedding that shares the old one stays whole.
                part.weight = nn.Parameter(part.weight.to(self.dtype), requires_grad=False)
        try:
            return module.to(self.device).eval()
        except self._torch.OutOfMemoryError:
            raise Unavailable(
                "the model does not fit the GPU's free memory; free some, or use --device cpu"
            ) from None

    @contextmanager
    def computing(self) -> Iterator[None]:
        """The context to run the network in: no gradients, and autocast if it is in half."""
        torch, kind = self._torch, self.device.partition(":")[0]
        with (
            torch.inference_mode(),
            torch.autocast(kind, self.dtype) if self.half else nullcontext(),
        ):
            yield

    def tensor(self, values: Any) -> Any:
        """`values` as a tensor on the device."""
        return self._torch.tensor(values, device=self.device)

    def array(self, output: Any) -> np.ndarray:
        """A network's output as float32 in NumPy. Raises if half precision overflowed."""
        if self.half and not output.isfinite().all():
            raise HexadError("a network overflowed in half precision; set HEXAD_HALF=0")
        return output.float().cpu().numpy()
