"""Catch true words joined into a claim that nobody made, or into the opposite of one."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from hexad_summarize.text import words
from hexad_summarize.text.procedure import ADOPTS, PUTS_OFF, TURNS_DOWN, WILL
from hexad_summarize.text.sentences import full_stops
from hexad_summarize.writing.backends import Request
from hexad_summarize.writing.grounding import is_reporting

REACH = 14  # content words; a claim's must lie this close together in the passage
MOST_BORROWED = 3  # content words that stand for an item's "it"
MOST_SKIPPED = 2  # content words of the speaker's, between two that a rewording keeps
_LISTS = re.compile(
    r"\b(?:discussed|presented|reported on|introduced|recapped|evaluated|described)\b"
)
_PHRASE = re.compile(r" (?:for|of|on|in|about)(?= (.+))")
_TURN = re.compile(r"^(.{1,80}?): (.*)", re.M)
_SAYS = re.compile(
    r" (?:said|thought|suggested|proposed|wanted|presented|reported|introduced|discussed)\b"
)
_PROPOSES = re.compile(r"\b(?:suggested|proposed|wanted|urged|asked|moved to)\b")
_GUESSED_SUBJECT = re.compile(r"(?:It|He|She|This|That|These|They(?! (?:decided|agreed|chose)))\b")
# As in "Bo suggested open a ticket", copied from "I'll open a ticket".
_BARE_VERB = re.compile(r"\bsuggested (?!that|to |for |in |if |\w+ing)\w+ (?:up|out|an?|the)\b")
_TWO_ARTICLES = re.compile(r"\b(?:an?|the) (?:\w+ )?(?:an?|the) ")
_MOOTS = re.compile(
    r"\?|'ll\b|\b(?:if|whether|maybe|might|can|could|should|would|will|had to|going to|gonna"
    r"|want|hop(?:e|ing)|need|plan|thought)(?:s|e?d|n't)?\b",
    re.I,
)
_CLAUSE = re.compile(r"\n|(?<=[.?!]) |, (?:and|but|so) | because ")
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
        reverses = _turns_down(sentence)  # only what was adopted is reworded
        return _flips_negation(sentence, request.focus) or bool(
            request.job == "decision" and (unconditional or reverses)
        )
    source = _source(claimed, request.passage)
    adopted = 2 * len(claimed & words.subject(request.focus)) > len(claimed)
    on_unsettled = len(claimed & words.subject(request.unsettled)) >= min(len(claimed), 2) > 0
    if ADOPTS.search(sentence) and (on_unsettled or not adopted):
        return True
    if _turns_down(sentence) and not _turns_down(source):
        return True
    if WILL.search(sentence) and (on_unsettled or not (adopted or WILL.search(source))):
        return True
    if _LISTS.search(sentence):  # a subject was discussed whether or not it was denied
        return bool(_NOT.search(sentence)) and _flips_negation(sentence, source)
    return (on_unsettled and not _PROPOSES.search(sentence)) or _flips_negation(sentence, source)


def is_garbled(sentence: str, request: Request) -> bool:
    """Whether a small model has joined words from different parts of its passage."""
    own, claimed = _content(sentence, request), _claimed(sentence, request)
    if request.job != "section":
        return _repeats_a_phrase(own) or not _keeps_to_its_lines(sentence, request)
    if verb := _LISTS.search(sentence):
        return not all(_is_a_subject(part, request) for part in _subjects(sentence[verb.end() :]))
    # Only a claim that reports talk may draw on two stretches of it.
    most_pieces = 2 if _SAYS.search(sentence) or ADOPTS.search(sentence) else 1
    return (
        bool(_GUESSED_SUBJECT.match(sentence) or _BARE_VERB.search(sentence))
        or _misattributed(sentence, claimed, request)
        or not _said_together(sentence, request)
        or _repeats_a_phrase(own)
        or _was_only_mooted(sentence, claimed, request)
        or len(_pieces([x for x in own if x in claimed], request.passage)) > most_pieces
    )


def _is_a_subject(part: str, request: Request) -> bool:
    return _said_together(part, request) and not _TWO_ARTICLES.search(part)


def _keeps_to_its_lines(sentence: str, request: Request) -> bool:
    """Whether an item's wording only trims what was said, and spells out an "it"."""
    focus = words.subject(request.focus) - _names(request)
    verb, *rest = words.WORD.findall(sentence)
    claimed = _claimed(sentence, request)
    own = [x for x in _content(sentence, request) if x in claimed]
    borrowed = [x for x in own if x not in focus]
    kept = _pieces([x for x in own if x in focus], request.focus)
    if len(kept) > len(full_stops(request.focus)) + (request.job == "decision"):
        return False
    if request.job == "decision":  # its focus includes what it is about
        shared = focus.intersection(_content(sentence, request)) - words.ASSENT
        return len(shared) > 1 and not borrowed
    # Alone, the small model often takes "it" for the wrong thing.
    agreed = set(borrowed) <= set(words.content(request.about)) and len(borrowed) <= MOST_BORROWED
    if borrowed and not (agreed and _has_a_gap(verb, request.focus)):
        return False
    if request.about and len(claimed) < 2:  # "Check it" makes no sense alone
        return False
    # A task's verb is its own or a general one: any other came from a neighbouring task. One that
    # was said only in the past tense is already done.
    forms = [x for x in words.WORD.findall(request.focus) if words.stem(x) == words.stem(verb)]
    done = forms and all(x.endswith("ed") and x.lower() != verb.lower() for x in forms)
    strays = len(focus) > 1 and focus.isdisjoint(words.content(sentence))
    names_owner = set(request.owner.split()[:2]) & set(rest)
    no_task = verb.lower() in words.GRAMMAR - {"do"}
    return not (words.stem(verb) in borrowed or done or strays or names_owner or no_task)


