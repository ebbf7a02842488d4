"""The dynamic multi-scale voxel flow network (Hu et al. 2023), for frames of one channel.

Blocks pass a state along, with these channels: the two frames, both warped, the flow from the next
frame back to each, the logit of the first's share, and the next frame as it now stands.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from hexad_hic.forecast.config import BLOCKS, FlowConfig

SCALES = (4, 4, 4, 2, 2, 2, 1, 1, 1)
FEATURES = {4: 160, 2: 80, 1: 44}
IN_CHANNELS, SPATIAL_CHANNELS = 9, 8  # channels that a block reads, and that its spatial path keeps


def _layer(in_channels: int, out_channels: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(in_channels, out_channels, 3, stride, 1), nn.PReLU(out_channels))


def _resized(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else functional.interpolate(x, scale_factor=factor, mode="bilinear")


class Block(nn.Module):
    """One multi-scale voxel flow block: a coarse motion path and a full-size spatial path."""

    grid: Tensor

    def __init__(self, scale: int, features: int, patch: int) -> None:
        super().__init__()
        self.scale, self.patch = scale, patch
        self.down = nn.Sequential(
            _layer(IN_CHANNELS, features // 2, 2), _layer(features // 2, features, 2)
        )
        self.body = nn.Sequential(*(_layer(features, features) for _ in range(3)))
        self.squeeze = _layer(features, features // 4)
        self.spatial = nn.Sequential(
            _layer(IN_CHANNELS, SPATIAL_CHANNELS, 2), _layer(SPATIAL_CHANNELS, SPATIAL_CHANNELS)
        )
        self.last = nn.ConvTranspose2d(features // 4 + SPATIAL_CHANNELS, 5, 4, 2, 1)
        for weight in self.last.parameters():  # so that it starts as the mean of the frames
            nn.init.zeros_(weight)
        line = torch.linspace(-1, 1, patch)
        grid = torch.stack(torch.meshgrid(line, line, indexing="xy"), -1)
        self.register_buffer("grid", grid, persistent=False)

    def forward(self, state: Tensor) -> Tensor:
        """Refine the state, [patch, 10, side, side], and return it in the same shape."""
        inputs = state[:, :IN_CHANNELS]
        motion = self.down(_resized(inputs, 1 / self.scale))
        motion = _resized(self.squeeze(self.body(motion) + motion), 2 * self.scale)
        voxels = state[:, 4:IN_CHANNELS] + self.last(torch.cat([motion, self.spatial(inputs)], 1))
        first, second = (self._warp(state[:, k : k + 1], voxels[:, 2 * k :][:, :2]) for k in (0, 1))
        frame = second + (first - second) * voxels[:, 4:].sigmoid()
        return torch.cat([state[:, :2], first, second, voxels, frame], 1)

    def _warp(self, frame: Tensor, flow: Tensor) -> Tensor:
        sample_grid = self.grid + flow.permute(0, 2, 3, 1) * (2 / (self.patch - 1))
        return functional.grid_sample(frame, sample_grid, padding_mode="border", align_corners=True)


class Router(nn.Module):
    """The routing module, which chooses the blocks that each patch goes through."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share
        self.look, self.choose = nn.Conv2d(2, 32, 3, 1, 1), nn.Linear(32, BLOCKS)

    def forward(self, frames: Tensor) -> Tensor:
        """Map [patch, 2, side, side] to probabilities, [patch, block], averaging `share`."""
        summary = self.look(functional.avg_pool2d(frames, 4)).relu().mean((2, 3))
        scores = self.choose(summary).sigmoid()
        return (scores * self.share / scores.mean(1, keepdim=True)).clamp(max=1)


class Dmvfn(nn.ModuleDict):
    """The router and the nine blocks, under the names in `FlowConfig.graphs`."""

    def __init__(self, config: FlowConfig) -> None:
        sizes = (4 * math.ceil(FEATURES[scale] * config.size / 4) for scale in SCALES)
        blocks = map(Block, SCALES, sizes, [config.patch] * BLOCKS)
        super().__init__(dict(zip(config.graphs, [Router(config.share), *blocks], strict=True)))

    def frames(self, state: Tensor) -> list[Tensor]:
        """Return the predicted frame after each block, with routes sampled as in training."""
        router, *blocks = self.values()
        probabilities = router(state[:, :2])
        # Straight-through estimator: the sample forwards, its probability backwards.
        runs = torch.bernoulli(probabilities.detach()) + probabilities - probabilities.detach()
        frames = []
        for block, run in zip(blocks, runs.T, strict=True):
            state = state + run[:, None, None, None] * (block(state) - state)
            frames.append(state[:, -1:])
        return frames
