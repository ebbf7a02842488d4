"""Gather scored sentences into action items and decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.due import due, follows_up, haggles
from hexad_summarize.detection.owners import REPLIES, Owners
from hexad_summarize.detection.scoring import ScoredMeeting
from hexad_summarize.text import words
from hexad_summarize.text.sentences import Sentence

NEAR = 8  # sentences between two parts of an item
MARGIN = 1.2  # a sentence this far under the threshold may still be part of an item
MOST_EVIDENCE = 5
MOST_LINES = 7  # sentences of an item


@dataclass
class Item:
    lines: list[int]  # sentences, the stating one first
    score: float
    owner: str | None = None
    due: str | None = None
    text: str = ""
    support: list[int] = field(default_factory=list)  # a reply that agrees, a later repeat

    def evidence(self, sentences: Sequence[Sentence]) -> list[int]:
        found = (sentences[line].utterance for line in [*self.lines, *self.support])
        return list(dict.fromkeys(found))[:MOST_EVIDENCE]


def gathered(
    sentences: Sequence[Sentence], scores: np.ndarray, continues: np.ndarray
) -> list[Item]:
    groups: list[list[int]] = []
    punctuated = 5 * sum(sentence.finished for sentence in sentences) > len(sentences)
    for line in np.flatnonzero(scores > -MARGIN).tolist():
        gap = line - groups[-1][-1] if groups else NEAR + 1
        same_speaker = groups and sentences[groups[-1][-1]].speaker == sentences[line].speaker
        joins = (
            (gap <= (NEAR if same_speaker else REPLIES + 1) and continues[line] > 0)
            or (gap == 1 and punctuated and _cut_off(sentences[line - 1], sentences[line]))
            or (gap <= REPLIES and _says_only_it(sentences[line].text))
        )
        if joins and len(groups[-1]) < MOST_LINES:
            groups[-1].append(line)
        else:
            groups.append([line])
    return [Item(g, float(scores[g].max())) for g in groups if scores[g].max() > 0]


def _cut_off(before: Sentence, after: Sentence) -> bool:
    """A caption ended in the middle of a clause."""
    return (
        before.speaker == after.speaker
        and before.text[-1].isalnum()
        and not after.text.startswith("and ")
    )


def _says_only_it(text: str) -> bool:
    """As in "I'll do that by Friday", which is nothing without the lines before it."""
    return not words.subject(text.replace(due([text]) or "", ""))


def actions(reading: ScoredMeeting) -> list[Item]:
    sentences = reading.sentences
    found = gathered(sentences, reading.actions, reading.logits[:, Head.CONTINUES])
    owners = Owners(sentences, reading.people)
    ends = [*(item.lines[0] for item in found[1:]), len(sentences)]
    for item, end in zip(found, ends, strict=False):
        item.owner, reply = owners.owner(item.lines, end)
        item.support = [] if reply is None else [reply]
        item.due = _due(item, reading, end)
    return found


def _due(item: Item, reading: ScoredMeeting, end: int) -> str | None:
    """From the item's lines, or from what its parties say straight afterwards."""
    sentences, lines = reading.sentences, sorted({*item.lines, *item.support})
    found = due(whole(sentences, lines))
    parties = {item.owner, *(sentences[line].speaker for line in lines)}
    for line in range(lines[0] + 1, min(lines[-1] + REPLIES, end)):
        if (
            line not in lines
            and sentences[line].speaker in parties
            and not reading.logits[line, Head.TOPIC] > 0
            and follows_up(sentences[line].text)
        ):
            later = due(whole(sentences, sorted([*lines, line])))
            if later != found and (not found or haggles(sentences[line].text)):
                found, lines = later, [*lines, line]
                item.support.append(line)
    return found


def decisions(reading: ScoredMeeting) -> list[Item]:
    return gathered(reading.sentences, reading.decisions, reading.logits[:, Head.CONTINUES])


def whole(sentences: Sequence[Sentence], lines: Sequence[int]) -> list[str]:
    """The lines' texts, each with the rest of its sentence if a caption cut it off."""
    texts: list[str] = []
    last = -2
    for line in lines:
        for part in range(max(line, last + 1), min(line + 2, len(sentences))):
            before, now = sentences[part - 1], sentences[part]
            runs_on = part - 1 == last and not before.finished and before.speaker == now.speaker
            if part > line and not (runs_on and not before.text.endswith(",")):
                break
            texts.append(f"{texts.pop()} {now.text}" if runs_on else now.text)
            last = part
    return texts
