"""The networks of `splice-variants`. Only training and the Torch runtime import this module."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hexad_splice.dna import N
from hexad_splice.scanner.exons import BODY, FIRST, FLANK, LAST, OUTLINE
from hexad_splice.scanner.networks import Reader
from hexad_splice.variants.config import (
    CHANGE_FEATURES,
    ENHANCER_TABLES,
    FEATURES,
    REF_FEATURES,
    VariantConfig,
)


def _letters(bases: Tensor) -> Tensor:
    """One-hot, with zeros for N: [row, base] to [row, 4 * base]."""
    return F.embedding(bases, torch.eye(5, 4, device=bases.device)).flatten(1)


class BranchPoints(nn.Module):
    """Scores each base from 44 to 18 before an acceptor as the branch point."""

    FARTHEST, PLACES, BEFORE, TRIPLETS = 44, 27, 6, 8

    def __init__(self) -> None:
        super().__init__()
        self.triplets = nn.Parameter(torch.zeros(5**3, self.TRIPLETS))
        self.distance = nn.Parameter(torch.zeros(self.PLACES))

    def forward(self, intron: Tensor) -> Tensor:
        """[row, base], ending in the acceptor's AG, to log odds [row, PLACES]."""
        bases = intron[:, -self.FARTHEST - self.BEFORE :]
        words = bases[:, :-2] * 25 + bases[:, 1:-1] * 5 + bases[:, 2:]
        scores = F.embedding(words, self.triplets)
        shifted = [scores[:, at : at + self.PLACES, at] for at in range(self.TRIPLETS)]
        return torch.stack(shifted).sum(0) + self.distance


class DonorStrength(nn.Module):
    """The log odds that a donor is used in a minigene, from its nine bases."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden = nn.Linear(9 * 4, 24)
        self.out = nn.Linear(24, 1)
        nn.init.zeros_(self.out.weight)  # it says nothing until it is trained

    def forward(self, bases: Tensor) -> Tensor:
        """[row, 9], three bases of exon and six of intron, to [row]."""
        logits: Tensor = self.out(F.silu(self.hidden(_letters(bases))))[:, 0]
        return logits


class _Signal(nn.Module):
    """A splice site's strength and an embedding, from its bases and their adjacent pairs."""

    WIDTH = 32

    def __init__(self, length: int) -> None:
        super().__init__()
        self.letters = nn.Linear(4 * length, self.WIDTH)
        self.pairs = nn.Parameter(torch.zeros(25 * (length - 1), self.WIDTH))
        self.places = nn.Buffer(25 * torch.arange(length - 1), persistent=False)
        self.out = nn.Linear(self.WIDTH, 1)

    def forward(self, bases: Tensor) -> tuple[Tensor, Tensor]:
        pairs = F.embedding(bases[:, :-1] * 5 + bases[:, 1:] + self.places, self.pairs).sum(1)
        hidden = F.silu(self.letters(_letters(bases)) + 0.2 * pairs)
        return self.out(hidden)[:, 0], hidden


