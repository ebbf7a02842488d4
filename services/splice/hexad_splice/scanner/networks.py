"""The scanner's networks. Only training and the Torch runtime import this module."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hexad_splice.dna import N
from hexad_splice.scanner.chain import LEADER, OUTSIDE, PHASE, STATES, TRAILER
from hexad_splice.scanner.exons import (
    BODY,
    FEATURES,
    FIRST,
    FLANK,
    FRAME_FEATURES,
    INTERNAL,
    LAST,
    NEIGHBOUR_FEATURES,
    OUTLINE,
)

# What an exon may do to the reading frame.
CODES, STARTS, STOPS, UNTRANSLATED = range(4)


class Roles(nn.Module):
    """Log odds of each role in each phase: [exon, phase, role]."""

    def __init__(self, exon_features: int, width: int) -> None:
        super().__init__()
        self.shared = nn.Linear(exon_features, width)
        self.own = nn.Linear(FRAME_FEATURES, width, bias=False)
        self.summary = nn.Linear(width, width // 2)
        self.rivals = nn.Linear(width // 2, width)
        self.hidden = nn.Linear(width, width)
        self.out = nn.Linear(width, 4)
        self.out.bias.data = torch.tensor([-2.0, -5, -5, -5])

    def forward(self, exon_features: Tensor, frames: Tensor) -> Tensor:
        """Takes each exon's own features, and those of its three reading frames."""
        x = F.silu(self.shared(exon_features)[:, None] + self.own(frames))
        rivals = self.rivals(F.silu(self.summary(x)).amax(1, keepdim=True))
        logits: Tensor = self.out(x + F.silu(self.hidden(x) + rivals))
        # Only an exon with an open frame can code from end to end.
        closed = (1 - frames[..., :1]) * torch.tensor([30.0, 0, 0, 0], device=frames.device)
        return logits - closed


class Proposer(nn.Module):
    """A cheap first opinion of each candidate exon, from its features."""

    def __init__(self) -> None:
        super().__init__()
        self.roles = Roles(FEATURES, 48)

    def forward(self, exon_features: Tensor, frames: Tensor) -> Tensor:
        """Each candidate exon's logit, over all its frames and roles."""
        return torch.logsumexp(self.roles(exon_features, frames).flatten(1), 1)


