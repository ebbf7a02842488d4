"""Train the bag-of-words classifier whose votes a certificate counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn

from hexad_text_defense.classify.certificate import draw
from hexad_text_defense.classify.purifier import Purifier
from hexad_text_defense.classify.smoothing import features, word_features
from hexad_training.common.trainer import Trainer
from hexad_training.text_defense.train import Labelled

MOST_ROWS, WORDS = 3000, 32  # words are drawn from each row, since each costs a classification
HIDDEN, STEPS, ROWS, SAMPLES, KEPT = 16, 800, 64, 96, 2
SHARPNESS, WANTED_LEAD = 8, 0.4  # a soft stand-in for a vote, and the lead worth a few words


class Voter(nn.Module):
    """A word's evidence for each label. `BagOfWords.prepare` runs it, by these names."""

    def __init__(self, inputs: int, labels: int) -> None:
        super().__init__()
        self.inner = nn.Parameter(torch.randn(inputs, HIDDEN) / 2)
        self.inner_bias = nn.Parameter(torch.zeros(HIDDEN))
        self.outer = nn.Parameter(torch.zeros(HIDDEN))
        self.direct = nn.Parameter(torch.ones(inputs))
        self.bias = nn.Parameter(torch.zeros(labels))

    def forward(self, given: Tensor) -> Tensor:
        """From features (..., labels, inputs) to evidence (..., labels)."""
        hidden = (given @ self.inner + self.inner_bias).tanh()
        return hidden @ self.outer + given @ self.direct + self.bias


def fit(trainer: Trainer, purifier: Purifier, rows: Sequence[Labelled]) -> bytes:
    """It learns to widen the true label's lead in votes, from which the radius follows.
    Returns the weights as safetensors."""
    random, shares = np.random.default_rng(trainer.seed), purifier.lexicon.shares()
    chosen = [rows[index] for index in random.permutation(len(rows))[:MOST_ROWS]]
    drawn = [np.resize(random.permutation(text.split()), WORDS) for text, _ in chosen]
    words, places = np.unique(drawn, return_inverse=True)
    odds, counts = word_features(purifier, words.tolist())
    truth = np.eye(len(shares))[[label for _, label in chosen]]
    # A row is not counted for its own words, or every rare word would seem decisive.
    given = features(odds[places], (counts[places] - truth[:, None]).clip(0), shares)
    torch.manual_seed(trainer.seed)
    voter = Voter(given.shape[-1], len(shares))

    def loss(random: np.random.Generator, _: int) -> Tensor:
        some = random.integers(len(given), size=ROWS)
        evidence, true = voter(trainer.tensor(given[some])), trainer.tensor(truth[some] > 0)
        sums = evidence[:, draw(WORDS, KEPT, SAMPLES, random)].sum(2)
        chances = (SHARPNESS * sums).softmax(-1).mean(1)
        lead = chances[true] - chances.masked_fill(true, 0).amax(1)
        return nn.functional.softplus(5 * (WANTED_LEAD - lead)).mean()

    replace(trainer, pace=1).fit("word scores", voter, loss, STEPS, 0.03)  # it is always new
    return stored(voter, shares)


def untrained(labels: int) -> bytes:
    """Weights that add up the classifier's own log odds for each word, for want of counts."""
    shares, nothing = np.full(labels, 1 / labels), np.zeros((1, labels))
    return stored(Voter(features(nothing, nothing, shares).shape[-1], labels), shares)


def stored(voter: Voter, shares: np.ndarray) -> bytes:
    """The voter's weights and the labels' `shares`, as safetensors."""
    weights = {name: weight.detach().cpu().numpy() for name, weight in voter.named_parameters()}
    return safetensors.numpy.save(weights | {"shares": shares})