def _was_only_mooted(sentence: str, claimed: set[str], request: Request) -> bool:
    """Whether it states as a fact what was a question, a wish or a condition."""
    said = _CLAUSE.split(request.passage)
    source = max(said, key=lambda x: len(claimed.intersection(words.content(x))), default="")
    qualified = (x.search(sentence) for x in (_MOOTS, _PROPOSES, ADOPTS))
    return bool(_MOOTS.search(source)) and not any(qualified)


def _has_a_gap(verb: str, said: str) -> bool:
    """Whether the speaker's words leave the verb's object to be filled in, as "send it" does."""
    found = words.WORD.findall(said)
    places = [n for n, word in enumerate(found) if words.stem(word) == words.stem(verb)]
    after = [" ".join(found[n : n + 5]) for n in places]
    return any(map(words.points_back, after)) or not places


def _pieces(stems: list[str], said: str) -> list[list[str]]:
    """The stems in the fewest runs that each follow one sentence of the talk, in its order."""
    sentences = [*map(words.content, _sentences(said))]

    def run(wanted: list[str], talk: list[str], at: int) -> int:
        for size, stem in enumerate(wanted[1:], 1):
            if stem not in (near := talk[at + 1 : at + MOST_SKIPPED + 2]):
                return size
            at += near.index(stem) + 1
        return len(wanted)

    found = []
    while stems:
        runs = (run(stems, x, at) for x in sentences for at in range(len(x)) if x[at] == stems[0])
        size = max(runs, default=1)
        found.append(stems[:size])
        stems = stems[size:]
    return found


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
        if _is_a_subject(part, request) and not (own and own <= seen):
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


def adds_to(sentence: str, earlier: Sequence[str], request: Request) -> bool:
    """Whether it says more than the sentences before it, or that their subject was settled."""
    new = _claimed(sentence, request) - _claimed(" ".join(earlier), request)
    return bool(new or ADOPTS.search(sentence) or _turns_down(sentence))


def repeats(sentence: str) -> int:
    """How many words of substance it uses again."""
    counts = Counter(words.content(sentence))
    return counts.total() - len(counts)


def _turns_down(text: str) -> bool:
    return bool(TURNS_DOWN.search(text) or PUTS_OFF.search(text))


def _names(request: Request) -> set[str]:
    return set(words.content(" ".join(name for name, _ in _TURN.findall(request.passage))))


def _content(text: str, request: Request) -> list[str]:
    names = _names(request)
    return [stem for stem in words.content(text) if stem not in names]


def _claimed(text: str, request: Request) -> set[str]:
    return {stem for stem in _content(text, request) if not is_reporting(stem)}


def _subjects(listed: str) -> list[str]:
    parts = re.split(", and |, ", listed)
    return [x for part in parts for x in ([part] if "between" in part else part.split(" and "))]


def _sentences(passage: str) -> list[str]:
    return [sentence for line in passage.splitlines() for sentence in full_stops(line)]


def _source(claimed: set[str], passage: str) -> str:
    """The sentences of the passage that share most with a claim."""
    said = _sentences(passage)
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
