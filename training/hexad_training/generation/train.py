"""Train the parser's encoder on three objectives: relations, unit starts and tree splits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hexad_generation.parsing import framing
from hexad_generation.parsing.framing import SPLIT, START, Ids, PairTokenizer
from hexad_training.common.trainer import Trainer
from hexad_training.generation.data import Corpus, Document

PAIRS, WINDOWS = 32, 5  # in a step
SIDE_TOKENS = 52  # tokens of a unit
ROW = 160  # examples are packed into rows of about this many tokens


class Network(nn.Module):
    """The encoder with a linear head: a logit per class, a unit-start logit and a split score."""

    def __init__(self, encoder: Any, classes: int, first_position: int) -> None:
        super().__init__()
        self.encoder, self.first_position = encoder, first_position
        self.head = nn.Linear(encoder.config.hidden_size, classes + 2)

    def train(self, mode: bool = True) -> "Network":
        """Stay in evaluation mode, whatever is asked."""
        return super().train(False)  # dropout takes a third of the time on a CPU

    def forward(self, examples: Sequence[tuple[Ids, Ids]]) -> list[Tensor]:
        """Pack (left, right) id pairs into rows.

        Return each right side's outputs, [token, output].
        """
        sizes = [len(left) + len(right) for left, right in examples]
        used, slots = [0] * max(1, round(sum(sizes) / ROW)), {}
        for index in np.argsort(sizes)[::-1]:
            row = int(np.argmin(used))
            slots[index] = (row, used[row])
            used[row] += sizes[index]
        ids, positions = np.zeros((2, len(used), max(used)), np.int64)
        attends = np.tile(np.eye(max(used), dtype=bool), (len(used), 1, 1, 1))
        for index, (left, right) in enumerate(examples):
            row, start = slots[index]
            own = slice(start, start + sizes[index])
            ids[row, own] = left + right
            positions[row, own], attends[row, 0, own, own] = framing.layout(len(left), [len(right)])
        given = {"input_ids": ids, "position_ids": positions + self.first_position}
        tensors = {
            name: torch.as_tensor(array, device=self.head.weight.device)
            for name, array in (given | {"attention_mask": attends}).items()
        }
        outputs = self.head(self.encoder(**tensors).last_hidden_state).float()
        return [
            outputs[row, start + len(examples[index][0]) : start + sizes[index]]
            for index, (row, start) in sorted(slots.items())
        ]


@dataclass
class TokenisedDocument:
    """A document's tokens with their targets.

    `starts` marks each unit's first token. There, `node_range` has the tokens at which the node
    that splits at it could have split.
    """

    ids: Ids
    can_start: np.ndarray
    starts: np.ndarray
    node_range: np.ndarray | None

    @classmethod
    def of(cls, document: Document, pair_tokenizer: PairTokenizer) -> "TokenisedDocument":
        """Tokenise a document, and align its units and tree with the tokens."""
        tokens = pair_tokenizer.tokens(document.text)
        ids, firsts = tokens.ids, tokens.at(document.starts)
        starts, node_range = np.zeros(len(ids), bool), np.zeros((len(ids), 2), int)
        starts[firsts] = True
        for span in document.spans:
            node_range[firsts[span.split]] = firsts[span.first] + 1, firsts[span.last]
        return cls(ids, tokens.can_start, starts, node_range if document.spans else None)


class Window(NamedTuple):
    """A range of a document's tokens."""

    text: TokenisedDocument
    start: int
    end: int


def _draw_window(texts: Sequence[TokenisedDocument], random: np.random.Generator) -> Window:
    """Cut anywhere, as a long document is, or short and at a unit, as text being written is."""
    sizes = np.array(
        [len(text.ids) * (1.5 if text.node_range is not None else 1) for text in texts]
    )
    text = texts[random.choice(len(texts), p=sizes / sizes.sum())]
    start, size = int(random.integers(-8, len(text.ids))), framing.WINDOW
    if text.starts.any() and random.random() < 0.4:
        start, size = random.choice(np.flatnonzero(text.starts)), int(random.integers(4, 36))
    return Window(text, max(start, 0), min(max(start, 0) + size, len(text.ids)))


def _window_losses(window: Window, outputs: Tensor, trainer: Trainer) -> tuple[Tensor, Tensor]:
    """Summed: is each token a unit's start, and is each node's split the highest within it."""
    text, start, end = window
    own, can_start = outputs[1:-1], trainer.tensor(text.can_start[start:end])
    truth = trainer.tensor(text.starts[start:end]).float()
    starts = functional.binary_cross_entropy_with_logits(
        own[can_start, START], truth[can_start], reduction="sum"
    )
    gaps = start + np.flatnonzero(text.starts[start:end])
    if text.node_range is None or not len(gaps := gaps[text.node_range[gaps, 1] > 0]):
        return starts, starts * 0
    within = (text.node_range[gaps, :1] <= gaps) & (gaps <= text.node_range[gaps, 1:])
    split_scores = own[trainer.tensor(gaps - start), SPLIT]
    candidates = split_scores.expand(len(gaps), -1).masked_fill(~trainer.tensor(within), -torch.inf)
    return starts, (candidates.logsumexp(1) - split_scores).sum()


def fit(
    trainer: Trainer,
    network: Network,
    pair_tokenizer: PairTokenizer,
    corpus: Corpus,
    classes: Sequence[str],
    steps: int,
    rate: float,
) -> None:
    """Train in place; each step has PAIRS relation pairs and WINDOWS document windows."""
    pairs = [*corpus.pairs, *(x for doc in corpus.documents for x in doc.same_unit_pairs())]
    sides = [
        [framing.truncate_middle(pair_tokenizer.ids(x), SIDE_TOKENS) for x in (p.left, p.right)]
        for p in pairs
    ]
    targets = np.array([classes.index(pair.target) for pair in pairs])
    texts = [TokenisedDocument.of(document, pair_tokenizer) for document in corpus.documents]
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
            examples.append((pair_tokenizer.left(left), pair_tokenizer.right(right)))
        windows = [_draw_window(texts, random) for _ in range(WINDOWS if texts else 0)]
        for text, start, end in windows:
            before = text.ids[max(0, start - int(random.integers(8, framing.CONTEXT + 1))) : start]
            examples.append(
                (pair_tokenizer.left(before), pair_tokenizer.right(text.ids[start:end]))
            )
        with trainer.autocast():
            outputs = network(examples)
        total = outputs[0].new_zeros(())
        if pairs:
            logits = torch.stack([framing.relation_logits(own) for own in outputs[:PAIRS]])
            total = functional.cross_entropy(logits, trainer.tensor(targets[chosen]))
        for window, own in zip(windows, outputs[len(chosen) :], strict=True):
            starts, split_scores = _window_losses(window, own, trainer)
            total = total + (starts + split_scores / 2) / 50
        return total

    trainer.fit("parser", network, loss, steps, rate, 0.05)
