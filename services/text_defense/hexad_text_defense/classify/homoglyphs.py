"""Restore words that are disguised by look-alike letters (Unicode TR39), or by digits."""

import re
import unicodedata
from functools import cache

from hexad_text_defense.classify.spelling import Dictionary, cased_like, readings

LETTERS = re.compile(r"([^\W\d_](?:[^\W\d_]|[\u0300-\u036f])*)")
LEET = {"0": "o", "1": "il", "3": "e", "4": "a", "5": "s", "7": "t", "8": "b", "9": "g"}
LEET |= {"@": "a", "$": "s", "!": "i"}
LEET_TOKEN = re.compile(r"([\w@$]+(?:[!'\u2019][\w@$]+)*)")
QUANTITY = re.compile(r"[\d$@]+[a-z]{0,3}|[a-z]{1,3}\d+", re.IGNORECASE)  # 70s, 4k, mp3, $5


@cache
def _is_latin(letter: str) -> bool:
    return letter.isascii() or unicodedata.name(letter, "").startswith(("LATIN", "COMBINING"))


@cache
def _twins(letter: str) -> tuple[str, ...]:
    """The ASCII letters that `letter` passes for, the likeliest first; "" for a lone accent."""
    if letter.isascii():
        return (letter,)
    from confusable_homoglyphs.confusables import confusables_data

    if unicodedata.combining(letter):
        return ("",)
    if _is_latin(letter) and (base := unicodedata.normalize("NFD", letter)[0]).isascii():
        return (base,)
    # TR39 maps some Cyrillic letters to small capitals, so their own capitals are looked up too.
    for form in (letter, letter.upper()):
        for entry in confusables_data.get(form, ()):
            if (twin := entry["c"]).isascii() and twin.isalpha():
                twins = ("I", "l") if twin == "l" else (twin,)  # TR39 has one prototype for both
                return tuple(x.lower() if letter.islower() else x for x in twins)
    return ()


def fold_confusables(text: str, dictionary: Dictionary) -> str:
    """`text` with look-alike letters as ASCII, except in words that are of another script.

    A word that mixes Latin letters with look-alikes is folded. A word with accents only, or with
    no Latin letter, must become a word of the `dictionary`; the latter must also stand among
    Latin words, since Cyrillic and Greek have real words that are all look-alikes.
    """
    if text.isascii():
        return text
    parts = LETTERS.split(text)  # the words are at the odd places
    words = parts[1::2]
    latin = [any(map(_is_latin, word)) for word in words]
    foreign = [not all(_twins(x) or _is_latin(x) for x in word) for word in words]
    mostly_latin = sum(x and not y for x, y in zip(latin, foreign, strict=True)) > sum(foreign)
    for place, word in enumerate(words):
        if word.isascii() or foreign[place]:
            continue
        spellings = {x.lower(): x for x in readings(map(_twins, word))}
        real = spellings.get(dictionary.commonest(spellings) or "")
        if all(map(_is_latin, word)):
            folded = None if word.lower() in dictionary else real
        elif latin[place]:
            folded = real or (next(iter(spellings.values()), None) if mostly_latin else None)
        else:
            folded = (
                real if mostly_latin and not any(foreign[max(place - 1, 0) : place + 2]) else None
            )
        parts[2 * place + 1] = folded or word
    return "".join(parts)


def fold_leetspeak(text: str, dictionary: Dictionary) -> str:
    """`text` with digits and signs as letters, wherever that makes a word of the `dictionary`.

    What could be a quantity or a model's name, such as "70s" or "s3", is changed only in a text
    that has clearer leetspeak too.
    """
    if LEET.keys().isdisjoint(text):
        return text
    parts, found = LEET_TOKEN.split(text), {}
    for place in range(1, len(parts), 2):
        token = parts[place].lower()
        if LEET.keys().isdisjoint(token) or not any(map(str.isalpha, token)):
            continue
        if word := dictionary.commonest(readings(LEET.get(x, x) for x in token)):
            found[place] = cased_like(word, parts[place])
    if not all(QUANTITY.fullmatch(parts[place]) for place in found):
        for place, word in found.items():
            parts[place] = word
    return "".join(parts)
