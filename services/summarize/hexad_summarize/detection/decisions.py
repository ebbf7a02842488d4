"""Decisions, each with what it is about, its outcome and its vote."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.items import (
    NEAR,
    Item,
    antecedent,
    gathered,
    in_order,
    is_self_contained,
    run_on,
    subject,
    whole,
)
from hexad_summarize.detection.scoring import ScoredMeeting
from hexad_summarize.text import procedure, words
from hexad_summarize.text.sentences import Sentence
from hexad_summarize.text.votes import Count, tally

VOTE_LINES = 20  # sentences that a vote takes, with a roll call
DEBATE_LINES = 300  # sentences from a motion to its result
ITEM_LINES = 40  # sentences back to what was voted on, if nobody is heard to move it
RULED_WITHIN = 6  # sentences
LEAD_IN = 3  # sentences
SECONDED_WITHIN = 5  # sentences
FEWEST_POLLED = 3
SHORT = 9  # words, in a sentence beside the result that may give only the count
ANNOUNCED = 4.0  # how far under the threshold a sentence that announces a result may score
HEDGED = 0.6  # of a deferral's logit: a plan that is only hedged or dated has about this much
ANOTHER = -1.0  # the logit of content, in a sentence that brings up the next matter
_COUNTING = words.subject("vote ayes noes nays favor favour opposed abstention absent unanimous")
_PROCEDURAL = (_COUNTING | words.ASSENT) | words.subject(
    """move motion entertain propose recommendation approval adopt accept pass carry carries fail
    lost deny refusal item presented amended staff officer mayor madam mr chair aye nay
    unanimously"""
)
Motions = dict[int, range]  # by the sentence that moves each, all that captions cut it into


def decisions(meeting: ScoredMeeting) -> list[Item]:
    """The decisions, in the meeting's order."""
    motions = _motions(meeting)
    announced = [*_announced(meeting, motions), *_polled(meeting)]
    # "I'll merge it" settles something too, but it is listed only as an action.
    scores = np.where(meeting.decisions > meeting.actions, meeting.decisions, -np.inf)
    for moved in motions.values():  # a motion is no decision, though what answers it may be
        scores[moved] = -np.inf
    for item in announced:
        put = max(min(item.statement), item.lines[0] - VOTE_LINES)
        scores[put : item.lines[0] + 2] = -np.inf
        for line in item.about:  # with the words that led up to the motion
            scores[max(line - LEAD_IN, 0) : line + 1] = -np.inf
    found = _joined(meeting, gathered(meeting, scores), motions)
    found = in_order([*found, *announced])
    for item, start in zip(found, [0, *(max(x.lines) + 1 for x in found)], strict=False):
        if not item.announced:
            _settle(meeting, item, start, motions)
    return in_order([*found, *_counted(meeting, motions, found)])


def _motions(meeting: ScoredMeeting) -> Motions:
    """A sentence is a motion by its words, or because it is what someone seconds."""
    sentences = meeting.sentences
    found = [n for n, each in enumerate(sentences) if procedure.MOTION.search(each.text)]
    fit = meeting.decisions + meeting.logits[:, Head.CONTENT]
    start = 0
    for line, sentence in enumerate(sentences):
        if procedure.SECONDS.search(sentence.text):
            near = range(max(line - SECONDED_WITHIN, start), line)
            since = max(line - 2 * SECONDED_WITHIN, start)
            known = bisect_right(found, line) - bisect_left(found, since)
            # "Support." may be any assent, unless a vote follows.
            later = _text(sentences, line + 1, line + VOTE_LINES)
            voted = "second" in sentence.text.lower() or procedure.VOTING.search(later)
            others = [n for n in near if sentences[n].length > 3]
            if others and voted and not known:
                insort(found, max(others, key=fit.__getitem__))
            start = line + 1
    return {line: run_on(sentences, line) for line in found}


def _joined(meeting: ScoredMeeting, items: list[Item], motions: Motions) -> list[Item]:
    """ "So that is agreed" belongs to the decision just before it."""
    found: list[Item] = []
    for item in items:
        if found and _is_the_same(meeting, found[-1], item, motions):
            found[-1].about = antecedent(meeting, item, found[-1].lines[-1] + 1)  # or a condition
            found[-1].lines += item.lines
            found[-1].score = max(found[-1].score, item.score)
        else:
            found.append(item)
    return found


def _is_the_same(meeting: ScoredMeeting, before: Item, after: Item, motions: Motions) -> bool:
    between = range(before.lines[-1] + 1, after.lines[0] + 1)
    if len(between) > RULED_WITHIN or (meeting.logits[between, Head.TOPIC] > 0).any():
        return False
    if not motions.keys().isdisjoint(between):
        return False
    if _raises_another(meeting, before, between[:-1]):
        return False
    adjacent = len(between) == 1 and not is_self_contained(meeting, before)
    return adjacent or not is_self_contained(meeting, after)


