"""Check that generated text names nothing that the transcript does not.

`unsupported` holds a writer to each English word. A large model, which may paraphrase and may write
any language, is held to the numbers, the names and a share of the words.
"""

import re
from collections.abc import Iterable
from functools import cached_property

from hexad_summarize.text.numbers import figures
from hexad_summarize.text.words import GRAMMAR, NUMBERS, WORD, bare, stem, terms, word_set

# What minutes add to any talk: words for reporting it, and for asking that something be done.
_REPORTING_WORDS = word_set(
    """add address agenda agree approach approve argue arrange ask aspect assign attend became begin
    began book brief bring brought build built call came change check choice choose chose chosen
    close come complete concern confirm consider contact continue create deal decide decision
    describe detail discuss draft due end ensure example explain fell felt final find finish first
    fix focus follow found gave get give given go goal gone got group held help idea include
    information inform introduce investigate issue item keep kept know known lead led left look made
    main make matter meant meet member mention met move need new note offer open option outline
    overview paid part participant people plan point possible prepare present previous problem
    progress propose provide put question raise ran reach recap regard remain remind reply report
    request result review run said saw say schedule see seen send sent set share show shown speak
    speaker spoke start state status stay step suggest summary take taken talk task team tell
    thought told took topic try update upcoming use want went work write written wrote"""
)
_REPORTING = frozenset(map(stem, _REPORTING_WORDS))
_SUFFIX = re.compile(
    r"(?<=\w{4})(?:ly|a?t?ion|at|ment|ity|ness|iv|ous|[ae]nc|[ai]bl|i[sz]|al|[eo]r)$"
)
_REPORTING_TERMS = terms(
    f"{' '.join(_REPORTING_WORDS)} action adopted discussion deferred proposal rejected"
)
_DAY = re.compile(r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|tomorrow|tonight)", re.I)
_CAPITALISED = re.compile(r"(?<=[\w,;] )[^\W\d_]{2,}")


class Said:
    """The words of some text, against which a model's wording is checked."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._text = " ".join(texts)
        self.words = {bare(word) for word in WORD.findall(self._text)}
        self.stems = set(map(stem, self.words))
        self.roots = set(map(_root, self.stems))

    @cached_property
    def figures(self) -> set[str]:
        """Its numbers, however they were written."""
        return figures(self._text)

    @cached_property
    def _terms(self) -> set[str]:
        return terms(self._text)

    def states(self, text: str) -> bool:
        """Whether it has the text's numbers and English weekdays."""
        days = {day.lower() for day in _DAY.findall(text)}
        numbers = figures(re.sub(r"(?i)\b(?:one|first|second)\b", "", text))  # seldom numbers
        return days <= self.words | self.stems and (not numbers or numbers <= self.figures)

    def names(self, text: str) -> bool:
        """Whether it has every word that the text capitalises in mid-sentence."""
        return all(terms(x) <= self._terms for x in _CAPITALISED.findall(text) if x.lower() != x)

    def share(self, text: str) -> float:
        """The share of the text's terms that it has, apart from words that only report talk."""
        wanted = terms(text) - _REPORTING_TERMS or terms(text)
        return len(wanted & self._terms) / len(wanted) if wanted else 1


def _root(stemmed: str) -> str:
    """What "migration" has in common with "migrate"."""
    shorter = _SUFFIX.sub("", stemmed)
    return stemmed.removesuffix("t") if shorter == stemmed else _root(shorter)


def is_reporting(word: str) -> bool:
    """Whether minutes may use this word or stem though nobody said it."""
    return word in _REPORTING or stem(word) in _REPORTING


def unsupported(text: str, passage: Said, meeting: Said) -> list[re.Match[str]]:
    """Names and numbers must be in the passage that was summarised, other things in the meeting."""
    return [word for word in WORD.finditer(text) if not _supported(word, passage, meeting)]


def _supported(found: re.Match[str], passage: Said, meeting: Said) -> bool:
    word, key = found[0], bare(found[0])
    if key in passage.words:
        return True
    if (key in NUMBERS and key != "one") or any(map(str.isdigit, key)) or _DAY.match(key):
        return (key in NUMBERS or key.isdigit()) and bool(figures(key)) and passage.states(key)
    opens = found.string[: found.start()].rstrip()[-1:] in ("", ".", "?", "!", ":")
    if not word[1:].islower() and len(word) > 1:
        return stem(key) in passage.stems
    if word[0].isupper() and not opens:
        return False
    if key in GRAMMAR or is_reporting(key):
        return True
    if word[0].isupper():
        return stem(key) in passage.stems
    return _root(stem(key)) in meeting.roots
