"""Choose between the CPU and a CUDA card, and set Torch up for the card."""

import logging
import os
import re
import sys
from functools import cache
from importlib.util import find_spec
from typing import Any

from hexad.errors import Unavailable, needs
from hexad.settings import Device, settings

DRIVERS = ("/dev/nvidiactl", "/dev/dxg")  # NVIDIA's, and WSL's
RESERVE = 1 / 8  # of a card's memory; with less than this free, idle models are unloaded
log = logging.getLogger(__name__)


def choose_device(device: Device) -> str:
    """ "cpu" or "cuda". Importing Torch takes a second, so `auto` first looks for a driver."""
    if device == "cpu" or (device == "auto" and not any(map(os.path.exists, DRIVERS))):
        return "cpu"
    if device == "auto" and not find_spec("torch"):
        return _stay_on_cpu("the extra `gpu` is not installed")
    with needs("gpu"):
        import torch
    if not (reason := _why_unusable(torch)):
        _configure(torch)
        return "cuda"
    if device == "cuda":
        raise Unavailable(f"the GPU cannot be used: {reason}; or use --device cpu")
    return _stay_on_cpu(reason)


@cache  # said once, not for every model
def _stay_on_cpu(reason: str) -> str:
    log.warning("running on the CPU: %s", reason)
    return "cpu"


def _why_unusable(torch: Any) -> str | None:
    if not torch.version.cuda and not torch.version.hip:
        return "this Torch is built without CUDA; install a CUDA build"
    if not torch.cuda.is_available():
        return (
            f"Torch finds no card whose driver supports CUDA {torch.version.cuda}; "
            "update the driver, or install a Torch for an older CUDA"
        )
    major, minor = torch.cuda.get_device_capability()
    if torch.version.hip or any(_runs_on(x, major, minor) for x in torch.cuda.get_arch_list()):
        return None
    return (
        f"this Torch has no kernels for the {torch.cuda.get_device_name()} (compute capability "
        f"{major}.{minor}); install a Torch for an older CUDA"
    )


def _runs_on(architecture: str, major: int, minor: int) -> bool:
    """Machine code (sm_86) runs on later cards of its major version, PTX (compute_86) on all."""
    built = divmod(int(re.sub(r"\D", "", architecture)), 10)
    return built <= (major, minor) and (architecture.startswith("compute") or built[0] == major)


def _configure(torch: Any) -> None:
    # Torch 2.13 sends outer products, as in one token's attention and in rotary embeddings, to a
    # Triton kernel. Building that needs a C compiler, which a slim image lacks.
    if native := getattr(torch.backends, "python_native", None):
        native.triton.enabled = False
    if not settings().half:  # TF32 has float16's ten bits, and convolutions use it by default
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


def _in_use() -> Any:
    """`torch.cuda` if this process holds memory on a card. Asking must not start CUDA."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)  # another thread may be importing it
    is_started = getattr(cuda, "is_initialized", None)
    return cuda if cuda and is_started and is_started() and cuda.memory_reserved() else None


def is_short_of_memory() -> bool:
    """Whether the card is nearly full, not counting Torch's own cache."""
    if not (cuda := _in_use()):
        return False
    free, total = cuda.mem_get_info()
    return free + cuda.memory_reserved() - cuda.memory_allocated() < RESERVE * total


def release_memory() -> None:
    """Give Torch's cache back to the card, where the other services can have it."""
    if cuda := _in_use():
        cuda.empty_cache()