def _raises_another(meeting: ScoredMeeting, before: Item, lines: range) -> bool:
    """Whether one of the lines brings up a matter that has nothing in common with the decision."""
    settled = subject(whole(meeting.sentences, before.lines))
    raised = (n for n in lines if meeting.logits[n, Head.CONTENT] > ANOTHER)
    matters = (subject([meeting.sentences[n].text]) - words.ASSENT for n in raised)
    return any(len(matter) > 1 and matter.isdisjoint(settled) for matter in matters)


def _text(sentences: Sequence[Sentence], start: int, stop: int) -> str:
    turns = groupby(sentences[max(start, 0) : stop], lambda sentence: sentence.speaker)
    return "\n".join(" ".join(sentence.text for sentence in turn) for _, turn in turns)


def _is_voting(sentences: Sequence[Sentence], line: int, earliest: int) -> bool:
    near = sentences[max(line - VOTE_LINES, earliest) : line + 1]
    counted = tally(sentences[line].text, "")
    return bool(counted) or any(procedure.VOTING.search(sentence.text) for sentence in near)


def _announced(meeting: ScoredMeeting, moved: Motions) -> Iterator[Item]:
    """The results that the chair announced, each with the motion that was open."""
    sentences, scores = meeting.sentences, meeting.decisions
    motions: list[int] = []  # that are open
    settled: list[int] = []  # in other words, since the last announcement
    start = 0
    for line, sentence in enumerate(sentences):
        if procedure.RECORDED.match(sentence.text):
            outcome = procedure.effect(sentence.text)
            yield Item([line], max(float(scores[line]), 0), outcome=outcome, announced=True)
            start, settled, motions = line + 1, [], []
            continue
        carried = None
        if scores[line] > -ANNOUNCED and (line > start or not start or line in moved):
            carried = procedure.announcement(sentence.text, _is_voting(sentences, line, start))
        if carried is None:
            if line in moved:
                # An amendment is voted on first, and then the motion that it amends.
                motions = [*motions[:1], line] if "amend" in sentence.text.lower() else [line]
            elif scores[line] > 0 and not procedure.VOTING.search(sentence.text):
                settled += [] if motions and line in moved[motions[-1]] else [line]
            continue
        # What was settled before the last call for a vote was other business.
        calls = [n for n in range(start, line) if procedure.VOTING.search(sentences[n].text)]
        others = [n for n in settled if n < max(calls, default=line - VOTE_LINES)]
        start = max(others, default=start - 1) + 1
        motions = [n for n in motions if line - n <= DEBATE_LINES and not (others and n < start)]
        item = Item([line], max(float(scores[line]), 0), announced=True)
        motion = motions.pop() if motions else line if line in moved else None
        item.about = _question(meeting, item, motion, start)
        effect = procedure.effect(" ".join(whole(sentences, item.statement)))
        item.outcome = effect if carried else "rejected"
        counted = _count(sentences, item, start)
        if carried and counted and counted[0] <= counted[1]:  # it was misheard or miscounted
            item.vote = None
        start, settled = line + 1, []
        yield item


def _question(meeting: ScoredMeeting, result: Item, motion: int | None, earliest: int) -> list[int]:
    """What was voted on: the motion, and the agenda's item if the motion is only "to approve"."""
    sentences, line = meeting.sentences, result.lines[0]
    moved = [] if motion is None else [motion]
    if words.subject(" ".join(whole(sentences, moved))) - _PROCEDURAL:
        return moved
    before = range(max(earliest, line - DEBATE_LINES), min([line, *moved]))
    introduced = [n for n in before if procedure.INTRODUCES.search(sentences[n].text)]
    # Speakers in the debate name the item too, but whoever reads the agenda does so first.
    introduced = [n for n in introduced if sentences[n].speaker == sentences[introduced[0]].speaker]
    told = [n for n in introduced if words.subject(sentences[n].text) - _PROCEDURAL]
    return [*told[-1:], *moved] or antecedent(meeting, result, earliest, ITEM_LINES)


