"""Catch true words joined into a claim that nobody made, or into the opposite of one."""

import re
from collections import Counter
from itertools import pairwise

from hexad_summarize.text import words
from hexad_summarize.text.sentences import full_stops
from hexad_summarize.writing.backends import Request
from hexad_summarize.writing.grounding import is_reporting

REACH = 14  # content words; a claim's must lie this close together in the passage
MOST_BORROWED = {"action": 3, "decision": 1}  # content words from outside an item's own lines
_LISTS = re.compile(
    r"\b(?:discussed|presented|reported on|introduced|recapped|evaluated|described)\b"
)
_PHRASE = re.compile(r" (?:for|of|on|in|about)(?= (.+))")
_TURN = re.compile(r"^(.{1,80}?): (.*)", re.M)
_SAYS = re.compile(
    r" (?:said|thought|suggested|proposed|wanted|presented|reported|introduced|discussed)\b"
)
_PROPOSES = re.compile(r"\b(?:suggested|proposed|wanted|urged|asked|moved to)\b")
_ADOPTS = re.compile(
    r"\b(?:decided|agreed|settled|chose|approved|adopted|passed|carried|voted|granted|accepted)\b"
)
_TURNS_DOWN = re.compile(r"\b(?:rejected|denied|defeated|deferred|postponed|tabled|withdrawn)\b")
_WILL = re.compile(r"'ll\b|\b(?:will|would|won't|shall|going to|gonna)\b")
_CONDITION = re.compile(r"\b(?:if|unless|conditional|provided|subject to|as long as)\b", re.I)
_NOT = re.compile(r"\b(?:not|no|never|cannot|nobody|nothing|without|against)\b|n't\b", re.I)
# These deny nothing.
_IDIOM = re.compile(
    r"\b(?:why don't|(?:don't|do not) (?:know|forget|mind)|not sure|if not|or not"
    r"|no (?:problem|worries|objections?)|no(?=[,.]))",
    re.I,
)
_DENIED = re.compile(rf"(?:{_NOT.pattern})((?: (?!but\b|so\b|and\b)[\w'-]+){{1,5}})", re.I)


def contradicts(sentence: str, request: Request) -> bool:
    """Whether a written sentence may say the opposite of its source, or more than was settled."""
    claimed = _claimed(sentence, request)
    if request.job != "section":
        unconditional = _CONDITION.search(request.focus) and not _CONDITION.search(sentence)
        reverses = _TURNS_DOWN.search(sentence.lower())  # only what was adopted is reworded
        return _flips_negation(sentence, request.focus) or bool(
            request.job == "decision" and (unconditional or reverses)
        )
    source = _source(claimed, request.passage)
    adopted = 2 * len(claimed & words.subject(request.focus)) > len(claimed)
    on_unsettled = len(claimed & words.subject(request.unsettled)) >= min(len(claimed), 2) > 0
    if _ADOPTS.search(sentence) and (on_unsettled or not adopted):
        return True
    if _TURNS_DOWN.search(sentence) and not _TURNS_DOWN.search(source):
        return True
    if _WILL.search(sentence) and (on_unsettled or not (adopted or _WILL.search(source))):
        return True
    if _LISTS.search(sentence):  # a subject was discussed whether or not it was denied
        return bool(_NOT.search(sentence)) and _flips_negation(sentence, source)
    return (on_unsettled and not _PROPOSES.search(sentence)) or _flips_negation(sentence, source)


def is_garbled(sentence: str, request: Request) -> bool:
    """Whether a small model has joined words from different parts of its passage."""
    own, claimed = _content(sentence, request), _claimed(sentence, request)
    if request.job != "section":
        focus = words.subject(request.focus) - _names(request)
        strays = focus.isdisjoint(own) and len(focus) > 1
        if request.job == "decision":
            strays = len(focus.intersection(own) - words.ASSENT) < 2
        borrowed = claimed - focus
        padded = len(borrowed) > MOST_BORROWED[request.job] or any(
            x[0].isdigit() for x in borrowed if request.job == "decision"
        )
        # A task's verb is its own or a general one: any other came from a neighbouring task.
        other_verb = request.job == "action" and words.stem(sentence.split()[0]) in borrowed
        owner = set(request.owner.split()[:2]) & set(words.WORD.findall(sentence)[1:])
        return bool(strays or padded or other_verb or owner or _repeats_a_phrase(own))
    if verb := _LISTS.search(sentence):
        return not all(_said_together(part, request) for part in _subjects(sentence[verb.end() :]))
    return (
        _misattributed(sentence, claimed, request)
        or not _said_together(sentence, request)
        or _repeats_a_phrase(own)
    )


