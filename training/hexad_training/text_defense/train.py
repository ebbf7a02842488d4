"""Tune the filler on the user's text, and train a classifier on purified text."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from hexad.models.pretrained import Pretrained
from hexad_text_defense.classify.config import Method
from hexad_text_defense.classify.filler import Filler
from hexad_text_defense.classify.masking import Maskable
from hexad_text_defense.classify.spelling import Dictionary
from hexad_text_defense.runtime.info import Ids
from hexad_text_defense.runtime.networks import Network
from hexad_text_defense.runtime.torch_networks import Filling, Scoring
from hexad_training.common.lora import trainable
from hexad_training.common.trainer import Trainer
from hexad_training.text_defense.perturbing import Perturber

Labelled = tuple[str, int]
Change = Callable[[list[Labelled], np.random.Generator], list[str]]
RANK, FROZEN = 8, 0.2  # two shipped models, of two adapters each, fit in 14 MB
GROUPS, GROUP_WORDS, LONGEST = 2, 400, 320  # a step's groups, and the tokens kept of a long text
MASKED = 0.2  # of the tokens, when the filler is tuned
RATES = {"rate": 0.1, "rare_rate": 0.6}  # training masks more common words than serving does
PERTURBED, PURIFIED = 0.4, 0.4  # of the texts, when the classifier is trained


class Batches:
    """Texts of about one length, so that little is padding. Each text is as likely to set the
    length, so sentences are not drowned by the tokens of long reviews."""

    def __init__(self, rows: Sequence[Labelled]) -> None:
        self.rows, self.order = rows, sorted(range(len(rows)), key=lambda x: len(rows[x][0]))

    def draw(self, random: np.random.Generator) -> list[int]:
        """The indices of one batch's rows."""
        middle, reach = int(random.integers(len(self.rows))), max(len(self.rows) // 40, 32)
        nearby = self.order[max(middle - reach, 0) : middle + reach]
        count = np.clip(GROUP_WORDS // (len(self.rows[self.order[middle]][0].split()) + 2), 2, 32)
        return random.permutation(nearby)[:count].tolist()


def cropped(network: Network, texts: Sequence[str], random: np.random.Generator) -> list[Ids]:
    """Each text's token ids, or a random stretch of a long text's."""
    crops = []
    for ids in network.encode(texts):
        start = random.integers(max(len(ids) - LONGEST, 0) + 1)
        crops.append(network.windows(ids[start : start + LONGEST])[0])
    return crops


def tune_filler(
    trainer: Trainer,
    described: Pretrained,
    model: Any,
    network: Network,
    rows: Sequence[Labelled],
    steps: int,
) -> tuple[Pretrained, Any]:
    """Train an adapter on masked tokens of the `rows`. Returns its description and the model."""
    module, batches = Filling(model), Batches(rows)  # the adapter goes into `model` in place
    described, adapted = trainable(described, model, trainer, RANK, FROZEN)

    def loss(random: np.random.Generator, _: int) -> Tensor:
        module.eval()  # dropout costs a CPU a third of its time, and an adapter needs none
        texts = [rows[index][0] for index in batches.draw(random)]
        ids, mask, _wanted = network.arrays(cropped(network, texts, random))
        inner = np.flatnonzero(mask & ~np.isin(ids, network.info.before + network.info.after))
        wanted = random.permutation(inner)[: 1 + int(MASKED * len(inner))]
        truth = ids.flat[wanted]
        ids.flat[wanted] = network.info.mask
        with trainer.autocast():
            logits = module(*map(trainer.tensor, (ids, mask, wanted)))
        return cross_entropy(logits.float(), trainer.tensor(truth))

    trainer.fit("filler", module, loss, steps, 5e-4)
    return described, adapted


def purifying(
    filler: Filler, dictionary: Dictionary, perturber: Perturber, method: Method
) -> Change:
    """Some texts are perturbed and some purified, so the classifier meets all four mixtures."""
    method = method.model_copy(update=RATES)

    def change(rows: list[Labelled], random: np.random.Generator) -> list[str]:
        texts = [
            perturber(text, label, random) if random.random() < PERTURBED else text
            for text, label in rows
        ]
        chosen = np.flatnonzero(random.random(len(rows)) < PURIFIED)
        copies = [Maskable(texts[index], dictionary, method).draw(random) for index in chosen]
        filled = filler.fill(copies, method.temperature)
        for index, text in zip(chosen, filled, strict=True):
            texts[index] = text
        return texts

    return change


def train_classifier(
    trainer: Trainer,
    described: Pretrained,
    model: Any,
    network: Network,
    rows: Sequence[Labelled],
    change: Change | None,
    steps: int,
) -> tuple[Pretrained, Any]:
    """Train an adapter and a head on `rows`, after any `change`. Returns as `tune_filler` does."""
    module, batches = Scoring(model), Batches(rows)
    head = [
        name
        for name, part in model.named_children()
        if part is not model.base_model and list(part.parameters())
    ]
    head += ["pooler"] * bool(getattr(model.base_model, "pooler", None))  # it may be new too
    described, adapted = trainable(described, model, trainer, RANK, FROZEN, head)

    def group(random: np.random.Generator) -> Tensor:
        some = [rows[index] for index in batches.draw(random)]
        texts = change(some, random) if change else [text for text, _ in some]
        with trainer.autocast():
            logits = module(*map(trainer.tensor, network.arrays(cropped(network, texts, random))))
        labels = trainer.tensor(np.array([label for _, label in some]))
        # A group of two long texts is noisy, so it weighs less than one of twenty sentences.
        return cross_entropy(logits.float(), labels) * (len(some) / 16) ** 0.5

    def loss(random: np.random.Generator, _: int) -> Tensor:
        module.eval()
        return torch.stack([group(random) for _ in range(GROUPS)]).mean()

    trainer.fit("classifier", module, loss, steps, 6e-4)
    return described, adapted