def _counted(meeting: ScoredMeeting, motions: Motions, found: Sequence[Item]) -> Iterator[Item]:
    """Motions whose votes were counted, though nobody was heard to give the result."""
    sentences = meeting.sentences
    taken = {line for item in found for line in item.statement}
    ends = sorted({*motions, *taken, len(sentences)})
    for motion in motions.keys() - taken:
        debate = range(motion + 1, min(ends[bisect_right(ends, motion)], motion + DEBATE_LINES))
        calls = [n for n in debate if procedure.VOTING.search(sentences[n].text)]
        if not calls:
            continue
        voting = _text(sentences, max(calls[-1] - VOTE_LINES, debate.start), calls[-1])
        lines = range(calls[-1], min(calls[-1] + VOTE_LINES, debate.stop))
        counts = [tally(voting, _text(sentences, lines.start, n + 1)) for n in lines]
        if count := counts[-1]:
            line = lines[counts.index(count)]
            item = Item([line], 0, vote="{}-{}".format(*count), announced=True)
            since = max((n + 1 for n in taken if n < motion), default=0)
            item.about = _question(meeting, item, motion, since)
            after = _text(sentences, line, min(line + RULED_WITHIN, debate.stop))
            failed = count[0] <= count[1] or procedure.FAILS.search(after)
            effect = procedure.effect(" ".join(whole(sentences, [motion])))
            item.outcome = "rejected" if failed else effect
            yield item


def _polled(meeting: ScoredMeeting) -> Iterator[Item]:
    """Proposals that a poll of +1 and -1 in the chat turned down. One that wins may still lack
    consensus, so whether it was adopted is left to the detector."""
    sentences = meeting.sentences
    put = [n for n, each in enumerate(sentences) if procedure.MOTION.search(each.text)]
    for line, following in zip(put, [*put[1:], len(sentences)], strict=False):
        near = range(line + 1, min(following, line + ITEM_LINES))
        votes = {n: x[1] for n in near if (x := procedure.POLLED.match(sentences[n].text))}
        last = list({sentences[n].speaker: sign for n, sign in votes.items()}.values())
        ayes, noes = last.count("+"), last.count("-")
        if ayes + noes >= FEWEST_POLLED and noes >= ayes:
            closed = max(n for n, sign in votes.items() if sign == "-")
            vote = f"{ayes}-{noes}"
            yield Item([closed], 0, about=[line], outcome="rejected", vote=vote, announced=True)


def _count(sentences: Sequence[Sentence], item: Item, earliest: int) -> Count | None:
    """Sets the item's vote, if one was counted."""
    first, last = item.lines[0], item.lines[-1]
    moved = (n + 1 for n in item.about if n < first and procedure.MOTION.search(sentences[n].text))
    opened = max(first - VOTE_LINES, earliest, *moved)
    result = max(first - (sentences[first - 1].length < SHORT), opened)
    counted = tally(_text(sentences, opened, result), _text(sentences, result, last + 1))
    after = _text(sentences, last + 1, last + 2)
    if not counted and after and sentences[last + 1].speaker == sentences[last].speaker:
        counted = tally("", after) if len(words.subject(after) - _COUNTING) <= 2 else None
    item.vote = counted and "{}-{}".format(*counted)
    return counted


def _settle(meeting: ScoredMeeting, item: Item, earliest: int, motions: Motions) -> None:
    """The outcome is the detector's, unless the words or a count plainly say that it failed."""
    sentences, logits = meeting.sentences, meeting.logits[item.lines]
    weights = np.exp(logits[:, Head.DECISION] - logits[:, Head.DECISION].max())
    rejected, deferred = weights @ logits[:, [Head.REJECTED, Head.DEFERRED]] / weights.sum()
    item.outcome = "rejected" if rejected > deferred else "deferred"
    if max(rejected, deferred - HEDGED) < meeting.thresholds.not_adopted:
        item.outcome = "adopted"
    first, said = item.lines[0], " ".join(whole(sentences, item.lines))
    moved = [n for n in range(max(first - ITEM_LINES, earliest), first) if n in motions]
    moved = [line for line in moved if not _is_pulled(meeting, line, first)]
    voting = _is_voting(sentences, item.lines[-1], earliest) or bool(moved and tally("", said))
    moved = [line for line in moved if voting or first - line <= RULED_WITHIN]
    item.about = moved[-1:] or item.about
    item.about = item.about or antecedent(meeting, item, earliest, VOTE_LINES if voting else NEAR)
    item.announced = bool(voting and moved)
    counted = _count(sentences, item, earliest) if voting else None
    context = item.lines if moved else sorted({*item.statement, *item.support})
    refused = item.outcome == "adopted" and procedure.TURNS_DOWN.search(
        " ".join(whole(sentences, context))
    )
    if refused or (counted and counted[0] <= counted[1]):
        item.outcome = "rejected"
    elif voting or moved:
        carried = counted and not procedure.FAILS.search(said)
        if carried or item.outcome == "adopted":
            effect = procedure.effect(" ".join(whole(sentences, item.about)))
            item.outcome = "deferred" if procedure.PUTS_OFF.search(said) else effect


def _is_pulled(meeting: ScoredMeeting, motion: int, result: int) -> bool:
    """Whether its mover withdrew the motion. Others' objections sound much the same."""
    mover = meeting.sentences[motion].speaker
    later = range(motion + 1, result)
    return any(meeting.withdraws[n] and meeting.sentences[n].speaker == mover for n in later)
