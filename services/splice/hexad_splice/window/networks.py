"""The networks of `splice-window`. Each gives a row of the log odds, and then the embedding."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hexad_splice.dna import G
from hexad_splice.scanner.exons import FRAME_FEATURES
from hexad_splice.scanner.networks import Motifs
from hexad_splice.window.config import BANDS, SPAN, Shape


class SiteReader(Motifs):
    """Layers that depend on the kind have twice the outputs: a donor's, then an acceptor's."""

    BINS = (0, 17, 29, 37, 42, 45, 48, 50, 53, 56, 61, 69, 81, 98)  # of steps; finer near the site

    def __init__(self) -> None:
        super().__init__()
        pool = torch.zeros(len(self.BINS) - 1, self.BINS[-1])
        for row, (start, end) in zip(pool, pairwise(self.BINS), strict=True):
            row[start:end] = (end - start) ** -0.75
        self.pool = nn.Buffer(pool, persistent=False)
        self.context = nn.Linear(len(pool) * self.WIDTH, 2 * 64)
        self.signal = nn.Linear(40 * 4, 2 * 64)
        self.frames = nn.Linear(FRAME_FEATURES, 32)
        self.traits = nn.Linear(2 * len(BANDS) + 32, 2 * 48)
        # The window's composition hints at the species, and so at how much each cue counts.
        self.style = nn.Sequential(nn.Linear(self.WIDTH, 16), nn.Tanh(), nn.Linear(16, 176))
        self.hidden = nn.Linear(176, 64)
        self.out = nn.Linear(176 + 64, 2)

    def forward(self, bases: Tensor, near: Tensor, frames: Tensor) -> Tensor:
        """[window, 1 + embedding], from the three arrays of `network_inputs`."""
        bases = bases.int()
        is_donor = bases[:, SPAN // 2, None] == G

        def own(both: Tensor) -> Tensor:
            donor, acceptor = both.chunk(2, 1)
            return torch.where(is_donor, donor, acceptor)

        x = self.motif_map(bases, SPAN)
        pooled = F.dropout((self.pool.to(x.dtype) @ x).flatten(1), 0.1, self.training)
        letters = torch.eye(5, 4, device=bases.device)
        signal = F.embedding(bases[:, SPAN // 2 - 28 : SPAN // 2 + 12], letters).flatten(1)
        features = torch.cat([near, F.silu(self.frames(frames)).amax(1)], 1)
        parts = self.context(pooled), self.signal(signal), self.traits(features)
        cues = F.dropout(F.silu(torch.cat([own(part) for part in parts], 1)), 0.2, self.training)
        cues = cues * (1 + self.style(x.mean(1)))
        hidden = F.silu(self.hidden(cues))
        return torch.cat([own(self.out(torch.cat([cues, hidden], 1))), hidden], 1).float()


class StackNetworks(nn.Module):
    """The default method's Torch weights, under the name of their export."""

    def __init__(self) -> None:
        super().__init__()
        self.site = SiteReader()


class Classifier(nn.Module):
    """A linear head on an encoder's [CLS] vector."""

    def __init__(self, encoder: Any, pad: int) -> None:
        super().__init__()
        self.encoder, self.pad = encoder, pad
        self.head = nn.Linear(encoder.config.hidden_size, 1)

    def layers(self, ids: Tensor) -> tuple[Tensor, ...]:
        """Each layer's [window, token, width] hidden states, the embeddings first."""
        mask = (ids != self.pad).long()
        return self.encoder(ids, attention_mask=mask, output_hidden_states=True).hidden_states

    def forward(self, ids: Tensor) -> Tensor:
        """[window, 1 + width]: the logit, and then the [CLS] vector."""
        first = self.layers(ids)[-1][:, 0]
        return torch.cat([self.head(first), first], 1).float()


class BertNetworks(nn.Module):
    """SimCSP's Torch weights, under the name of their export."""

    def __init__(self, encoder: Any, pad: int) -> None:
        super().__init__()
        self.classifier = Classifier(encoder, pad)

    @classmethod
    def of_shape(cls, shape: Shape) -> "BertNetworks":
        """Untrained networks of that architecture."""
        from transformers import AutoConfig, AutoModel

        config = AutoConfig.for_model(**shape.encoder)
        return cls(AutoModel.from_config(config), shape.pad)  # type: ignore[no-untyped-call]