def tidied(sentence: str, request: Request) -> str:
    """A list of subjects with each only once and only if it came up, credited to the team unless
    it is one speaker's. An item without a closing phrase that its own lines had no need of."""
    if request.job != "section":
        return _trimmed(sentence, request)
    if not (verb := _LISTS.search(sentence)):
        return sentence
    opening, listed = sentence[: verb.end()], sentence[verb.end() :].rstrip(".")
    parts, kept, seen = _subjects(listed), list[str](), set[str]()
    for part in parts:
        own = set(words.content(part))
        if _said_together(part, request) and not (own and own <= seen):
            kept.append(part)
            seen |= own
    if kept and kept != parts:
        listed = " " + " and ".join(filter(None, [", ".join(kept[:-1]), kept[-1]])).lstrip()
    if _misattributed(sentence, seen, request):
        opening = "The team discussed"
    return f"{opening}{listed}."


def _trimmed(sentence: str, request: Request) -> str:
    focus = words.subject(request.focus)
    for found in _PHRASE.finditer(sentence):
        kept, rest = (words.subject(x) for x in (sentence[: found.start()], found[1]))
        if rest and rest.isdisjoint(focus) and len(kept & focus) > 1:
            return sentence if words.points_back(request.focus) else f"{sentence[: found.start()]}."
    return sentence


def repeats(sentence: str) -> int:
    """How many words of substance it uses again."""
    counts = Counter(words.content(sentence))
    return counts.total() - len(counts)


def _names(request: Request) -> set[str]:
    return set(words.content(" ".join(name for name, _ in _TURN.findall(request.passage))))


def _content(text: str, request: Request) -> list[str]:
    names = _names(request)
    return [stem for stem in words.content(text) if stem not in names]


def _claimed(text: str, request: Request) -> set[str]:
    return {stem for stem in _content(text, request) if not is_reporting(stem)}


def _subjects(listed: str) -> list[str]:
    return re.split(", and |, | and ", listed)


def _source(claimed: set[str], passage: str) -> str:
    """The sentences of the passage that share most with a claim."""
    said = [sentence for line in passage.splitlines() for sentence in full_stops(line)]
    shared = [len(claimed.intersection(words.content(sentence))) for sentence in said]
    enough = max(max(shared, default=0) - 1, min(len(claimed), 2), 1)
    return " ".join(x for x, count in zip(said, shared, strict=True) if count >= enough)


def _said_together(text: str, request: Request) -> bool:
    claimed, said = _claimed(text, request), _content(request.passage, request)
    best = max(len(claimed.intersection(said[n : n + REACH])) for n in range(len(said) or 1))
    return best >= 0.8 * len(claimed)


def _misattributed(sentence: str, claimed: set[str], request: Request) -> bool:
    """It has one speaker say what was mostly another's."""
    if not (verb := _SAYS.search(sentence)):
        return False
    subject, turns = set(words.content(sentence[: verb.start()])), _TURN.findall(request.passage)
    theirs = [text for name, text in turns if subject and subject <= set(words.content(name))]
    return bool(theirs) and 2 * len(claimed & set(words.content(" ".join(theirs)))) < len(claimed)


def _repeats_a_phrase(stems: list[str]) -> bool:
    pairs = list(pairwise(stems))
    return len(set(pairs)) < len(pairs) or any(a == b for a, b in pairs)


def _denied(text: str) -> Counter[str]:
    """The first words of substance after each "not"."""
    scopes = _DENIED.findall(_IDIOM.sub(",", text))
    return Counter(stem for scope in scopes for stem in words.content(scope)[:2])


def _flips_negation(sentence: str, source: str) -> bool:
    """It denies what the source does not, or affirms what the source only denies."""
    ours, theirs = _denied(sentence), _denied(source)
    if _NOT.search(_IDIOM.sub(",", sentence)):
        return not (ours & theirs if ours else _NOT.search(source))
    said = Counter(words.content(source))
    return any(theirs[stem] == said[stem] > 0 for stem in words.content(sentence))
