"""Tell speakers' names from other words before a colon."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

# "Name: words", with the name perhaps in bold, in a list or after a caption's ">>".
LABELLED = re.compile(
    r"(?:>>|[-*])? ?\**(?P<name>[^\s:*][^:*]{0,79}?)\**[:\uff1a]\**(?!//|(?<=\d:)\d)\s*(?P<text>.*)"
)
HEADINGS = re.compile(
    r"(?:meeting |start |end )?(?:title|subject|date|time|when|where|location|duration|attendees"
    r"|participants|present|apologies|agenda|notes?|transcript|speakers|keywords|summary|topic"
    r"|meeting|source|exported|generated|re)|action(?: items?| points?)?(?: \d+)?|decisions?"
    r"|next steps?|to ?-?do|reminder|fyi|ps",
    re.I,
)
_PARTICLES = frozenset(["de", "van", "von", "der", "den", "da", "di", "del", "la", "al", "bin"])


def looks_like_a_name(label: str) -> bool:
    words = re.findall(r"[^\W\d_][\w'\u2019.-]*", re.sub(r"[(|].*", "", label))
    proper = all(not word.islower() or word in _PARTICLES for word in words)
    return (
        0 < len(words) <= 6
        and proper
        and not re.search(r"[?!]|\b(?:[Oo]kay|Yes|Yeah|Right|Well|So|First|Also)\b", label)
    )


def speakers(labels: Sequence[str | None]) -> dict[str, str]:
    """Of each line's label, if it has one, those that are speakers, each in its first spelling."""
    given = [label for label in labels if label and not HEADINGS.fullmatch(label)]
    counts = Counter(label.casefold() for label in given)
    usual = 2 * len(given) >= len(labels)  # a stray colon is rare, and names are not

    def sure(label: str) -> bool:
        again = counts[label.casefold()] > 1
        return (
            (usual or again)
            if looks_like_a_name(label)
            else usual and label.count(" ") < 2 and label.islower()
        )

    found = {label for label in set(given) if sure(label) or _frequent(label, counts)}
    if found or (labels and labels[0] in given):
        found |= set(filter(looks_like_a_name, given))
    return first_spellings(label for label in given if label in found)


def _frequent(label: str, counts: Counter[str]) -> bool:
    return counts[label.casefold()] > 2 and label.count(" ") < 4


def first_spellings(names: Iterable[str]) -> dict[str, str]:
    first: dict[str, str] = {}
    return {name: first.setdefault(name.casefold(), name) for name in names}
