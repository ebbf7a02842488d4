"""Tell real words from misspellings, and list what a misspelling may stand for."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import product
from string import ascii_lowercase

from hexad_text_defense.classify.lexicon import Lexicon

SHORTEST, LONGEST = 3, 30  # letters of a word that is corrected
MOST_VARIANTS = 6  # places in one word with two readings; each doubles the look-ups
SEEN_AS_WORD = 2  # training texts; a word in only one may be that text's typo
PER_TEXT = 500  # occurrences in the dictionary's corpus that count as one training text
IN_VOCABULARY = 2  # a word that the masked language model knows counts as so many more texts
STRETCHED = re.compile(r"([a-z])\1{2,}")


@cache
def english() -> Mapping[str, int]:
    """160,000 English words, each with its count in a corpus of subtitles."""
    from spellchecker import SpellChecker

    return dict(SpellChecker().word_frequency.dictionary)


class Dictionary:
    """The real words of a model's language. All its methods take lower case.

    They are those of the training `lexicon`, of the masked language model's `vocabulary`, and of
    an English word list unless the model was trained on another language.
    """

    def __init__(self, lexicon: Lexicon, vocabulary: Container[str]) -> None:
        self.lexicon, self.vocabulary = lexicon, vocabulary
        counts = [(x in english(), sum(n)) for x, n in lexicon.counts.items() if x.isalpha()]
        is_english = sum(count if listed else -count for listed, count in counts) >= 0
        self.listed = english() if is_english else {}
        self.corrections = lru_cache(100_000)(self._corrections)

    def __contains__(self, word: object) -> bool:
        assert isinstance(word, str)
        word = word.replace("\u2019", "'")
        return (
            word in self.listed
            or word in self.vocabulary
            or self.lexicon.count(word) >= SEEN_AS_WORD
        )

    def frequency(self, word: str) -> float:
        """How common a word is, on the scale of the training texts that hold it."""
        known = IN_VOCABULARY * (word in self.vocabulary)
        return self.lexicon.count(word) + known + self.listed.get(word, 0) / PER_TEXT

    def commonest(self, spellings: Iterable[str]) -> str | None:
        """The most frequent real word among `spellings`, if there is one."""
        return max((x for x in spellings if x in self), key=self.frequency, default=None)

    def _corrections(self, word: str) -> tuple[str, ...]:
        """The real words that a misspelling may be, commonest first; none for a real word."""
        if word in self.vocabulary or not SHORTEST <= len(word) <= LONGEST or word.isdecimal():
            return ()
        if STRETCHED.search(word) and (shortened := self.commonest(_unstretched(word))):
            return (shortened,)  # even if training texts have it: "sooooo"
        if word in self:
            return ()
        near = {x for x in edits(word) if x in self}
        if contractions := {x for x in near if x.replace("'", "") == word}:  # "didnt"
            near = contractions
        return tuple(sorted(near, key=lambda x: (-self.frequency(x), x)))


def edits(word: str) -> Iterator[str]:
    """The strings at Damerau-Levenshtein distance 1 from `word`, with repeats."""
    for cut in range(len(word) + 1):
        start, rest = word[:cut], word[cut:]
        yield start + rest[1:]
        yield start + rest[1::-1] + rest[2:]
        yield f"{start}'{rest}"
        for letter in ascii_lowercase:
            yield start + letter + rest[1:]
            yield start + letter + rest


def readings(choices: Iterable[Iterable[str]]) -> Iterator[str]:
    """Each way to join one string from each of `choices`; nothing if the ways are too many."""
    options = [tuple(x) for x in choices]
    if sum(len(x) > 1 for x in options) <= MOST_VARIANTS:
        yield from map("".join, product(*options))


def cased_like(word: str, model: str) -> str:
    """`word` with a capital, or in capitals, if `model` is."""
    if len(model) > 1 and model.isupper():
        return word.upper()
    return word[0].upper() + word[1:] if model[:1].isupper() else word


def _unstretched(word: str) -> Iterator[str]:
    """Each stretched letter once or twice: "gooood" gives "god" and "good" back."""
    parts = STRETCHED.split(word)  # the repeated letters are at the odd places
    return readings((x, x + x) if place % 2 else (x,) for place, x in enumerate(parts))
