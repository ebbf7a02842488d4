"""The training loop, with progress, checkpoints and exact resume."""

import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from hexad.errors import BadInput
from hexad.files import staged
from hexad.progress import Meter, say

CHECKPOINT_SECONDS = 15
Loss = Callable[[np.random.Generator, int], Tensor]  # of a batch drawn for the numbered step


@dataclass(frozen=True)
class Trainer:
    """Trains Torch modules on `device`, with resumable checkpoints in the folder `checkpoints`."""

    checkpoints: Path
    device: str
    seed: int
    pace: float = 1  # scales every learning rate

    def tensor(self, array: np.ndarray) -> Tensor:
        """Return an array as a tensor on the device."""
        return torch.as_tensor(array, device=self.device)

    @property
    def has_bfloat16(self) -> bool:
        """Whether the hardware has bfloat16; emulated, it is slower than float32."""
        if self.device == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))

    @staticmethod
    def pace_for(examples: int) -> float:
        """Return a learning-rate factor for fine-tuning; it is lower for few examples."""
        return min(max(examples / 60_000, 0.02), 1)

    def autocast(self) -> torch.autocast:
        """Return a context that computes in bfloat16 where the hardware has it."""
        return torch.autocast(self.device, torch.bfloat16, enabled=self.has_bfloat16)

    def fit(
        self, stage: str, module: nn.Module, loss: Loss, steps: int, rate: float, decay: float = 0
    ) -> None:
        """Minimise `loss` with AdamW, at a peak learning `rate` and with weight `decay`.

        `stage` names the checkpoint. Each step is seeded by its number, so a resumed run ends with
        the same weights.
        """
        module.to(self.device).train()
        weights = [p for p in module.parameters() if p.requires_grad and p.dim() > 1]
        others = [p for p in module.parameters() if p.requires_grad and p.dim() <= 1]
        groups: list[dict[str, Any]] = [{"params": weights}, {"params": others, "weight_decay": 0}]
        optimizer = torch.optim.AdamW(groups, rate, weight_decay=decay, fused=True)
        path = self.checkpoints / f"{stage}.safetensors"
        done = _restore(path, module, optimizer) if path.exists() else 0
        say(
            f"{stage}: resuming after step {done:,} of {steps:,}"
            if done
            else f"{stage}: {steps:,} steps"
        )
        due = time.monotonic() + CHECKPOINT_SECONDS
        with Meter(stage, "steps", steps, done) as meter:
            for step in range(done, steps):
                random = np.random.default_rng([self.seed, zlib.crc32(stage.encode()), step])
                torch.manual_seed(int(random.integers(2**62)))
                for group in optimizer.param_groups:
                    group["lr"] = self.pace * rate * _schedule((step + 0.5) / steps)
                optimizer.zero_grad()
                loss(random, step).backward()  # type: ignore[no-untyped-call]
                if not nn.utils.clip_grad_norm_(module.parameters(), 10).isfinite():
                    raise BadInput(
                        f"{stage} diverged at step {step + 1}; check the data, or try another seed"
                    )
                optimizer.step()
                if step + 1 == steps or time.monotonic() > due:
                    _save(path, module, optimizer, step + 1)
                    due = time.monotonic() + CHECKPOINT_SECONDS
                meter()
        module.eval()


def _schedule(share: float) -> float:
    """Linear warm-up for the first tenth, then cosine decay."""
    return float(min(share * 10, (1 + np.cos(np.pi * max(share - 0.1, 0) / 0.9)) / 2))


def _save(path: Path, module: nn.Module, optimizer: torch.optim.Optimizer, step: int) -> None:
    """Without the frozen weights: a pretrained base is large, and can be loaded again."""
    every = module.named_parameters(remove_duplicate=False)
    frozen = {name for name, weight in every if not weight.requires_grad}
    tensors = {f"module/{k}": value for k, value in module.state_dict().items() if k not in frozen}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer/{index}/{name}": value for name, value in state.items()}
    with staged(path) as draft:
        save_file(tensors, draft, {"step": str(step)})


def _restore(path: Path, module: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    weights, state = {}, optimizer.state_dict()
    with safe_open(path, "pt") as saved:
        for key in saved.keys():  # noqa: SIM118 (it is no mapping)
            match key.split("/"):
                case ["module", name]:
                    weights[name] = saved.get_tensor(key)
                case ["optimizer", index, name]:
                    state["state"].setdefault(int(index), {})[name] = saved.get_tensor(key)
        step = int(saved.metadata()["step"])
    module.load_state_dict(module.state_dict() | weights)
    optimizer.load_state_dict(state)
    return step
