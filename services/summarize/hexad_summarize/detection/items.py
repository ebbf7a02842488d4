"""Gather scored sentences into items, and find the sentence that says what each is about."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.due import due
from hexad_summarize.detection.owners import REPLIES
from hexad_summarize.detection.scoring import ScoredMeeting
from hexad_summarize.text import words
from hexad_summarize.text.procedure import Outcome
from hexad_summarize.text.sentences import Sentence

NEAR = 8  # sentences between two parts of an item
MARGIN = 1.2  # a sentence this far under the threshold may still be part of an item
MOST_EVIDENCE = 5
MOST_LINES = 7  # sentences of an item
MOST_CUTS = 2  # of a sentence, by the ends of captions
SELF_CONTAINED = 4  # content words, in an item that needs no other sentence to be understood
# Weights in the choice of an antecedent: of its logit, its content words and its log distance.
CONTENT, WORDY, DISTANT = 0.4, 0.15, 0.8
_DOES_IT = re.compile(r"\b(?:do|take|handle) (?:it|that|this)\b|\bwith me\b")
_PADDING = re.compile(
    r"(?:^|(?<=[.?!\u2026] ))(?:(?:yeah|yep|okay|ok|all right|so|well|and|i mean), )+"
    r"|, (?:you know|like),(?= )|,(?: and| so)? (?:yeah|i mean)(?=[.,])",
    re.I,
)
_GAP = "\u2026"


@dataclass
class Item:
    """An action or a decision. Its numbers are indices of sentences."""

    lines: list[int]  # that state it, the first one first
    score: float
    owner: str | None = None
    due: str | None = None
    text: str = ""
    about: list[int] = field(default_factory=list)  # what "it" is, or the motion
    support: list[int] = field(default_factory=list)  # a reply that agrees, a later repeat
    outcome: Outcome | None = None
    vote: str | None = None
    announced: bool = False  # it is the result of a formal vote

    @property
    def statement(self) -> list[int]:
        """The sentences that make sense of it, in the meeting's order."""
        return sorted({*self.about, *self.lines})

    def evidence(self, sentences: Sequence[Sentence]) -> list[int]:
        """Its utterances, the stating one first."""
        lines = [*self.lines[:2], *self.about, *self.support[:1], *self.lines, *self.support]
        return list(dict.fromkeys(sentences[line].utterance for line in lines))[:MOST_EVIDENCE]


def in_order(items: Iterable[Item]) -> list[Item]:
    """The items in the meeting's order."""
    return sorted(items, key=lambda item: item.lines[0])


def gathered(meeting: ScoredMeeting, scores: np.ndarray, *, tasks: bool = False) -> list[Item]:
    """The runs of sentences that belong together and have a score above 0."""
    sentences, continues = meeting.sentences, meeting.logits[:, Head.CONTINUES]
    owns = meeting.logits[:, Head.OWNER]
    groups: list[list[int]] = []
    punctuated = 5 * sum(sentence.finished for sentence in sentences) > len(sentences)
    for line in np.flatnonzero(scores > -MARGIN).tolist():
        gap = line - groups[-1][-1] if groups else NEAR + 1
        same_speaker = groups and sentences[groups[-1][-1]].speaker == sentences[line].speaker
        joins = (
            (gap <= (NEAR if same_speaker else REPLIES + 1) and continues[line] > 0)
            or (gap == 1 and punctuated and _cut_off(sentences[line - 1], sentences[line]))
            or (gap <= REPLIES and not subject([sentences[line].text]))
            or (tasks and gap == 1 and not same_speaker and _volunteers(meeting, line))
        )
        # Two people who each take something on have an item each.
        both_own = groups and not same_speaker and min(owns[groups[-1][-1]], owns[line]) > 0
        both_own = both_own and not _DOES_IT.search(sentences[line].text)
        if joins and len(groups[-1]) < MOST_LINES and not (tasks and both_own):
            groups[-1].append(line)
        else:
            groups.append([line])
    found = []
    for group in groups:
        if (best := float(scores[group].max())) > 0:
            first = next(n for n, line in enumerate(group) if scores[line] > min(best - 1, 0))
            found.append(Item(group[first:], best, support=group[:first]))
    return found


def _volunteers(meeting: ScoredMeeting, line: int) -> bool:
    """Whether it takes on what the sentence before it asked for."""
    asks, takes = meeting.logits[line - 1 : line + 1, Head.OWNER]
    return meeting.sentences[line - 1].text.endswith("?") and bool(asks < 0 < takes)


def _cut_off(before: Sentence, after: Sentence) -> bool:
    """A caption ended in the middle of a clause."""
    return (
        before.speaker == after.speaker
        and before.text[-1].isalnum()
        and not after.text.startswith("and ")
    )


def subject(texts: Sequence[str]) -> set[str]:
    """The stems that say what the texts are about: none in "I'll do that by Friday"."""
    return words.subject(" ".join(text.replace(due([text]) or "", "") for text in texts))


def is_self_contained(meeting: ScoredMeeting, item: Item) -> bool:
    """Whether the item's own words say what it is about."""
    said = whole(meeting.sentences, item.lines)
    size = len(subject(said) - words.ASSENT)
    return size >= (SELF_CONTAINED if words.points_back(" ".join(said)) else 2)


def antecedent(meeting: ScoredMeeting, item: Item, earliest: int, reach: int = NEAR) -> list[int]:
    """The sentence, from `earliest` on, that the detector takes for the item's content, if the
    item's own words say too little."""
    first = min(item.lines)
    near = range(max(first - reach, earliest), first)
    content = meeting.logits[:, Head.CONTENT]
    lines = np.array([n for n in near if words.subject(meeting.sentences[n].text) - words.ASSENT])
    if not len(lines) or is_self_contained(meeting, item):
        return []
    sizes = np.minimum([len(words.subject(meeting.sentences[n].text)) for n in lines], 4)
    fit = CONTENT * content[lines] + WORDY * sizes - DISTANT * np.log(first - lines)
    return [int(lines[fit.argmax()])]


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


def run_on(sentences: Sequence[Sentence], line: int) -> range:
    """The line, and those after it into which captions cut its sentence."""
    last = line
    while last + 1 < min(len(sentences), line + MOST_CUTS + 1) and _is_cut_short(sentences, last):
        last += 1
    return range(line, last + 1)


def quotation(sentences: Sequence[Sentence], item: Item) -> str:
    """The item in the speakers' words, with an ellipsis wherever some are left out."""
    lines = {*item.about, *item.lines[:2]}
    lines |= {n - 1 for n in lines if n and _runs_on(sentences[n - 1], sentences[n])}
    ends = {len(sentences) - 1, *item.lines * item.announced}  # other business follows a result
    lines |= {n + 1 for n in lines - ends if _is_cut_short(sentences, n)}
    parts = (f"{'' if n - 1 in lines else _GAP} {sentences[n].text}" for n in sorted(lines))
    said = " ".join(" ".join(parts).removeprefix(_GAP).split())
    return _PADDING.sub("", said).strip() or said


def _is_cut_short(sentences: Sequence[Sentence], line: int) -> bool:
    now, after = sentences[line : line + 2]
    another_task = now.utterance == after.utterance and after.text.startswith("and ")
    return not (now.finished or another_task) and now.speaker == after.speaker


def _runs_on(before: Sentence, after: Sentence) -> bool:
    """`after` begins in the middle of a sentence, in a transcript that has capitals."""
    return _cut_off(before, after) and after.text[0].islower() and not before.text.islower()
