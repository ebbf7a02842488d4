"""Who owns an action: the speaker or the name that the detector points at."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.scoring import ScoredMeeting

EVERYONE = "Everyone"
LEAD_IN = 2  # sentences before an action in which its owner may be called
REPLIES = 3  # sentences after an action's last in which someone may still take it on
# Added to the logits of each kind of pointer. An owner needs a total above 0.
STATES, NEARBY, NAMES_A_SPEAKER, NAMES_ANOTHER = 0.0, -0.5, 1.5, -0.5
TO_ALL = 1.0  # the score of "everyone", which training has too few examples of
ROLE = 2.0  # the score of a speaker whose whole label is the subject of the task
ASSIGNS = -2.5  # a speaker with a lower logit of owning an action is handing it to someone
_TO_ALL = re.compile(
    r"(?<!\bto )(?<!with )(?<!tell )(?<!\bso )(?<!for )(?<!let )(?<!thanks, )(?<!thanks )"
    r"\b(?:every(?:one|body)|(?:all|each) of you|you all)\b(?! (?:is|was|has a|knows|else)\b|'s)",
    re.I,
)
_TO_YOU = re.compile(
    r"\b(?:(?:can|could|would) you"
    r"|you(?: two| both)?(?:'ll| will|(?:'re| are) go(?:nna|ing to)))\b",
    re.I,
)
_OWN_PART = re.compile(r"\b(?:i(?! mean| think| guess)|let me|we(?:'ll| will| can))\b", re.I)
_IS_TO = re.compile(r",? (?:you|will|should|can|(?:is|needs|has) (?:to|going to|gonna))\b", re.I)
_TO_SOMEONE = re.compile(r"\bsome(?:one|body)\b", re.I)


class Owner(NamedTuple):
    """A candidate, with the sentence that points at them."""

    score: float
    name: str | None
    line: int


def owner(meeting: ScoredMeeting, lines: Sequence[int], free: range) -> Owner:
    """The best candidate for the action in `lines`, whose name is None if there is none. `free` is
    the sentences between its neighbouring actions."""
    near = range(max(min(lines) - LEAD_IN, free.start), min(max(lines) + REPLIES + 1, free.stop))
    near_lines = sorted({*near, *lines})
    named = list(_named(meeting, [n for n in near_lines if n <= max(lines)]))
    to_all = _TO_ALL.search(meeting.sentences[lines[0]].text)
    default = Owner(TO_ALL, EVERYONE, lines[0]) if to_all else Owner(0, None, lines[0])
    named += _by_role(meeting, lines)
    speakers = list(_speakers(meeting, lines, near_lines))
    if assigns := _tells_another(meeting, lines):
        speakers = [x for x in speakers if x.name != meeting.sentences[lines[0]].speaker]
    if _TO_SOMEONE.search(meeting.sentences[lines[0]].text):  # "Yep" only agrees that they should
        speakers = [x for x in speakers if meeting.sentences[x.line].length > 1]
    willing = [x for x in named if not _is_handed_on(meeting, x, lines, speakers)]
    best = max([default, *speakers, *willing], key=lambda each: each.score)
    if not best.name and (assigns or meeting.logits[lines[0], Head.OWNER] < ASSIGNS):
        return _addressed(meeting, lines[0]) or best
    return _with_partner(meeting, best, named)


def _tells_another(meeting: ScoredMeeting, lines: Sequence[int]) -> bool:
    """Whether its first speaker says what "you" are to do, and nothing of their own part."""
    said = [meeting.sentences[n] for n in lines]
    text = " ".join(each.text for each in said if each.speaker == said[0].speaker)
    return bool(_TO_YOU.search(text)) and not _OWN_PART.search(text)


def _speakers(meeting: ScoredMeeting, lines: Sequence[int], near: Sequence[int]) -> Iterator[Owner]:
    """Of those who state the action, each is judged by the sentence that states it most clearly."""
    stating = {
        meeting.sentences[n].speaker: n for n in sorted(lines, key=meeting.actions.__getitem__)
    }
    owns = meeting.logits[:, Head.OWNER]
    for line in near:
        speaker = meeting.sentences[line].speaker
        if speaker and stating.get(speaker, line) == line:
            bonus = STATES if line in lines else NEARBY
            yield Owner(float(owns[line]) + bonus, speaker, line)


def _is_handed_on(
    meeting: ScoredMeeting, asked: Owner, lines: Sequence[int], speakers: Sequence[Owner]
) -> bool:
    """Whether the person who was named answers without taking it on, and another then does."""
    answers = [x for x in speakers if x.name == asked.name and x.line > asked.line]
    takers = [x for x in speakers if x.line in lines and x.score > 0]
    return bool(answers) and all(
        x.score < 0 and any(taker.line > x.line for taker in takers) for x in answers
    )


def _addressed(meeting: ScoredMeeting, line: int) -> Owner | None:
    """A request that names nobody is to the one who speaks both just before it and just after."""
    sentences, asker = meeting.sentences, meeting.sentences[line].speaker
    sides = range(line - 1, max(line - REPLIES, 0) - 1, -1), range(line + 1, line + REPLIES)
    before, after = (
        next((n for n in side if n < len(sentences) and sentences[n].speaker != asker), line)
        for side in sides
    )
    other = sentences[after].speaker
    return Owner(0, other, after) if other != asker and other == sentences[before].speaker else None


def _named(meeting: ScoredMeeting, lines: Sequence[int]) -> Iterator[Owner]:
    for line in lines:
        for word, logit in meeting.names[line].items():
            speakers = meeting.people.called(word)
            if len(speakers) == 1 and speakers[0] != meeting.sentences[line].speaker:
                yield Owner(logit + NAMES_A_SPEAKER, speakers[0], line)
            elif len(speakers) != 1 and meeting.people.could_be_a_name(word):
                yield Owner(logit + NAMES_ANOTHER, word.partition("'")[0], line)


def _by_role(meeting: ScoredMeeting, lines: Sequence[int]) -> Iterator[Owner]:
    """As in "the site foreman should", where a speaker is labelled so. The detector misses most."""
    for line in lines:
        sentence = meeting.sentences[line]
        for found in _IS_TO.finditer(sentence.text):
            before = sentence.text[: found.start()].split()
            for size in (3, 2):
                called = meeting.people.called(" ".join(before[-size:]))
                if len(before) >= size and len(called) == 1 and called[0] != sentence.speaker:
                    yield Owner(ROLE, called[0], line)


def _with_partner(meeting: ScoredMeeting, best: Owner, named: Sequence[Owner]) -> Owner:
    """As in "Ann and Bo will", or "Bo and I will"."""
    sentence = meeting.sentences[best.line]
    said = sentence.text.replace(",", "").split()
    for before, word, after in zip(said, said[1:], said[2:], strict=False):
        if word != "and":
            continue
        pair = [
            [sentence.speaker] if x.partition("'")[0] == "I" else meeting.people.called(x)
            for x in (before, after)
        ]
        both = [names[0] for names in pair if len(names) == 1 and names[0]]
        pointed_at = any(x.line == best.line and x.score > 0 and x.name in both for x in named)
        if len(set(both)) == 2 and best.name in both and pointed_at:
            return best._replace(name=" and ".join(both))
    return best
