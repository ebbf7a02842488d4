"""Tell speakers' labels from other words before a colon.

A display name is free text (`tomas berg`, `Room 1204`, a phone number). So where the layout shows
that turns are labelled, every label is a speaker unless it reads as the start of a sentence.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from hexad_summarize.text.words import EMPTY, NUMBERS, WORD, bare, word_set

# Stars are Markdown's bold, except in a masked phone number.
NAME_CHARACTER = r"(?:[^:*]|(?<=[\d -])\*{1,12}(?=[ -]?\d))"
# "Name: words", with the name perhaps in bold, in a list or after a caption's ">>".
LABELLED = re.compile(
    rf"(?:>>|[-*])? ?\**(?P<name>[^\s:*]{NAME_CHARACTER}{{0,79}}?)\**[:\uff1a]\**"
    r"(?!//|(?<=\d:)\d)\s*(?P<text>.*)"
)
HEADINGS = re.compile(
    r"(?:meeting |start |end )?(?:title|subject|date|time|when|where|location|duration|attendees"
    r"|participants|present|apologies|agenda|notes?|transcript|speakers|keywords|summary|topic"
    r"|meeting|source|exported|generated|re)|action(?: items?| points?)?(?: \d+)?|decisions?"
    r"|next steps?|to ?-?do|reminder|fyi|ps|resolved|resolution|proposal|proposed|conclusions?",
    re.I,
)
LONGEST_LABEL = 8  # words
_PARTICLES = word_set("de van von der den da di del la al bin")
# Common words that are also names, or that join the parts of one, as in "Ann from the lab".
_IN_NAMES = word_set("a an and at do for from he in may of on so the via will with")
_WHOLE_NAMES = word_set("a i all both everyone he may me other others them will you")
# What a speaker announces with a colon, as in "Quick question: ...".
_ANNOUNCED = word_set(
    """answer example idea issue item news option plan point problem question reason result step
    thing thought update"""
)


def looks_like_a_name(label: str) -> bool:
    """Whether the label is a capitalised name, which needs no support from the layout."""
    words = re.findall(r"[^\W\d_][\w'\u2019.-]*", _without_suffix(label))
    proper = all(not word.islower() or word in _PARTICLES for word in words)
    return 0 < len(words) <= 6 and proper and not reads_as_speech(label)


def reads_as_speech(label: str) -> bool:
    """Whether the label is the start of a sentence, such as "Here is the plan" or "Two things"."""
    name = _without_suffix(label).replace("\u2019", "'")
    words = WORD.findall(name)
    keys = [bare(word) for word in words]
    if len(words) > LONGEST_LABEL or re.search(r"[?!] \w|^(?:Okay|Yes|Yeah|Right|Well|So),", name):
        return True
    if label.count("(") > label.count(")"):  # the colon is inside the brackets
        return True
    if len(words) < 2:
        return bool(keys) and keys[0] in EMPTY and keys[0] not in _WHOLE_NAMES
    if name.endswith(f" {keys[-1]}") and keys[-1].removesuffix("s") in _ANNOUNCED:
        return True
    common = [key in EMPTY or key in NUMBERS for key in keys]
    if all(common):
        return not (name.istitle() and set(keys) <= _IN_NAMES)
    return any(
        is_common and word.islower() and key not in _IN_NAMES and key not in NUMBERS
        for word, key, is_common in zip(words, keys, common, strict=True)
    )


def _without_suffix(label: str) -> str:
    """Without the pronouns or the firm that follow a name."""
    return re.sub(r"(?<=.)[(|].*", "", label).strip()


def speakers(labels: Sequence[str | None]) -> dict[str, str]:
    """Of each turn's label or None, those that are speakers, mapped to their first spelling."""
    labels = [label for label in labels if not HEADINGS.fullmatch(label or "")]
    given = [label for label in labels if label]
    counts = Counter(label.casefold() for label in given)
    usual = 2 * len(given) >= len(labels)  # a stray colon is rare, and names are not

    def sure(label: str) -> bool:
        count = counts[label.casefold()]
        if reads_as_speech(label):
            return usual and count > 2 and label.count(" ") < 4
        if looks_like_a_name(label):
            return usual or count > 1
        return (usual and (len(given) > 1 or label.islower())) or count > 2

    found = set(filter(sure, set(given)))
    if found or (labels and labels[0] in given):
        found |= set(filter(looks_like_a_name, given))
    return first_spellings(label for label in given if label in found)


def first_spellings(names: Iterable[str]) -> dict[str, str]:
    """Map each name to the first one that differs from it only in case."""
    first: dict[str, str] = {}
    return {name: first.setdefault(name.casefold(), name) for name in names}
