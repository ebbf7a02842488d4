"""Fine-tune a summariser to write sections, titles, tasks and decisions, and only what was said."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from hexad.errors import BadInput
from hexad_summarize.config import Purpose, Summariser
from hexad_summarize.writing.backends import TITLE_MARK, LocalSummarizer, Request, latin
from hexad_summarize.writing.grounding import Said, is_reporting, unsupported
from hexad_summarize.writing.passages import labelled
from hexad_training.common.trainer import Trainer
from hexad_training.summarize import disguise
from hexad_training.summarize.data import Meeting
from hexad_training.summarize.pairs import Pair, pairs, subjects

PROMPTS: dict[Purpose, str] = {
    "section": "Write the minutes of this part of a meeting, then its topic: ",
    "action": "State the task in the starred lines: ",
    "decision": "State the decision in the starred lines: ",
}
SHARES: dict[Purpose, float] = {"section": 0.58, "action": 0.28, "decision": 0.14}
BATCH, RATE = 6, 1e-3
RENAMED, OTHER_SUBJECT, UNNAMED = 0.35, 0.2, 0.1
IGNORED = -100
Example = tuple[list[int], list[int], list[int]]  # source, target, and the target as it is scored


class Examples:
    """Tokenised training pairs for the summariser, from labelled meetings."""

    def __init__(
        self,
        meetings: Sequence[Meeting],
        summariser: Summariser,
        tokenizer: Tokenizer,
        common: Mapping[str, float],
        seed: int,
    ) -> None:
        self._tokenizer = tokenizer
        self._summarizer = LocalSummarizer(summariser, tokenizer, lambda *_: [])
        random = np.random.default_rng(seed)
        self.pairs: dict[Purpose, list[Pair]] = {}
        for meeting in meetings:
            for pair in pairs(meeting, self._summarizer, common, random):
                self.pairs.setdefault(pair.request.job, []).append(pair)
        if not self.pairs:
            raise BadInput(
                "the meetings have no `abstract`, `actions` or `decisions` to learn from"
            )
        self._names = disguise.personal_names(meetings)
        frequent, self._rare = subjects(meetings)
        self._frequent = [word for word in frequent if not is_reporting(word)]
        self._texts = {m.meeting: " ".join(labelled(m.sentences)) for m in meetings}

    def batch(self, random: np.random.Generator) -> list[Example]:
        """All for one job, so that they are of a length."""
        odds = np.array([SHARES[job] for job in self.pairs])
        own = list(self.pairs.values())[random.choice(len(odds), p=odds / odds.sum())]
        return [self._example(own[n], random) for n in random.integers(len(own), size=BATCH)]

    def _example(self, pair: Pair, random: np.random.Generator) -> Example:
        speakers, passage = disguise.speakers_of(pair.meeting), pair.request.passage
        recurring = [name for name in speakers if name not in self._names]
        names = disguise.drawn(recurring, self._names, random) if random.random() < RENAMED else {}
        things = {}
        if random.random() < OTHER_SUBJECT:
            mentioned = [word for word in self._frequent if word in pair.target]
            things = disguise.drawn(mentioned, self._rare, random)
            things |= {f"{old}s": f"{new}s" for old, new in things.items()}
        swap, target = disguise.swapper(names, things), pair.target
        if random.random() < UNNAMED and not any(
            x.split()[0].lower() in target.lower() for x in speakers
        ):
            passage = " ".join(line.partition(": ")[2] or line for line in passage.splitlines())
        passage, target = swap(passage), latin(swap(target))
        said = Said([latin(passage), TITLE_MARK])
        whole = Said([latin(swap(self._texts[pair.meeting.meeting]))])
        # A word that the meeting lacks is not learnt, or the model would learn to make things up.
        faults = [word.span() for word in unsupported(target, said, whole)]
        encoded = self._tokenizer.encode(target)
        labels = [
            IGNORED if any(start < to and stop > since for since, to in faults) else token
            for token, (start, stop) in zip(encoded.ids, encoded.offsets, strict=True)
        ]
        if target.endswith(TITLE_MARK):  # it has no title, which is not to say that none follows
            labels[-1] = IGNORED
        return (
            self._summarizer.source(
                Request(pair.request.job, passage, [*map(swap, pair.request.mention)])
            ),
            encoded.ids,
            labels,
        )


def fit(trainer: Trainer, model: Any, examples: Examples, steps: int) -> None:
    def padded(rows: Sequence[list[int]], fill: int, multiple: int) -> Tensor:
        # Each new length costs the bfloat16 kernels a set-up, so lengths are rounded up.
        width = -(-max(map(len, rows)) // multiple) * multiple
        return trainer.tensor(np.array([row + [fill] * (width - len(row)) for row in rows]))

    def loss(random: np.random.Generator, _: int) -> Tensor:
        model.eval()  # on a CPU, dropout costs more than the matrix products
        sources, targets, labels = zip(*examples.batch(random), strict=True)
        pad, start = model.config.pad_token_id, model.config.decoder_start_token_id
        with trainer.autocast():
            logits = model(
                input_ids=padded(sources, pad, 16),
                attention_mask=padded([[1] * len(row) for row in sources], 0, 16),
                decoder_input_ids=padded([[start, *row[:-1]] for row in targets], pad, 8),
                use_cache=False,
            ).logits
        wanted = padded(labels, IGNORED, 8).flatten()
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1).float(), wanted)

    trainer.fit("summariser", model, loss, steps, RATE)
