"""Train the parser's one encoder for three jobs: relations, unit starts and tree heights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hexad_generation.parsing import framing
from hexad_generation.parsing.framing import HEIGHT, START, Framer, Ids
from hexad_training.common.trainer import Trainer
from hexad_training.generation.data import Corpus, Document

PAIRS, WINDOWS = 32, 5  # in a step
SIDE = 52  # tokens of a unit
ROW = 160  # examples are packed into rows of about this many tokens


class Network(nn.Module):
    def __init__(self, encoder: Any, classes: int, first_position: int) -> None:
        super().__init__()
        self.encoder, self.first_position = encoder, first_position
        self.head = nn.Linear(encoder.config.hidden_size, classes + 2)

    def train(self, mode: bool = True) -> "Network":
        return super().train(False)  # dropout takes a third of the time on a CPU

    def forward(self, examples: Sequence[tuple[Ids, Ids]]) -> list[Tensor]:
        """The outputs for each example's right side."""
        sizes = [len(left) + len(right) for left, right in examples]
        used, places = [0] * max(1, round(sum(sizes) / ROW)), {}
        for index in np.argsort(sizes)[::-1]:
            row = int(np.argmin(used))
            places[index] = (row, used[row])
            used[row] += sizes[index]
        ids, positions = np.zeros((2, len(used), max(used)), np.int64)
        sees = np.tile(np.eye(max(used), dtype=bool), (len(used), 1, 1, 1))
        for index, (left, right) in enumerate(examples):
            row, start = places[index]
            own = slice(start, start + sizes[index])
            ids[row, own] = left + right
            positions[row, own], sees[row, 0, own, own] = framing.layout(len(left), [len(right)])
        given = {"input_ids": ids, "position_ids": positions + self.first_position}
        tensors = {
            name: torch.as_tensor(array, device=self.head.weight.device)
            for name, array in (given | {"attention_mask": sees}).items()
        }
        outputs = self.head(self.encoder(**tensors).last_hidden_state).float()
        return [
            outputs[row, start + len(examples[index][0]) : start + sizes[index]]
            for index, (row, start) in sorted(places.items())
        ]


@dataclass
class Text:
    """A document's tokens. A unit's first has the tokens that its node of the tree spans."""

    ids: Ids
    opens: np.ndarray
    starts: np.ndarray
    reach: np.ndarray | None

    @classmethod
    def of(cls, document: Document, framer: Framer) -> "Text":
        tokens = framer.tokens(document.text)
        ids, firsts = tokens.ids, tokens.at(document.starts)
        starts, reach = np.zeros(len(ids), bool), np.zeros((len(ids), 2), int)
        starts[firsts] = True
        for span in document.spans:
            reach[firsts[span.split]] = firsts[span.first] + 1, firsts[span.last]
        return cls(ids, tokens.opens, starts, reach if document.spans else None)


class Window(NamedTuple):
    text: Text
    start: int
    end: int


def _draw_window(texts: Sequence[Text], random: np.random.Generator) -> Window:
    """Cut anywhere, as a long document is, or short and at a unit, as text being written is."""
    sizes = np.array([len(text.ids) * (1.5 if text.reach is not None else 1) for text in texts])
    text = texts[random.choice(len(texts), p=sizes / sizes.sum())]
    start, size = int(random.integers(-8, len(text.ids))), framing.WINDOW
    if text.starts.any() and random.random() < 0.4:
        start, size = random.choice(np.flatnonzero(text.starts)), int(random.integers(4, 36))
    return Window(text, max(start, 0), min(max(start, 0) + size, len(text.ids)))


def _window_losses(window: Window, outputs: Tensor, trainer: Trainer) -> tuple[Tensor, Tensor]:
    """Summed: is each token a unit's start, and is each node's split the highest within it."""
    text, start, end = window
    own, opens = outputs[1:-1], trainer.tensor(text.opens[start:end])
    truth = trainer.tensor(text.starts[start:end]).float()
    starts = functional.binary_cross_entropy_with_logits(
        own[opens, START], truth[opens], reduction="sum"
    )
    gaps = start + np.flatnonzero(text.starts[start:end])
    if text.reach is None or not len(gaps := gaps[text.reach[gaps, 1] > 0]):
        return starts, starts * 0
    within = (text.reach[gaps, :1] <= gaps) & (gaps <= text.reach[gaps, 1:])
    heights = own[trainer.tensor(gaps - start), HEIGHT]
    rivals = heights.expand(len(gaps), -1).masked_fill(~trainer.tensor(within), -torch.inf)
    return starts, (rivals.logsumexp(1) - heights).sum()


def fit(
    trainer: Trainer,
    network: Network,
    framer: Framer,
    corpus: Corpus,
    classes: Sequence[str],
    steps: int,
    rate: float,
) -> None:
    pairs = [*corpus.pairs, *(x for doc in corpus.documents for x in doc.interruptions())]
    sides = [[framing.ends(framer.ids(x), SIDE) for x in (p.left, p.right)] for p in pairs]
    targets = np.array([classes.index(pair.target) for pair in pairs])
    texts = [Text.of(document, framer) for document in corpus.documents]
    shuffle = np.random.default_rng(trainer.seed).permutation
    passes = steps * PAIRS // len(pairs) + 1 if pairs else 1
    order = np.concatenate([shuffle(len(pairs)) for _ in range(passes)])

    def loss(random: np.random.Generator, step: int) -> Tensor:
        chosen, examples = order[step * PAIRS : (step + 1) * PAIRS], []
        for index in chosen:
            left, right = sides[index]
            # Steering scores units that are only begun, and mostly within a sentence.
            if random.random() < (0.25 if pairs[index].right[0].islower() else 0.06):
                right = right[: random.geometric(0.25)]
            examples.append((framer.left(left), framer.right(right)))
        windows = [_draw_window(texts, random) for _ in range(WINDOWS if texts else 0)]
        for text, start, end in windows:
            before = text.ids[max(0, start - int(random.integers(8, framing.CONTEXT + 1))) : start]
            examples.append((framer.left(before), framer.right(text.ids[start:end])))
        with trainer.autocast():
            outputs = network(examples)
        total = outputs[0].new_zeros(())
        if pairs:
            logits = torch.stack([framing.pooled(own) for own in outputs[:PAIRS]])
            total = functional.cross_entropy(logits, trainer.tensor(targets[chosen]))
        for window, own in zip(windows, outputs[len(chosen) :], strict=True):
            starts, heights = _window_losses(window, own, trainer)
            total = total + (starts + heights / 2) / 50
        return total

    trainer.fit("parser", network, loss, steps, rate, 0.05)
