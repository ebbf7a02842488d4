"""Compare the model's words with the transcript's, in any language."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from hexad_summarize.text.numbers import in_digits
from hexad_summarize.text.transcript import Utterance
from hexad_summarize.text.words import EMPTY, stem

NEAR = 2  # lines on either side of a citation
PREFIX = 5  # letters that stand for a word, in place of a stemmer for each language
_REPORTING = """action adopted agreed approved asked concern considered decided decision deferred
discussed discussion explained group meeting members mentioned noted participants presented
proposal proposed raised rejected reported reviewed suggested team"""
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_FIGURE = re.compile(r"\d+(?:[.,]\d+)*")
_CAPITALISED = re.compile(r"(?<=[\w,;] )[^\W\d_]{2,}")
_DAY = re.compile(r"\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|tomorrow|tonight)", re.I)
_SENTENCE_END = re.compile(
    r"(?<=[.?!])(?<!\b[A-Z]\.)(?<!\b[A-Z][rs]\.)\s+|(?<=[\u3002\uff01\uff1f])"
)


def words(text: str) -> list[str]:
    """In lower case without accents. In a script without spaces, each character is a word."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return _TOKEN.findall("".join(c for c in letters if unicodedata.category(c)[0] != "M"))


def contains(text: str, phrase: str) -> bool:
    """Whether the phrase is in the text, apart from case, accents and punctuation."""
    wanted = " ".join(words(phrase))
    return bool(wanted) and f" {wanted} " in f" {' '.join(words(text))} "


def terms(text: str) -> set[str]:
    """The words that may say what a text is about, cut short so that their forms agree."""
    return {
        stem(word)[:PREFIX]
        for word in words(text)
        if word not in EMPTY and (len(word) > 2 or not word.isascii() or word.isdigit())
    }


def figures(text: str) -> set[str]:
    """The numbers in a text, in digits and without their separators."""
    text = re.sub(r"(?<=\d) ?(?:k|thousand)\b", "000", in_digits(text))
    text = re.sub(r"(?<=\d) hundred\b", "00", text)
    return {re.sub(r"[.,]", "", figure).lstrip("0") for figure in _FIGURE.findall(text)}


def sentences(text: str) -> list[str]:
    """A summary's sentences."""
    return list(filter(None, _SENTENCE_END.split(text)))


class Passage:
    """Some lines of the transcript, against which the model's wording is checked."""

    def __init__(self, utterances: Iterable[Utterance]) -> None:
        text = " ".join(f"{each.speaker or ''}: {each.text}" for each in utterances)
        self.words, self.terms, self.figures = set(words(text)), terms(text), figures(text)

    def states(self, text: str) -> bool:
        """Whether it has the text's numbers and English weekdays."""
        days = {day.lower() for day in _DAY.findall(text)}
        # "One" and "second" are seldom numbers.
        return figures(re.sub(r"(?i)\b(?:one|first|second)\b", "", text)) <= self.figures and (
            days <= self.words
        )

    def names(self, text: str) -> bool:
        """Whether it has every word that the text capitalises in mid-sentence."""
        named = (word for word in _CAPITALISED.findall(text) if not word.islower())
        return all(terms(word) <= self.terms for word in named if word.lower() != word)

    def share(self, text: str) -> float:
        """The share of the text's terms that it has, apart from words that only report talk."""
        wanted = terms(text) - terms(_REPORTING)
        return len(wanted & self.terms) / len(wanted) if wanted else 1


def around(lines: Iterable[int], count: int, reach: int = NEAR) -> list[int]:
    """The lines and their neighbours, in order, in a transcript of `count` lines."""
    return sorted(
        {n for at in lines for n in range(max(at - reach, 0), min(at + reach + 1, count))}
    )


def quoted_at(quote: str, lines: Sequence[int], utterances: Sequence[Utterance]) -> int | None:
    """The first of the lines in which the quote starts. It may run on, and skip with "..."."""
    pieces = [piece for piece in re.split(r"\.\.\.|\u2026", quote) if words(piece)]
    for reach in (1, 2, 3) if pieces else ():
        for line in lines:
            said = utterances[line : line + reach]
            text = f"{said[0].speaker or ''} {' '.join(each.text for each in said)}"
            if all(contains(text, piece) for piece in pieces):
                return line
    return None
