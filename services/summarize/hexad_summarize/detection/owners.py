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
BY_ROLE = 3.0
_YOU = re.compile(r"\byour?\b(?! know)", re.I)
_MYSELF = re.compile(r"\b(?:i|we)(?:'ll|'m|'re| will| can| am| need| have| should)\b|\bme\b", re.I)
_TO_ALL = re.compile(
    r"(?<!\bto )(?<!with )(?<!tell )(?<!\bso )(?<!for )(?<!let )(?<!thanks, )(?<!thanks )"
    r"\b(?:every(?:one|body)|(?:all|each) of you|you all)\b(?! (?:is|was|has a|knows|else)\b|'s)",
    re.I,
)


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
    found = [default, *_speakers(meeting, lines, near_lines), *named]
    best = max(found, key=lambda each: each.score)
    return _with_partner(meeting, best, named)


def _speakers(meeting: ScoredMeeting, lines: Sequence[int], near: Sequence[int]) -> Iterator[Owner]:
    asker = meeting.sentences[lines[0]].speaker
    own = " ".join(x.text for x in (meeting.sentences[n] for n in lines) if x.speaker == asker)
    # Training has few speakers who go by a role, and a role has no capital to mark it.
    roles = [name for name in meeting.people.in_full(own) if name != asker]
    assigns = bool(roles or _YOU.search(own)) and not _MYSELF.search(own)
    if assigns and roles:
        yield Owner(BY_ROLE, roles[0], lines[0])
    for line in near:
        speaker = meeting.sentences[line].speaker
        if speaker and (speaker != asker or (line in lines and not assigns)):
            bonus = STATES if line in lines else NEARBY
            yield Owner(float(meeting.logits[line, Head.OWNER]) + bonus, speaker, line)


def _named(meeting: ScoredMeeting, lines: Sequence[int]) -> Iterator[Owner]:
    for line in lines:
        for word, logit in meeting.names[line].items():
            speakers = meeting.people.called(word)
            if len(speakers) == 1 and speakers[0] != meeting.sentences[line].speaker:
                yield Owner(logit + NAMES_A_SPEAKER, speakers[0], line)
            elif len(speakers) != 1 and meeting.people.could_be_a_name(word):
                yield Owner(logit + NAMES_ANOTHER, word.partition("'")[0], line)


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
