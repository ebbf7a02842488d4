"""Text as words, without the characters that change its tokens and not its look."""

import re
import unicodedata

WORD = re.compile(r"(\w+(?:['\u2019]\w+)*)")
KEY = re.compile(r"\w+(?:['\u2019]\w+)*|\S")
UNSEEN = ("Cf", "Cc", "Cs")  # zero-width and direction marks, controls, and halves of a pair


def tidy(word: str) -> str:
    """`word` in NFKC, without invisible characters."""
    if word.isascii() and word.isprintable():
        return word
    seen = (c for c in word if unicodedata.category(c) not in UNSEEN)
    return unicodedata.normalize("NFKC", "".join(seen))


def cleaned(text: str) -> str:
    """`text` with every word tidied, and single spaces between them."""
    return " ".join(filter(None, map(tidy, text.split())))


def keys(text: str) -> list[str]:
    """The words and marks of a cleaned text, as they are counted."""
    return KEY.findall(text.lower())
