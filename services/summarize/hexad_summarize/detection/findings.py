"""A meeting's actions and decisions in their final form, without those that were taken back."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hexad_summarize.detection.actions import actions, near_misses
from hexad_summarize.detection.decisions import decisions
from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.due import due
from hexad_summarize.detection.items import Item, in_order, subject, whole
from hexad_summarize.detection.owners import REPLIES
from hexad_summarize.detection.scoring import ScoredMeeting
from hexad_summarize.text import words

WORDS_A_POSSIBLE_ITEM = 500
NEAR_MISS = 0.75  # under the threshold
JUST_BEFORE = 6  # sentences within which a bare "scrap that" means the last item
RECENT = 25  # sentences within which one word in common shows which item is meant
SURE = 1.0  # a withdrawal's logit
MOST_NEW = 2  # content words, in a sentence that only moves a date
MOST_COMPARED = 200  # earlier items
_REFUSES = re.compile(
    r"\b(?:won't|don't|do not|will not|no need)\b(?!.*\b(?:will|can)\b|.*'ll)", re.I
)
_REPLACES = re.compile(r"\b(?:instead|make (?:it|that)|(?:goes|moves?d?) to)\b", re.I)


@dataclass(frozen=True)
class Findings:
    """Items in the meeting's order."""

    actions: list[Item]
    possible: list[Item]  # the next likeliest actions
    decisions: list[Item]
    withdrawn: list[Item]


def find(meeting: ScoredMeeting) -> Findings:
    """The items in a scored meeting. Repeats are merged later, once they have been worded."""
    tasks, settled = actions(meeting), decisions(meeting)
    possible = near_misses(meeting, tasks)
    withdrawn = _withdrawn(meeting, [*tasks, *settled, *possible])
    gone = set(map(id, withdrawn))
    tasks, settled, possible = (
        [item for item in found if id(item) not in gone] for found in (tasks, settled, possible)
    )
    most = sum(each.length for each in meeting.sentences) // WORDS_A_POSSIBLE_ITEM
    if not most:  # with no second tier, a near miss that has an owner and a date would be lost
        firm = (x for x in possible if x.owner and x.due and x.score > -NEAR_MISS)
        tasks = in_order([*tasks, *(replace(x, score=0) for x in firm)])
    return Findings(tasks, in_order(possible[:most]), settled, withdrawn)


def _withdrawn(meeting: ScoredMeeting, items: Sequence[Item]) -> list[Item]:
    """The items that a later sentence takes back. One that only moves an action's date does so."""
    sentences, found = meeting.sentences, []
    names = words.subject(" ".join(meeting.people.speakers))
    standing = in_order(x for x in items if not x.announced)
    about = {id(x): subject(whole(sentences, x.statement)) - names for x in standing}
    for line in np.flatnonzero(meeting.withdraws).tolist():
        said = subject(whole(sentences, [line])) - names
        if not said and meeting.withdraws[max(line - 2, 0) : line].any():
            continue  # "Okay, I won't" only answers the last one
        earlier = [x for x in standing if x.lines[0] < line][-MOST_COMPARED:]
        sure = bool(meeting.logits[line, Head.WITHDRAWS] > SURE)
        recent = (each.text for each in sentences[max(line - RECENT, 0) : line])
        names_it = bool(said & words.subject(" ".join(recent)))
        fits = [_fit(x, about[id(x)], said, line, sure, names_it) for x in earlier]
        if max(fits, default=0) <= 0:
            continue
        item = earlier[int(np.argmax(fits))]
        own = [x for x in standing if line in x.lines and x is not item]
        found += [x for x in own if not x.outcome and _REFUSES.search(sentences[line].text)]
        if item in found or (item.owner and _taken_over(meeting, item, line)):
            continue
        if item.outcome and _REPLACES.search(sentences[line].text):
            for replacement in (x for x in [item, *own] if x.outcome and line in x.lines):
                replacement.outcome, replacement.about = "adopted", []
        date = due([sentences[line].text])
        if item.due and date and len(said - about[id(item)]) <= MOST_NEW:
            item.due = date
            item.support.insert(0, line)
        elif later := [n for n in item.lines if n >= line and item.outcome]:
            # The same decision, in its final form.
            found.append(Item([n for n in item.lines if n < line], item.score))
            item.lines, item.about, item.support = later, [], []
        else:
            found.append(item)
    return found


def _taken_over(meeting: ScoredMeeting, item: Item, line: int) -> bool:
    """Whether one person refused the action at `line`, and its owner then took it on."""
    willing = (n for n in item.lines if n > line and not meeting.withdraws[n])
    said = (meeting.sentences[n] for n in willing)
    later = {each.speaker for each in said if not _REFUSES.search(each.text)}
    return item.owner in later - {meeting.sentences[line].speaker}


def _fit(
    item: Item, about: set[str], said: set[str], line: int, sure: bool, names_it: bool
) -> float:
    """Above 0 if a withdrawal at `line` with the words `said` can mean the item. One that
    `names_it` means no item that lacks those words: what it means may not have been listed."""
    shared, distance = len(said & about), line - item.lines[0]
    if item.outcome in ("rejected", "deferred") and (line in item.lines or not sure):
        return 0  # a refusal sounds like a withdrawal
    meant = (
        (shared >= 2 and 2 * shared >= min(len(said), len(about)))
        or (shared and distance <= RECENT)
        or distance <= (JUST_BEFORE if sure and not names_it else REPLIES)
    )
    return shared + 1 / distance if meant else 0
