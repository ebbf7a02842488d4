"""Train the detector: an adapter on the encoder, and a linear head for each question."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from hexad_summarize.detection.detector import BEFORE, SCORED, Framer, Head
from hexad_summarize.text.sentences import Sentence
from hexad_training.common.trainer import Trainer
from hexad_training.summarize import disguise
from hexad_training.summarize.data import Meeting
from hexad_training.summarize.labelling import labels

WINDOWS, RATE = 4, 1e-3  # in a step
WEIGHTS = {
    Head.ACTION: 1.0,
    Head.DECISION: 0.6,
    Head.SALIENT: 0.15,
    Head.CONTINUES: 1.0,
    Head.TOPIC: 0.3,
}
# How often a window is centred on an action or a decision, and how often it is disguised.
ON_ACTION, ON_DECISION = 0.35, 0.15
RENAMED, UNPUNCTUATED, UNNAMED, SPLICED, CUT_UP = 0.6, 0.1, 0.1, 0.12, 0.12
ODDS = [-2.5, -3, -1.5, 0, -3]  # roughly each head's log odds, to start from

Line = tuple[Sentence, np.ndarray]  # with its label for each head; NaN is unknown


@dataclass(frozen=True)
class Talk:
    lines: list[Line]
    marks: np.ndarray
    speakers: list[str]

    @classmethod
    def of(cls, meeting: Meeting) -> Self:
        marks = labels(meeting)
        lines = list(zip(meeting.sentences, marks, strict=True))
        return cls(lines, marks, disguise.speakers_of(meeting))


class Sampler:
    """A file's share grows only slowly with its size, so that a small one is still heard."""

    def __init__(self, meetings: Sequence[Meeting]) -> None:
        usable = [m for m in meetings if m.actions is not None or m.decisions is not None]
        self._talks = [Talk.of(meeting) for meeting in usable]
        self._names = disguise.personal_names(meetings)
        marks = np.concatenate([talk.marks for talk in self._talks])
        files = np.array([m.file for m in usable for _ in m.sentences])
        self._places = [(talk, n) for talk in self._talks for n in range(len(talk.lines))]
        self._odds = np.zeros(len(marks))
        for file, size in Counter(files).items():
            own = files == file
            self._odds += size**0.25 * (1 - ON_ACTION - ON_DECISION) * own / size
            for head, share in ((Head.ACTION, ON_ACTION), (Head.DECISION, ON_DECISION)):
                marked = own & (marks[:, head] == 1)
                self._odds += size**0.25 * share * marked / max(marked.sum(), 1)
        self._odds /= self._odds.sum()

    def window(self, random: np.random.Generator) -> list[Line]:
        lines = self._passage(random, 220)
        if random.random() < SPLICED:  # another subject and another voice, at any point
            at = int(random.integers(len(lines) // 2 + 1))
            lines = [*lines[:at], *self._passage(random, 80), *lines[at:]]
        if random.random() < CUT_UP:
            lines = [piece for line in lines for piece in _captions(line, random)]
        if random.random() < UNPUNCTUATED:
            lines = [(replace(s, text=disguise.as_captions(s.text)), y) for s, y in lines]
        if random.random() < UNNAMED:
            lines = [(replace(s, speaker=None), y) for s, y in lines]
        return lines

    def _passage(self, random: np.random.Generator, words: int) -> list[Line]:
        talk, centre = self._places[random.choice(len(self._places), p=self._odds)]
        edges = np.cumsum([0, *(s.length + 1 for s, _ in talk.lines)])
        start = min(edges[centre] - words * random.uniform(0.15, 0.8), edges[-1] - words)
        first, last = np.searchsorted(edges, [start, max(start, 0) + words])
        lines = talk.lines[first : max(last, centre + 1)]
        if random.random() >= RENAMED:
            return lines
        names = disguise.drawn(talk.speakers, [n.split()[0] for n in self._names], random)
        swap = disguise.swapper(names, {})
        return [(replace(s, text=swap(s.text)), y) for s, y in lines]


def _captions(line: Line, random: np.random.Generator) -> list[Line]:
    """Often cut in two, as a caption's end cuts a sentence."""
    sentence, marks = line
    if sentence.length < 9 or random.random() < 0.4:
        return [line]
    words, at, rest = sentence.text.split(), random.integers(4, sentence.length - 3), marks.copy()
    rest[Head.TOPIC] *= 0
    rest[Head.CONTINUES] = 1 if 1 in marks[: Head.SALIENT] else np.nan
    return [
        (replace(sentence, text=" ".join(words[:at])), marks),
        (replace(sentence, text=" ".join(words[at:])), rest),
    ]


class Network(nn.Module):
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder
        self.heads = nn.Linear(encoder.config.hidden_size, len(Head))
        nn.init.zeros_(self.heads.weight)
        with torch.no_grad():
            self.heads.bias.copy_(torch.tensor(ODDS))


def fit(
    trainer: Trainer, network: Network, framer: Framer, meetings: Sequence[Meeting], steps: int
) -> None:
    sampler = Sampler(meetings)
    weights = trainer.tensor(np.array([WEIGHTS[head] for head in Head], np.float32))

    def window_loss(lines: list[Line]) -> Tensor:
        speakers = [sentence.speaker for sentence, _ in lines]
        tokens = framer.tokens([sentence.text for sentence, _ in lines])
        fits = int(np.searchsorted(framer.sizes(speakers, tokens).cumsum(), BEFORE + SCORED))
        ids, pool = framer.frame(speakers[:fits], tokens[:fits])
        # Each new length costs the bfloat16 kernels a set-up, so lengths are rounded up.
        padded = trainer.tensor(np.pad([ids], [(0, 0), (0, -len(ids) % 32)]))
        real = torch.arange(padded.shape[1], device=trainer.device)[None] < len(ids)
        with trainer.autocast():
            vectors = network.encoder(padded, attention_mask=real).last_hidden_state[0, : len(ids)]
        logits = network.heads(trainer.tensor(pool) @ vectors.float())
        truth = trainer.tensor(np.array([marks for _, marks in lines[:fits]]))
        losses = nn.functional.binary_cross_entropy_with_logits(
            logits, truth.nan_to_num(), reduction="none"
        )
        return (losses * truth.isfinite() * weights).sum() / 20

    def loss(random: np.random.Generator, _: int) -> Tensor:
        network.encoder.eval()  # on a CPU, dropout costs more than the matrix products
        return torch.stack([window_loss(sampler.window(random)) for _ in range(WINDOWS)]).mean()

    trainer.fit("detector", network, loss, steps, RATE, decay=0.05)
