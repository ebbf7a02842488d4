"""The three published networks. Each takes [window, channel, sample] and gives logits."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hexad_eeg.methods.config import EegConfig

SIDE = 17  # of the scalp raster
SUBEPOCH_SECONDS = 0.5  # seconds of a sub-epoch


class Network(nn.Module):
    """The networks' base. `cleaning` is the ICA projection; fine-tuning may train only `head`."""

    cleaning: Tensor
    head: nn.Module

    def __init__(self, config: EegConfig) -> None:
        super().__init__()
        self.register_buffer("cleaning", torch.eye(len(config.preparation.channels)))

    def standardised(self, windows: Tensor) -> Tensor:
        """Apply the ICA projection, and scale each window to unit RMS."""
        x = self.cleaning @ windows
        return x / (x.square().mean((1, 2), keepdim=True) + 1e-12).sqrt()


class Cnn3dGru(Network):
    """Cuthbert and Atyabi: a 3D CNN on sequences of scalp rasters, beside a GRU on the channels."""

    raster: Tensor

    def __init__(self, config: EegConfig) -> None:
        super().__init__(config)
        preprocessing = config.preparation
        self.subepoch_length = min(
            round(SUBEPOCH_SECONDS * preprocessing.rate), preprocessing.length
        )
        self.starts = range(
            0, preprocessing.length - self.subepoch_length + 1, self.subepoch_length // 2
        )
        raster = functional.one_hot(torch.tensor(config.cells), SIDE * SIDE).float()
        self.register_buffer("raster", raster / raster.sum(0).clamp(min=1))
        self.film = nn.Sequential(
            nn.Conv3d(1, 8, (9, 3, 3), (2, 2, 2), (4, 0, 0), bias=False),
            nn.BatchNorm3d(8),
            nn.ELU(),
            nn.Conv3d(8, 16, (5, 3, 3), (1, 2, 2), (2, 1, 1), bias=False),
            nn.BatchNorm3d(16),
        )
        self.gru = nn.GRU(len(preprocessing.channels), 32, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(0.4), nn.Linear(16 * 4 * 4 + 32, len(config.labels)))

    def classify_subepochs(self, subepochs: Tensor, mask: Tensor | None = None) -> Tensor:
        """Map [sub-epoch, channel, sample] to logits.

        `mask` is spatial dropout's, [sub-epoch, frame, cell].
        """
        frames = subepochs.transpose(1, 2) @ self.raster
        if mask is not None:
            frames = frames * mask
            subepochs = subepochs * (mask @ (self.raster > 0).float().T).transpose(1, 2)
        feature_maps = self.film(frames.reshape(-1, 1, self.subepoch_length, SIDE, SIDE))
        power = (feature_maps.square().mean(2) + 1e-3).log().flatten(1)
        states, _ = self.gru(functional.avg_pool1d(subepochs, 2).transpose(1, 2))
        return self.head(torch.cat([power, states.mean(1)], 1))

    def forward(self, windows: Tensor) -> Tensor:
        """Return logits, [window, class], averaged over half-overlapping sub-epochs."""
        x = self.standardised(windows)
        subepochs = torch.stack([x[..., at : at + self.subepoch_length] for at in self.starts], 1)
        logits = self.classify_subepochs(subepochs.flatten(0, 1))
        return logits.reshape(-1, len(self.starts), logits.shape[-1]).mean(1)


class TransformerLayer(nn.Module):
    """A pre-norm transformer layer.

    `asked`, `mixed` and `fed` are the stored names of its QKV projection, output projection and
    feed-forward network.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.asked = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mixed, self.drop = nn.Linear(width, width), nn.Dropout(0.1)
        self.fed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        """Transform tokens, [window, token, width], keeping their shape."""
        _, length, width = x.shape
        parts = self.asked(x).reshape(-1, length, 3, self.heads, width // self.heads)
        attended = functional.scaled_dot_product_attention(*parts.permute(2, 0, 3, 1, 4).unbind())
        x = x + self.drop(self.mixed(attended.transpose(1, 2).reshape(-1, length, width)))
        return x + self.drop(self.fed(x))


class ConvTransformer(Network):
    """Chen and Atyabi: a second at 200 Hz becomes 173 tokens of 64, read by 16 heads."""

    def __init__(self, config: EegConfig) -> None:
        super().__init__(config)
        preprocessing = config.preparation
        kernel = min(round(0.14 * preprocessing.rate), preprocessing.length)
        self.embed = nn.Sequential(
            nn.Conv2d(1, 16, (1, kernel)),
            nn.Conv2d(16, 64, (len(preprocessing.channels), 1)),
            nn.BatchNorm2d(64),
            nn.ELU(),
            nn.Dropout(0.3),
        )
        self.layers = nn.Sequential(*(TransformerLayer(64, 16) for _ in range(config.layers)))
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(0.5),
            nn.Linear(64 * (preprocessing.length - kernel + 1), 32),
            nn.ELU(),
            nn.Linear(32, len(config.labels)),
        )

    def forward(self, windows: Tensor) -> Tensor:
        """Map [window, channel, sample] to logits, [window, class]."""
        tokens = self.embed(self.standardised(windows)[:, None])[:, :, 0].transpose(1, 2)
        return self.head(self.layers(tokens))


class CnnLstm(Network):
    """Ford and Atyabi: each channel is convolved alone, and the LSTM is the first to mix them."""

    def __init__(self, config: EegConfig) -> None:
        super().__init__(config)
        self.width = len(config.preparation.channels)
        self.convolve = nn.Sequential(
            nn.Conv1d(1, 8, 16, 2),
            nn.ReLU(),
            nn.MaxPool1d(4),
            nn.Conv1d(8, 8, 5),
            nn.ReLU(),
            nn.MaxPool1d(4),
        )
        self.lstm = nn.LSTM(8 * self.width, 64, batch_first=True)
        self.head = nn.Sequential(nn.Linear(64, 96), nn.ReLU(), nn.Linear(96, 2))

    def forward(self, windows: Tensor) -> Tensor:
        """Map [window, channel, sample] to interictal and preictal logits, [window, 2]."""
        x = self.convolve(self.standardised(windows).flatten(0, 1)[:, None])
        states, _ = self.lstm(x.reshape(-1, 8 * self.width, x.shape[-1]).transpose(1, 2))
        return self.head(states.mean(1))


def build(config: EegConfig) -> nn.ModuleDict:
    """Build the config's untrained network, under the name of its ONNX graph."""
    kinds = {"cnn3d-gru": Cnn3dGru, "conv-transformer": ConvTransformer, "cnn-lstm": CnnLstm}
    return nn.ModuleDict({"network": kinds[config.method](config)})