class Motifs(nn.Module):
    """The first layers of a network that reads bases."""

    WORD, CHANNELS, WIDTH = 4, 32, 64

    def __init__(self) -> None:
        super().__init__()
        # A word's vector is its own plus its letters', so that rare words learn from like ones.
        spelling = torch.arange(5**self.WORD)[:, None] // 5 ** torch.arange(self.WORD).flip(0) % 5
        self.spelling = nn.Buffer(F.one_hot(spelling)[..., :N].flatten(1).float(), persistent=False)
        self.words = nn.Parameter(torch.randn(5**self.WORD, self.CHANNELS) * 0.1)
        self.letters = nn.Parameter(torch.randn(4 * self.WORD, self.CHANNELS) * 0.4)
        self.motifs = nn.Linear(4 * self.CHANNELS, self.WIDTH)

    def motif_map(self, bases: Tensor, length: int) -> Tensor:
        """[row, base] to [row, step, WIDTH]; each step reads ten bases, four after the last."""
        pairs = bases[:, 0::2] * 5 + bases[:, 1::2]
        words = pairs[:, :-1] * 25 + pairs[:, 1:]
        if self.training:
            words = words.masked_fill(torch.rand_like(words, dtype=torch.float) < 0.2, 5**4 - 1)
        table = (self.words + self.spelling @ self.letters).relu()
        # With each output's four words side by side, a convolution is one matrix product.
        x = F.embedding(words[:, :-1], table).reshape(-1, length // 4 - 1, 2 * self.CHANNELS)
        return self.motifs(torch.cat([x[:, :-1], x[:, 1:]], 2)).relu()


class Reader(Motifs):
    """Reads the bases at an exon's ends: splice signals, branch point, enhancers and silencers."""

    STEPS = (FLANK + BODY - 8) // 4  # of the motif map, on each side
    FEATURES = 64 + 2 * 48

    def __init__(self) -> None:
        super().__init__()
        self.deeper = nn.Linear(2 * self.WIDTH, self.WIDTH)
        self.flanks = nn.Linear(12 * self.WIDTH, 64)
        self.body = nn.Linear(2 * self.WIDTH + OUTLINE, 64)
        self.acceptor = nn.Linear(32 * 4, 48)
        self.donor = nn.Linear(16 * 4, 48)
        self.out = nn.Sequential(nn.Linear(self.FEATURES, 64), nn.SiLU(), nn.Linear(64, 1))

    def forward(self, bases: Tensor, exon_features: Tensor) -> Tensor:
        """Each exon's logit, from the bases at its two ends and its features."""
        return self.out(self.features(bases, exon_features))[:, 0].float()

    def features(self, bases: Tensor, exon_features: Tensor) -> Tensor:
        """`bases` is [exon, side, base]; of `exon_features` it reads only the outline."""
        bases = bases.int()
        steps = torch.arange(self.STEPS, device=bases.device)
        x = self.motif_map(bases.flatten(0, 1), FLANK + BODY).reshape(-1, 2, self.STEPS, self.WIDTH)
        later = torch.cat([x[:, :, 2:], torch.zeros_like(x[:, :, :2])], 2)
        x = self.deeper(torch.cat([x, later], 3)).relu()

        # The exon is pooled as a whole, each side up to its middle; the ends in fixed bins.
        length = 120 * exon_features[:, 3:4].exp()
        depth = torch.cat([4 * steps - FLANK, BODY - 10 - 4 * steps])  # bases from the exon's end
        inside = ((depth >= 0) & (depth < length / 2 - 3.25)).float()
        total = (inside[:, None].to(x.dtype) @ x.flatten(1, 2))[:, 0]
        mean = total / inside.sum(1, keepdim=True).clamp(min=1)
        flanks = torch.cat([x[:, 0, :24], x[:, 1, -24:]], 1).reshape(-1, 12, 4, self.WIDTH).mean(2)
        context = self.flanks(F.dropout(flanks.flatten(1), 0.1, self.training))
        context = context + self.body(torch.cat([mean, total / 32, exon_features[:, :OUTLINE]], 1))

        letters = torch.eye(5, 4, device=bases.device)
        parts = [F.silu(context)]
        for layer, signal, lacking in (
            (self.acceptor, bases[:, 0, FLANK - 28 : FLANK + 4], FIRST),
            (self.donor, bases[:, 1, BODY - 6 : BODY + 10], LAST),
        ):
            # These layers see exact bases, and without dropout would learn the sites by heart.
            found = F.dropout(layer(F.embedding(signal, letters).flatten(1)), 0.3, self.training)
            parts.append(found.relu() * (1 - exon_features[:, lacking, None]))
        return torch.cat(parts, 1)


class Judge(nn.Module):
    """Stage three: the reader's and the proposer's opinions as one."""

    def __init__(self) -> None:
        super().__init__()
        self.reader = Reader()
        self.mix = nn.Parameter(torch.tensor([[0.5, 0.5, -2.0]]).repeat(3, 1))  # one row a shape

    def combine(self, proposed: Tensor, read: Tensor, exon_features: Tensor) -> Tensor:
        """The proposer's and the sequence network's logits, weighted by the kind of exon."""
        weights = exon_features[:, :3] @ self.mix
        return weights[:, 0] * proposed + weights[:, 1] * read + weights[:, 2]

    def forward(self, bases: Tensor, exon_features: Tensor, proposed: Tensor) -> Tensor:
        """Each exon's logit, from its bases, its features and the proposer's logit."""
        return self.combine(proposed, self.reader(bases, exon_features), exon_features)


def _role_moves() -> Tensor:
    """[shape, phase at the exon's end, phase at its start, role, state before, state after]."""
    moves = torch.zeros(3, 3, 3, 4, STATES, STATES)
    for phase in range(3):
        for end in range(3):
            role = moves[:, end, phase]
            role[INTERNAL, CODES, PHASE + phase, PHASE + end] = 1
            role[INTERNAL, STARTS, LEADER, PHASE + end] = 1
            role[INTERNAL, STOPS, PHASE + phase, TRAILER] = 1
            role[FIRST, STARTS, OUTSIDE, PHASE + end] = 1
            role[FIRST, UNTRANSLATED, OUTSIDE, LEADER] = 1
            role[LAST, STOPS, PHASE + phase, OUTSIDE] = 1
            # An untranslated exon has no phase, so that slot tells the two untranslated ends apart.
            side = TRAILER if phase == 0 else LEADER
            role[INTERNAL, UNTRANSLATED, side, side] = 1
            role[LAST, UNTRANSLATED, side, OUTSIDE] = 1
    return moves


class Linker(nn.Module):
    """The weights of each exon's moves in the chain: [exon, state before, state after]."""

    def __init__(self) -> None:
        super().__init__()
        self.roles = Roles(FEATURES + NEIGHBOUR_FEATURES, 64)
        self.moves = nn.Buffer(_role_moves().reshape(-1, STATES**2), persistent=False)
        # Any state may slip into any other, so that one missed exon does not spoil its gene.
        self.slip = nn.Parameter(5 * torch.eye(STATES).flatten() - 5)

    def forward(self, exon_features: Tensor, frames: Tensor, neighbours: Tensor) -> Tensor:
        """Each exon's weights for chaining, given its features, frames and neighbours."""
        logits = self.roles(torch.cat([exon_features, neighbours], 1), frames)
        weights = (logits + 2 * neighbours[:, :1, None] + 1).clamp(max=30).exp()
        ends = frames[..., -3:].transpose(1, 2) + exon_features[:, LAST, None, None] / 3
        chosen = (
            exon_features[:, :3, None, None, None] * (ends[..., None] * weights[:, None])[:, None]
        )
        moves = (chosen.flatten(1) @ self.moves).reshape(-1, STATES, STATES)
        return self.slip.exp().view(STATES, STATES) @ moves


class Networks(nn.Module):
    """Each child is exported as the ONNX graph of the same name."""

    def __init__(self) -> None:
        super().__init__()
        self.proposer = Proposer()
        self.judge = Judge()
        self.linker = Linker()
