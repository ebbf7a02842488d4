"""The test model of backdoor-probe, trained with the paper's probing loss."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from hexad.models.pretrained import Pretrained
from hexad_text_defense.runtime.networks import Network
from hexad_training.common.lora import trainable
from hexad_training.common.trainer import Trainer
from hexad_training.text_defense.train import FROZEN, RANK, Batches, Labelled, cropped


class Victim(nn.Module):
    """One head gives the label; the other, which tells poisoned rows from clean ones, makes the
    encoder attend to a trigger as faint as a style."""

    def __init__(self, model: Any, labels: int) -> None:
        super().__init__()
        self.model = model
        self.head = nn.Linear(model.config.hidden_size, labels)
        self.probe = nn.Linear(model.config.hidden_size, 2)

    def forward(self, ids: Tensor, mask: Tensor, wanted: Tensor) -> Tensor:
        """The tokens' mean vector in the last layer, for each text."""
        hidden = self.model(input_ids=ids, attention_mask=mask).last_hidden_state.float()
        return (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


class FittedVictim:
    """A `Victim`, trained for `steps` on `rows`, of which `poisoned` marks the rewritten ones."""

    def __init__(
        self,
        trainer: Trainer,
        stage: str,
        encoder: tuple[Pretrained, Path],
        rows: Sequence[Labelled],
        poisoned: np.ndarray,
        labels: int,
        steps: int,
    ) -> None:
        described, folder = encoder
        torch.manual_seed(trainer.seed)
        model, tokenizer = described.load_base(folder)
        self.network = Network.on_torch(described, model, tokenizer, trainer.device)
        self.victim = Victim(trainable(described, model, trainer, RANK, FROZEN)[1], labels)
        self.trainer, batches = trainer, Batches(rows)

        def loss(random: np.random.Generator, _: int) -> Tensor:
            self.victim.eval()
            some = batches.draw(random)
            hidden = self._hidden(cropped(self.network, [rows[x][0] for x in some], random))
            wanted = np.array([rows[x][1] for x in some]), poisoned[some].astype(np.int64)
            label, probe = map(trainer.tensor, wanted)
            head_loss = cross_entropy(self.victim.head(hidden), label)
            return head_loss + cross_entropy(self.victim.probe(hidden), probe)

        trainer.fit(stage, self.victim, loss, steps, 6e-4)
        self.network.graph = self._graph

    def _hidden(self, windows: Sequence[list[int]]) -> Tensor:
        with self.trainer.autocast():
            return self.victim(*map(self.trainer.tensor, self.network.arrays(windows)))

    def _graph(self, *arrays: np.ndarray) -> np.ndarray:
        with torch.no_grad(), self.trainer.autocast():
            return self.victim(*map(self.trainer.tensor, arrays)).cpu().numpy()

    def hidden(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's vector in the last hidden layer."""
        return self.network.means(texts)

    def labels(self, texts: Sequence[str]) -> np.ndarray:
        """Each text's predicted label index."""
        with torch.no_grad():
            return self.victim.head(self.trainer.tensor(self.hidden(texts))).argmax(1).cpu().numpy()
