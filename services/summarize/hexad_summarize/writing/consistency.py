"""Catch a small model joining true words into something that nobody said."""

import re
from collections import Counter
from itertools import pairwise

from hexad_summarize.text import words
from hexad_summarize.writing.backends import Request
from hexad_summarize.writing.grounding import is_reporting

REACH = 14  # content words; a claim's must lie this close together in the passage
MOST_BORROWED = 3  # content words that an item may take from outside its own lines
_LISTS = re.compile(
    r"\b(?:discussed|presented|reported on|introduced|recapped|evaluated|described)\b"
)
_TURN = re.compile(r"^(.{1,80}?): (.*)", re.M)
_SAYS = re.compile(
    r" (?:said|thought|suggested|proposed|wanted|presented|reported|introduced|discussed)\b"
)
_SETTLES = re.compile(r"\b(?:decided|agreed|settled|chose|approved)\b")
_NOT = r"(?:\b(?:not|no|never|cannot|nobody|nothing|without)\b|n't\b)"
_DENIED = re.compile(rf"{_NOT}(?: (?:be|to|a|an|the|going|gonna|really|even|any))* (\w+)", re.I)


def is_inconsistent(sentence: str, request: Request) -> bool:
    turns = _TURN.findall(request.passage)
    names = set(words.content(" ".join(name for name, _ in turns)))
    own = [stem for stem in words.content(sentence) if stem not in names]
    claimed = {stem for stem in own if not is_reporting(stem)}
    focus = words.subject(request.focus) - names
    if request.job != "section":
        strays = len(focus) > 1 and focus.isdisjoint(own)
        padded = len(focus) > 2 and len(claimed - focus) > MOST_BORROWED
        for_owner = set(request.owner.split()[:2]) & set(re.findall(r"for (\w+)", sentence))
        return bool(
            strays or padded or for_owner or _stutters(own) or _flipped(sentence, request.focus)
        )
    if _LISTS.search(sentence):
        return False
    if _misattributed(sentence, claimed, turns):
        return True
    if _SETTLES.search(sentence) and 2 * len(claimed & focus) <= len(claimed):
        return True
    said = [stem for stem in words.content(request.passage) if stem not in names]
    best = max(len(claimed.intersection(said[n : n + REACH])) for n in range(len(said) or 1))
    return best < 0.8 * len(claimed) or _stutters(own) or _flipped(sentence, request.passage)


def _misattributed(sentence: str, claimed: set[str], turns: list[tuple[str, str]]) -> bool:
    """It has one speaker say what was mostly another's."""
    if not (verb := _SAYS.search(sentence)):
        return False
    subject = set(words.content(sentence[: verb.start()]))
    theirs = [text for name, text in turns if subject and subject <= set(words.content(name))]
    return bool(theirs) and 2 * len(claimed & set(words.content(" ".join(theirs)))) < len(claimed)


def tidied(sentence: str, request: Request) -> str:
    """A list of subjects with each only once, credited to the team unless it is one speaker's."""
    if request.job != "section" or not (verb := _LISTS.search(sentence)):
        return sentence
    opening, listed = sentence[: verb.end()], sentence[verb.end() :].rstrip(".")
    parts, kept, seen = re.split(", and |, | and ", listed), list[str](), set[str]()
    for part in parts:
        own = set(words.content(part))
        kept += [] if own and own <= seen else [part]
        seen |= own
    if kept != parts:
        listed = " and ".join(filter(None, [", ".join(kept[:-1]), kept[-1]]))
    if _misattributed(sentence, seen, _TURN.findall(request.passage)):
        opening = "The team discussed"
    return f"{opening}{listed}."


def repeats(sentence: str) -> int:
    """How many words of substance it uses again."""
    counts = Counter(words.content(sentence))
    return counts.total() - len(counts)


def _stutters(stems: list[str]) -> bool:
    pairs = list(pairwise(stems))
    return len(set(pairs)) < len(pairs) or any(a == b for a, b in pairs)


def _flipped(sentence: str, source: str) -> bool:
    """It adds a "not", or drops one from before a word that it keeps."""
    if re.search(_NOT, sentence, re.I):
        return not re.search(_NOT, source, re.I)
    said = Counter(words.content(source))
    denied = Counter(words.content(" ".join(_DENIED.findall(source))))
    return any(denied[stem] == said[stem] > 0 for stem in words.content(sentence))
