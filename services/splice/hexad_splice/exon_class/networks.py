"""The networks of `exon-class`."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hexad_splice.exon_class.config import END, Branches, ExonClassConfig
from hexad_splice.exon_class.features import COMPETITOR_FEATURES, OWN_FEATURES
from hexad_splice.scanner.exons import FRAME_FEATURES
from hexad_splice.scanner.networks import Reader


class OpenReader(Reader):
    """The scanner's reader, with its features after its log odds."""

    def forward(self, bases: Tensor, exon_features: Tensor) -> Tensor:
        """[exon, 1 + feature]: the exon's logit, and then the hidden features behind it."""
        features = self.features(bases, exon_features)
        return torch.cat([self.out(features), features], 1)


class Member(nn.Module):
    """One classifier of the ensemble: it pools the competing sites at each end of an exon."""

    def __init__(self, classes: int, width: int = 48) -> None:
        super().__init__()
        self.rivals = nn.ModuleList(
            nn.Sequential(nn.Linear(COMPETITOR_FEATURES, 32), nn.SiLU(), nn.Linear(32, 16))
            for _ in "ad"
        )
        self.frames = nn.Linear(FRAME_FEATURES, 16)
        self.traits = nn.Linear(OWN_FEATURES + 3 * 16, width)
        self.features = nn.Sequential(nn.Dropout(0.3), nn.Linear(Reader.FEATURES, width))
        self.out = nn.Sequential(
            nn.SiLU(), nn.Linear(width, width), nn.SiLU(), nn.Linear(width, classes)
        )

    def forward(self, features: Tensor, own: Tensor, rivals: Tensor, frames: Tensor) -> Tensor:
        """[exon, class] logits, from the four arrays of `features.describe`."""
        # The first feature is 0 where a site has fewer rivals than there is room for.
        threats = (
            F.softplus((weigh(side) - 20 * (1 - side[..., :1])).logsumexp(1))
            for weigh, side in zip(self.rivals, rivals.unbind(1), strict=True)
        )
        exon_features = torch.cat([own, *threats, F.silu(self.frames(frames)).amax(1)], 1)
        return self.out(self.traits(exon_features) + 0.3 * self.features(features))


class Committee(nn.Module):
    """The labels are noisy, and the mean of a few small networks is steadier than any."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(Member(classes) for _ in range(5))

    def forward(self, *inputs: Tensor) -> Tensor:
        """[exon, class]: the members' mean logits."""
        return torch.stack([member(*inputs) for member in self.members]).mean(0)


class Transformer(nn.Module):
    """Reads overlapping k-mers of both ends as one text."""

    WIDTH, STRIDE = 48, 3

    def __init__(self, word: int) -> None:
        super().__init__()
        starts = torch.arange(0, END - word + 1, self.STRIDE)
        self.places = nn.Buffer(starts[:, None] + torch.arange(word), persistent=False)
        self.digits = nn.Buffer(5 ** torch.arange(word), persistent=False)
        self.words = nn.Parameter(torch.randn(5**word, self.WIDTH) * 0.1)
        self.positions = nn.Parameter(torch.randn(2 * len(starts), self.WIDTH) * 0.1)
        layer = nn.TransformerEncoderLayer(
            self.WIDTH, 2, 2 * self.WIDTH, 0, F.silu, batch_first=True, norm_first=True
        )
        self.layers = nn.TransformerEncoder(layer, 2, nn.LayerNorm(self.WIDTH), False)

    def forward(self, bases: Tensor) -> Tensor:
        """[exon, width]: the mean over k-mer tokens, from the bases as [exon, end, base]."""
        tokens = (bases[:, :, self.places] * self.digits).sum(-1).flatten(1)
        x = F.dropout(F.embedding(tokens, self.words), 0.2, self.training) + self.positions
        return self.layers(x).mean(1)


class MobileBlock(nn.Module):
    """EfficientNet's MBConv, in one dimension: widen, filter each channel, gate, and narrow."""

    def __init__(self, before: int, after: int, size: int, stride: int) -> None:
        super().__init__()
        wide = 3 * before
        self.filter = nn.Sequential(
            *(nn.Conv1d(before, wide, 1, bias=False), nn.BatchNorm1d(wide), nn.SiLU()),
            nn.Conv1d(wide, wide, size, stride, size // 2, groups=wide, bias=False),
            *(nn.BatchNorm1d(wide), nn.SiLU()),
        )
        self.gate = nn.Sequential(nn.Linear(wide, 8), nn.SiLU(), nn.Linear(8, wide), nn.Sigmoid())
        self.narrow = nn.Sequential(nn.Conv1d(wide, after, 1, bias=False), nn.BatchNorm1d(after))
        self.keeps_shape = before == after and stride == 1

    def forward(self, x: Tensor) -> Tensor:
        """Takes and returns [exon, channel, position]."""
        wide = self.filter(x)
        out = self.narrow(wide * self.gate(wide.mean(2))[..., None])
        return x + out if self.keeps_shape else out


class EfficientNet(nn.Module):
    """ASPECT's convolutional branch: MBConv blocks over one-hot bases."""

    WIDTH = 48
    BLOCKS = ((24, 24, 5, 2), (24, 24, 5, 1), (24, 32, 5, 2), (32, 32, 3, 2))

    def __init__(self) -> None:
        super().__init__()
        stem = nn.Conv1d(4, 24, 9, 2, 4, bias=False), nn.BatchNorm1d(24), nn.SiLU()
        self.blocks = nn.Sequential(*stem, *(MobileBlock(*shape) for shape in self.BLOCKS))
        # Where a motif lies matters, so the map is not pooled away as an image's would be.
        self.out = nn.Sequential(nn.Dropout(0.4), nn.Linear(2 * END // 16 * 32, self.WIDTH))

    def forward(self, bases: Tensor) -> Tensor:
        """[exon, WIDTH], from the bases as [exon, end, base]."""
        letters = F.embedding(bases.flatten(1), torch.eye(5, 4, device=bases.device))
        return F.silu(self.out(self.blocks(letters.transpose(1, 2)).flatten(1)))


class Aspect(nn.Module):
    """ASPECT: a linear classifier on its branches' outputs and the exon's length."""

    def __init__(self, classes: int, branches: Branches, word: int) -> None:
        super().__init__()
        both = {"transformer": Transformer(word), "cnn": EfficientNet()}
        self.branches = nn.ModuleDict({x: both[x] for x in both if branches in (x, "both")})
        width = 48 * len(self.branches) + 3
        self.out = nn.Sequential(nn.Linear(width, 48), nn.SiLU(), nn.Linear(48, classes))

    def forward(self, bases: Tensor, lengths: Tensor) -> Tensor:
        """[exon, class] logits, from the arrays of `aspect_inputs`."""
        found = (branch(bases.long()) for branch in self.branches.values())
        return self.out(torch.cat([*found, lengths], 1)).float()


def networks_of(design: ExonClassConfig) -> nn.ModuleDict:
    classes = len(design.labels)
    if design.branches:
        return nn.ModuleDict({"classifier": Aspect(classes, design.branches, design.word)})
    return nn.ModuleDict({"reader": OpenReader(), "classifier": Committee(classes)})
