"""The dynamic multi-scale voxel flow network (Hu et al. 2023), for frames of one channel.

Blocks pass a state along, with these channels: the two frames, both warped, the flow from the next
frame back to each, the logit of the first's share, and the next frame as it now stands.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from hexad_hic.forecast.config import BLOCKS, Flow

SCALES = (4, 4, 4, 2, 2, 2, 1, 1, 1)
FEATURES = {4: 160, 2: 80, 1: 44}
SEEN, SPATIAL = 9, 8  # channels that a block reads, and that its spatial path keeps


def _layer(given: int, made: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(given, made, 3, stride, 1), nn.PReLU(made))


def _resized(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else functional.interpolate(x, scale_factor=factor, mode="bilinear")


class Block(nn.Module):
    """A motion path at a coarser scale and a thin spatial path correct the flow together."""

    grid: Tensor

    def __init__(self, scale: int, features: int, patch: int) -> None:
        super().__init__()
        self.scale, self.patch = scale, patch
        self.down = nn.Sequential(
            _layer(SEEN, features // 2, 2), _layer(features // 2, features, 2)
        )
        self.body = nn.Sequential(*(_layer(features, features) for _ in range(3)))
        self.squeeze = _layer(features, features // 4)
        self.spatial = nn.Sequential(_layer(SEEN, SPATIAL, 2), _layer(SPATIAL, SPATIAL))
        self.last = nn.ConvTranspose2d(features // 4 + SPATIAL, 5, 4, 2, 1)
        for weight in self.last.parameters():  # so that it starts as the mean of the frames
            nn.init.zeros_(weight)
        line = torch.linspace(-1, 1, patch)
        grid = torch.stack(torch.meshgrid(line, line, indexing="xy"), -1)
        self.register_buffer("grid", grid, persistent=False)

    def forward(self, state: Tensor) -> Tensor:
        seen = state[:, :SEEN]
        motion = self.down(_resized(seen, 1 / self.scale))
        motion = _resized(self.squeeze(self.body(motion) + motion), 2 * self.scale)
        voxels = state[:, 4:SEEN] + self.last(torch.cat([motion, self.spatial(seen)], 1))
        first, second = (self._warp(state[:, k : k + 1], voxels[:, 2 * k :][:, :2]) for k in (0, 1))
        frame = second + (first - second) * voxels[:, 4:].sigmoid()
        return torch.cat([state[:, :2], first, second, voxels, frame], 1)

    def _warp(self, frame: Tensor, flow: Tensor) -> Tensor:
        places = self.grid + flow.permute(0, 2, 3, 1) * (2 / (self.patch - 1))
        return functional.grid_sample(frame, places, padding_mode="border", align_corners=True)


class Router(nn.Module):
    """Each block's chance of being run, scaled so that the chances average `share`."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share
        self.look, self.choose = nn.Conv2d(2, 32, 3, 1, 1), nn.Linear(32, BLOCKS)

    def forward(self, frames: Tensor) -> Tensor:
        summary = self.look(functional.avg_pool2d(frames, 4)).relu().mean((2, 3))
        liking = self.choose(summary).sigmoid()
        return (liking * self.share / liking.mean(1, keepdim=True)).clamp(max=1)


class Dmvfn(nn.ModuleDict):
    def __init__(self, design: Flow) -> None:
        sizes = (4 * math.ceil(FEATURES[scale] * design.size / 4) for scale in SCALES)
        blocks = map(Block, SCALES, sizes, [design.patch] * BLOCKS)
        super().__init__(dict(zip(design.graphs, [Router(design.share), *blocks], strict=True)))

    def frames(self, state: Tensor) -> list[Tensor]:
        """For training: the next frame after each block, of which a random choice takes effect."""
        router, *blocks = self.values()
        chances = router(state[:, :2])
        # Straight through: the draw counts forwards, and its chance backwards.
        runs = torch.bernoulli(chances.detach()) + chances - chances.detach()
        frames = []
        for block, run in zip(blocks, runs.T, strict=True):
            state = state + run[:, None, None, None] * (block(state) - state)
            frames.append(state[:, -1:])
        return frames
