"""Train the detector: an adapter on the encoder, and a linear head for each question."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from peft import get_peft_model_state_dict, set_peft_model_state_dict
from torch import Tensor, nn

from hexad.models.pretrained import Pretrained
from hexad_summarize.detection.detector import BASIC_HEADS, BEFORE, SCORED, Framer, Head
from hexad_summarize.text.people import aliases
from hexad_summarize.text.words import bare
from hexad_training.common.trainer import Trainer
from hexad_training.summarize.data import Meeting
from hexad_training.summarize.sampling import Line, Sampler

WINDOWS, RATE = 6, 9e-4  # in a step
RANK = 8
FROZEN = 0.5  # of a trained encoder's layers, the lowest: a quarter less work
ENOUGH = 15  # examples for a new head
# Each head's weight in the loss, and roughly its log odds to start from.
HEADS = {
    Head.ACTION: (1.0, -2.5),
    Head.DECISION: (1.0, -3),
    Head.SALIENT: (0.25, -1.5),
    Head.CONTINUES: (0.4, 0),
    Head.TOPIC: (0.3, -3),
    Head.CONTENT: (0.35, -1),
    Head.REJECTED: (1.2, -1.5),
    Head.DEFERRED: (1.2, -1),
    Head.WITHDRAWS: (1.0, -4),
    Head.OWNER: (0.6, 0),
    Head.NAME: (0.5, -4),
}


class Network(nn.Module):
    """The encoder and every head. `trained` is a base model's heads, which may be fewer."""

    def __init__(self, encoder: Any, trained: Mapping[str, Tensor] | None) -> None:
        super().__init__()
        self.encoder = encoder
        self.heads = nn.Linear(encoder.config.hidden_size, len(Head))
        self.taught = len(trained["bias"]) if trained else 0
        with torch.no_grad():
            self.heads.weight.zero_()
            self.heads.bias.copy_(torch.tensor([HEADS[head][1] for head in Head]))
            for name, weights in (trained or {}).items():
                self.heads.get_parameter(name)[: self.taught] = weights
        if trained:
            layers = encoder.base_model.model.encoder.layer
            layers[: round(FROZEN * len(layers))].requires_grad_(False)

    def taught_heads(self) -> dict[str, Tensor]:
        """The weights of the heads that have learnt something, to be saved."""
        return {name: x[: self.taught].cpu() for name, x in self.heads.state_dict().items()}


def widened(network: Pretrained, model: Any, seed: int) -> tuple[Pretrained, Any]:
    """The same encoder with an adapter of rank `RANK`; the new directions start at zero."""
    old = network.adapter
    if not old or old.rank >= RANK:
        return network, model
    adapter = old.model_copy(update={"rank": RANK, "alpha": old.alpha * RANK / old.rank})
    weights = get_peft_model_state_dict(model, save_embedding_layers=False)
    torch.manual_seed(seed)
    model = adapter.attach(model.unload())
    wide = get_peft_model_state_dict(model, save_embedding_layers=False)
    for name, weight in weights.items():
        wide[name][: weight.shape[0], : weight.shape[1]] = weight
    set_peft_model_state_dict(model, wide)
    return network.model_copy(update={"adapter": adapter}), model


def _names(framer: Framer, lines: Sequence[Line], starts: Sequence[int]) -> dict[int, bool]:
    """By a word's first token, whether it names an owner, where the owners are known."""
    found = {}
    for line, start in zip(lines, starts, strict=True):
        if line.owners is not None:
            known = {alias for owner in line.owners for alias in aliases(owner)}
            for token, word in framer.words(line.sentence.text):
                found[start + token] = bare(word) in known
    return found


class Window(NamedTuple):
    """Lines as the encoder reads them; the rest is as `Framer.frame` gives it."""

    lines: list[Line]
    ids: list[int]
    pool: np.ndarray
    starts: list[int]


def _framed(framer: Framer, lines: list[Line]) -> Window:
    speakers = [line.sentence.speaker for line in lines]
    tokens = framer.tokens([line.sentence.text for line in lines])
    fits = int(np.searchsorted(framer.sizes(speakers, tokens).cumsum(), BEFORE + SCORED))
    return Window(lines[:fits], *framer.frame(speakers[:fits], tokens[:fits]))


def _encoded(trainer: Trainer, encoder: Any, windows: Sequence[list[int]]) -> Sequence[Tensor]:
    """Each window's vectors. They are read end to end in one pass, each attending only to itself,
    since short matrix products are slow and padding would waste a quarter of the work."""
    sizes = [*map(len, windows)]
    # Each new length costs the bfloat16 kernels a set-up, so lengths are rounded up.
    spare = -sum(sizes) % 32
    ids = trainer.tensor(np.concatenate([*windows, np.zeros(spare, int)]))
    homes = trainer.tensor(np.repeat(np.arange(len(sizes) + 1), [*sizes, spare]))
    places = trainer.tensor(np.concatenate([np.arange(size) for size in [*sizes, spare]]))
    with trainer.autocast():
        vectors = encoder(
            ids[None],
            attention_mask=(homes[:, None] == homes)[None, None],
            position_ids=places[None] + encoder.config.pad_token_id + 1,  # as RoBERTa counts
        ).last_hidden_state[0]
    return list(vectors.split([*sizes, spare])[:-1])


def fit(
    trainer: Trainer,
    network: Network,
    framer: Framer,
    meetings: Sequence[Meeting],
    steps: int,
    emphasis: Mapping[str, float],
) -> None:
    """Train the network in place. `emphasis` multiplies the shares of the files that it matches."""
    sampler = Sampler(meetings, steps * WINDOWS, emphasis, trainer.seed)
    examples = (sampler.marks[:, BASIC_HEADS : Head.NAME] == 1).sum(0)
    network.taught = len(Head) if examples.min() >= ENOUGH else max(network.taught, BASIC_HEADS)
    weights = trainer.tensor(np.array([HEADS[head][0] for head in Head], np.float32))
    cross_entropy = nn.functional.binary_cross_entropy_with_logits

    def window_loss(window: Window, vectors: Tensor) -> Tensor:
        logits = network.heads(vectors.float())
        truth = trainer.tensor(np.array([line.marks for line in window.lines]))
        pooled = trainer.tensor(window.pool) @ logits
        losses = cross_entropy(pooled, truth.nan_to_num(), reduction="none")
        names = _names(framer, window.lines, window.starts)
        named = trainer.tensor(np.array([*names.values()], np.float32))
        pointing = cross_entropy(logits[[*names], Head.NAME], named, reduction="sum")
        return ((losses * truth.isfinite() * weights).sum() + pointing * weights[Head.NAME]) / 10

    def loss(random: np.random.Generator, step: int) -> Tensor:
        network.encoder.eval()  # on a CPU, dropout costs more than the matrix products
        numbers = range(step * WINDOWS, (step + 1) * WINDOWS)
        windows = [_framed(framer, sampler.window(n, random)) for n in numbers]
        vectors = _encoded(trainer, network.encoder, [window.ids for window in windows])
        return torch.stack([*map(window_loss, windows, vectors)]).mean()

    if trainer.has_bfloat16:  # or autocast would convert the frozen weights at every step
        for layer in network.encoder.modules():
            if isinstance(layer, nn.Linear) and layer.bias is not None:  # the adapter has no bias
                layer.bfloat16()
    trainer.fit("detector", network, loss, steps, RATE, decay=0.05)
