"""One spacing for all text, so that a tokenised corpus reads like what people type."""

import re

import numpy as np

CLOSERS, OPENERS = ",.;:!?)]}»”%…", "([{¿¡«“"
_INVISIBLE = re.compile("[\u200b\u2060\ufeff\xad\x00-\x08\x0e-\x1b]+")
_GAP = re.compile(r"<\*>")  # how treebanks mark the hole in an interrupted unit
_SPACE = re.compile(r"\s+")
_LOOSE_QUOTE = re.compile(r'(?<!\S)"(?!\S)')


def normalise_spacing(text: str) -> tuple[str, np.ndarray]:
    """Return the text singly spaced, with tight punctuation, and each character's old offset."""
    keep = np.ones(len(text), bool)
    for match in _INVISIBLE.finditer(text):
        keep[match.start() : match.end()] = False
    for match in _GAP.finditer(text):
        keep[[match.start(), match.end() - 1]] = False
    offsets = np.flatnonzero(keep)
    text = "".join(text[place] for place in offsets.tolist())

    quotes = [match.start() for match in _LOOSE_QUOTE.finditer(text)]
    opening, closing = set(quotes[::2]), set(quotes[1::2])
    keep = np.ones(len(text), bool)
    for match in _SPACE.finditer(text):
        start, end = match.span()
        inside = start > 0 and end < len(text) and start - 1 not in opening and end not in closing
        # A full stop that runs on, as in .5 or .txt, closes nothing.
        closed = text[end : end + 1] in CLOSERS and not text[end + 1 : end + 2].isalnum()
        keep[start + (inside and text[start - 1] not in OPENERS and not closed) : end] = False
    kept = np.flatnonzero(keep)
    return _SPACE.sub(" ", "".join(text[place] for place in kept.tolist())), offsets[kept]