class MotifNetwork(nn.Module):
    """Scores an exon from its two sites, its branch point and the hexamers in and around it.

    Every hexamer counts, whatever its offset, so an indel does not disturb the rest of the exon.
    """

    CHANNELS, WORDS, STEPS = 24, 4**6, FLANK + BODY - 5
    # Hexamers are pooled in overlapping bins around these distances from the junction.
    ACCEPTOR_BINS, DONOR_BINS = (-69, -48, -33, -22, -13, -6, 3, 25), (-25, -6, 8, 18, 38, 69)

    def __init__(self) -> None:
        super().__init__()
        spelling = torch.arange(self.WORDS)[:, None] // 4 ** torch.arange(5, -1, -1) % 4
        self.spelling = nn.Buffer(_letters(spelling), persistent=False)
        self.motifs = nn.Sequential(nn.Linear(24, 96), nn.ReLU(), nn.Linear(96, self.CHANNELS))
        self.words = nn.Parameter(torch.zeros(self.WORDS, self.CHANNELS))
        middles = torch.arange(self.STEPS) + 3.0
        opening = F.pad(_bins(middles - FLANK, self.ACCEPTOR_BINS), (0, self.STEPS))
        closing = F.pad(_bins(middles - BODY, self.DONOR_BINS), (self.STEPS, 0))
        self.bins = nn.Buffer(torch.cat([opening, closing]), persistent=False)
        self.depth = nn.Buffer(torch.cat([middles - FLANK, BODY - middles]), persistent=False)
        self.branch_points, self.donor_strength = BranchPoints(), DonorStrength()
        self.acceptor, self.donor = _Signal(30), _Signal(13)
        self.context = nn.Linear((len(self.bins) + 2) * self.CHANNELS, 48)
        self.mixed = nn.Linear(2 * _Signal.WIDTH + 4 + OUTLINE + ENHANCER_TABLES, 48)
        self.out = nn.Sequential(nn.SiLU(), nn.Linear(48, 32), nn.SiLU(), nn.Linear(32, 1))
        self.direct = nn.Linear(48, 1)

    def forward(self, bases: Tensor, features: Tensor) -> Tensor:
        """Takes `exon_inputs`. Returns [exon, column], the columns being `config.MOTIF_COLUMNS`."""
        bases = bases.long()
        acceptor, before = self.acceptor(bases[:, 0, FLANK - 27 : FLANK + 3])
        donor, after = self.donor(bases[:, 1, BODY - 4 : BODY + 9])
        branch = torch.logsumexp(self.branch_points(bases[:, 0, :FLANK]), 1)
        measured = self.donor_strength(bases[:, 1, BODY - 3 : BODY + 6])
        has_acceptor, has_donor = 1 - features[:, FIRST, None], 1 - features[:, LAST, None]
        opening = torch.stack([acceptor, branch], 1) * has_acceptor
        closing = torch.stack([donor, measured], 1) * has_donor
        sites = [before * has_acceptor, after * has_donor, opening / 3, closing / 3, features]
        mixed = self.context(self._pooled(bases, features)) + self.mixed(torch.cat(sites, 1))
        logits = self.out(mixed) + self.direct(mixed) + opening[:, :1] + closing[:, :1]
        return torch.cat([logits, opening, closing], 1).float()

    def _pooled(self, bases: Tensor, features: Tensor) -> Tensor:
        digits = torch.where(bases == N, self.WORDS, bases)
        triplets = digits[..., :-2] * 16 + digits[..., 1:-1] * 4 + digits[..., 2:]
        words = (triplets[..., :-3] * 64 + triplets[..., 3:]).clamp(max=self.WORDS).flatten(1)
        table = (3 * self.motifs(self.spelling) + 0.3 * self.words).relu()
        # A word with an N counts for nothing. This trains twice as fast as `F.embedding` on a CPU.
        x = F.pad(table, (0, 0, 0, 1)).index_select(0, words.flatten())
        x = x.view(-1, 2 * self.STEPS, self.CHANNELS)
        # Each end covers the exon up to its middle.
        length = 120 * features[:, 3:4].exp()
        inside = (self.depth > 4) * (length / 2 - self.depth + 0.5).clamp(0, 1)
        whole = torch.stack([inside / (inside.sum(1, keepdim=True) + 1), inside / 100], 1)
        pools = torch.cat([self.bins.expand(x.shape[0], -1, -1), whole], 1)
        return F.dropout(3 * (pools.to(x.dtype) @ x).flatten(1), 0.05, self.training)


def _bins(places: Tensor, peaks: tuple[int, ...]) -> Tensor:
    """[bin, place]: triangles, each of which falls to zero at its neighbours' peaks."""
    edges = torch.tensor([2 * peaks[0] - peaks[1], *peaks, 2 * peaks[-1] - peaks[-2]])[:, None]
    rising = (places - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - places) / (edges[2:] - edges[1:-1])
    weights = torch.minimum(rising, falling).clamp(min=0)
    return weights / weights.sum(1, keepdim=True)


class Calibrator(nn.Module):
    """Adjusts a site's log odds on both alleles; untrained, it leaves them as they are.

    The reference's depend on the reference alone. The alternate allele's differ from them by a
    weighted sum of what the variant changed, so a site that it does not touch keeps its score.
    """

    MEMBERS, WIDTH = 2, 12

    def __init__(self) -> None:
        super().__init__()
        self.shift = _Members(REF_FEATURES, 1)
        self.weights = _Members(FEATURES, CHANGE_FEATURES)

    def members(self, logits: Tensor, features: Tensor) -> Tensor:
        """[site, allele] and [site, FEATURES] to each member's log odds [member, site, allele]."""
        ref = logits[:, :1] + self.shift(features[:, :REF_FEATURES])
        weights = self.weights(features)
        change = (logits[:, 1:] - logits[:, :1]) * weights[..., :1].tanh().exp()
        parts = weights[..., 1:] * features[:, 1 - CHANGE_FEATURES :]
        return torch.cat([ref, ref + change + parts.sum(2, keepdim=True)], 2)

    def forward(self, logits: Tensor, features: Tensor) -> Tensor:
        """The mean of the members: [site, allele]."""
        return self.members(logits, features).mean(0)


class _Members(nn.Module):
    """Several small networks that run side by side: [row, input] to [member, row, output]."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        count, width = Calibrator.MEMBERS, Calibrator.WIDTH
        self.hidden = nn.Parameter(torch.randn(count, inputs, width) / inputs**0.5)
        self.out = nn.Parameter(torch.zeros(count, width, outputs))
        self.direct = nn.Linear(inputs, outputs)
        for weights in self.direct.parameters():
            nn.init.zeros_(weights)

    def forward(self, x: Tensor) -> Tensor:
        found: Tensor = (x @ self.hidden).tanh() @ self.out + self.direct(x)
        return found


def networks_of(config: VariantConfig) -> nn.ModuleDict:
    """Untrained networks, each under the name of its ONNX graph."""
    kinds = {"reader": Reader, "motifs": MotifNetwork, "calibrator": Calibrator}
    return nn.ModuleDict({name: kinds[name]() for name in config.graphs})
