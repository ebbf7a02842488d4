"""Action items, each with its owner and its due date."""

from collections.abc import Sequence

import numpy as np

from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.due import due, may_give_a_date, renegotiates
from hexad_summarize.detection.items import MARGIN, NEAR, Item, antecedent, gathered, subject, whole
from hexad_summarize.detection.owners import REPLIES, owner
from hexad_summarize.detection.scoring import ScoredMeeting

POSSIBLE = 3.0  # how far under the threshold a possible item may score


def actions(meeting: ScoredMeeting) -> list[Item]:
    """The actions above the threshold, in the meeting's order."""
    found: list[Item] = []
    for item in _completed(meeting, gathered(meeting, meeting.actions, tasks=True)):
        if found and _accepts(meeting, found[-1], item):
            found[-1].lines += item.lines
            found[-1].support += item.support
            found[-1].due = item.due or found[-1].due
            found[-1].score = max(found[-1].score, item.score)
        else:
            found.append(item)
    return found


def _accepts(meeting: ScoredMeeting, asked: Item, answer: Item) -> bool:
    """Whether the one who was asked answers at once that they will do that very thing."""
    request, reply = (meeting.sentences[n] for n in (asked.lines[-1], answer.lines[0]))
    return (
        answer.lines[0] == asked.lines[-1] + 1
        and request.speaker != reply.speaker == asked.owner == answer.owner
        and subject([reply.text]) <= subject(whole(meeting.sentences, asked.statement))
    )


def near_misses(meeting: ScoredMeeting, listed: Sequence[Item]) -> list[Item]:
    """The actions under the threshold that are no part of a listed item, the likeliest first."""
    scores = np.where(meeting.withdraws, -np.inf, meeting.actions)
    for item in listed:
        for line in [*item.lines, *item.support]:
            scores[max(line - 1, 0) : line + 2] = -np.inf
    found: list[Item] = []
    # The highest peak takes the slopes around it, so that no two are about the same thing.
    for line in np.argsort(-scores, kind="stable").tolist():
        if (peak := float(scores[line])) > -POSSIBLE:
            near = range(max(line - NEAR // 2, 0), min(line + NEAR // 2 + 1, len(scores)))
            lines = [n for n in near if n != line and scores[n] > max(peak - MARGIN, -POSSIBLE)]
            found += _completed(meeting, [Item([line], min(peak, 0), support=lines)])
            scores[near] = -np.inf
    return found


def _completed(meeting: ScoredMeeting, found: list[Item]) -> list[Item]:
    starts = [0, *(max(item.lines) + 1 for item in found)]
    ends = [*(item.lines[0] for item in found[1:]), len(meeting.sentences)]
    for item, start, end in zip(found, starts, ends, strict=False):
        _, item.owner, line = owner(meeting, item.lines, range(start, end))
        item.about = antecedent(meeting, item, start)
        item.support = [line] * (line not in item.lines) + item.support
        item.due = _due(item, meeting, end)
    return found


def _due(item: Item, meeting: ScoredMeeting, end: int) -> str | None:
    """From the item's lines, or from what its parties say straight afterwards."""
    sentences = meeting.sentences
    lines = sorted({*item.lines, *(n for n in item.support if n > item.lines[0])})
    parties = {item.owner, sentences[lines[0]].speaker}
    lines = [line for line in lines if sentences[line].speaker in parties or not item.owner]
    found = due(whole(sentences, lines))
    for line in range(lines[0] + 1, min(lines[-1] + REPLIES, end)):
        if (
            line not in lines
            and sentences[line].speaker in parties
            and not meeting.logits[line, Head.TOPIC] > 0
            and may_give_a_date(sentences[line].text)
        ):
            later = due(whole(sentences, sorted([*lines, line])))
            if later != found and (not found or renegotiates(sentences[line].text)):
                found, lines = later, [*lines, line]
                item.support.append(line)
    return found
