"""The default's network: it sets a weight for each layer at each pixel, and adds nothing else."""

import torch
from torch import Tensor, nn

from hexad_hic.forecast.layers import CONTEXT, LAYERS, SUMMED


class Gate(nn.Module):
    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.context = nn.Linear(CONTEXT, hidden)
        self.pixel = nn.Linear(LAYERS + 1, hidden, bias=False)
        self.middle, self.last = nn.Linear(hidden, hidden), nn.Linear(hidden, 2 * LAYERS)
        for weight in self.last.parameters():  # so that it starts as a copy of the last map
            nn.init.zeros_(weight)

    def forward(self, local: Tensor, context: Tensor) -> Tensor:
        hidden = nn.functional.silu(self.pixel(local) + self.context(context).unsqueeze(-2))
        return self.last(nn.functional.silu(self.middle(hidden)))


class Gates(nn.Module):
    """The mean of a few small networks: series are scarce, and one alone varies with its seed."""

    newest: Tensor

    def __init__(self, members: int, hidden: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(Gate(hidden) for _ in range(members))
        self.register_buffer("newest", (torch.arange(LAYERS) < SUMMED).float().repeat(2))

    def each(self, pixels: Tensor, context: Tensor) -> Tensor:
        """Each member's logarithm of contacts, but for a constant at each distance."""
        local = torch.cat([2 * pixels[..., :LAYERS], pixels[..., -1:]], -1)
        layers = pixels[..., :-1]
        weights = (member(local, context) + self.newest for member in self.members)
        return torch.stack([(x * layers).sum(-1) for x in weights])

    def forward(self, pixels: Tensor, context: Tensor) -> Tensor:
        return self.each(pixels, context).mean(0)


def build(members: int, hidden: int) -> nn.Module:
    return nn.ModuleDict({"gates": Gates(members, hidden)})
