"""The default forecaster's network, which predicts a weight for each layer at each pixel."""

import torch
from torch import Tensor, nn

from hexad_hic.forecast.layers import ADDITIVE_LAYERS, CONTEXT_FEATURES, LAYERS


class Gate(nn.Module):
    """A small MLP from a pixel's features and its context to layer weights."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.context = nn.Linear(CONTEXT_FEATURES, hidden)
        self.pixel = nn.Linear(LAYERS + 1, hidden, bias=False)
        self.middle, self.last = nn.Linear(hidden, hidden), nn.Linear(hidden, 2 * LAYERS)
        for weight in self.last.parameters():  # so that it starts as a copy of the last map
            nn.init.zeros_(weight)

    def forward(self, local: Tensor, context: Tensor) -> Tensor:
        """Map [..., row, LAYERS + 1] and its block's `context` to [..., row, 2 * LAYERS]."""
        hidden = nn.functional.silu(self.pixel(local) + self.context(context).unsqueeze(-2))
        return self.last(nn.functional.silu(self.middle(hidden)))


class Gates(nn.Module):
    """An ensemble of gates: training series are scarce, and one gate varies with its seed."""

    newest: Tensor

    def __init__(self, members: int, hidden: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(Gate(hidden) for _ in range(members))
        self.register_buffer("newest", (torch.arange(LAYERS) < ADDITIVE_LAYERS).float().repeat(2))

    def member_outputs(self, pixels: Tensor, context: Tensor) -> Tensor:
        """Return each member's log contacts, [member, ..., row], up to a constant per diagonal."""
        local = torch.cat([2 * pixels[..., :LAYERS], pixels[..., -1:]], -1)
        layers = pixels[..., :-1]
        weights = (member(local, context) + self.newest for member in self.members)
        return torch.stack([(x * layers).sum(-1) for x in weights])

    def forward(self, pixels: Tensor, context: Tensor) -> Tensor:
        """Return the ensemble's mean log contacts, for the output of `History.features`."""
        return self.member_outputs(pixels, context).mean(0)


def build(members: int, hidden: int) -> nn.Module:
    """Build the untrained ensemble, under the name of its ONNX graph."""
    return nn.ModuleDict({"gates": Gates(members, hidden)})
