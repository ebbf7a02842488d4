"""Cut a document into units, reading it through a window that slides."""

import re
from typing import NamedTuple

import numpy as np

from hexad.task import Progress
from hexad_generation.parsing.framing import CONTEXT, HEIGHT, START, WINDOW, Ids, Tokens
from hexad_generation.parsing.parser import Parser

AHEAD = 16  # tokens at a window's end that are only looked at
LINE_START = 5  # added to the logit of a unit starting where a line does
PARAGRAPH = 100  # added to the height, so that paragraphs are whole subtrees
_BREAK = re.compile(r"(?<!\s)\s*?[\n\r\u2028\u2029\f]\s*")


class Segments(NamedTuple):
    starts: list[int]  # in characters
    ids: list[Ids]
    heights: np.ndarray  # how high in the tree the join before each unit is


def read(parser: Parser, ids: Ids, progress: Progress) -> np.ndarray:
    """Two outputs for each token. `progress` is told the share that is done."""
    stride = WINDOW - AHEAD
    starts = range(0, max(len(ids) - AHEAD, 1), stride)

    def window(start: int) -> np.ndarray:
        outputs = parser.pair(ids[max(0, start - CONTEXT) : start], ids[start : start + WINDOW])
        return outputs[1:-1, START:][: WINDOW if start == starts[-1] else stride].copy()

    found = []
    for outputs in parser.each(window, starts):
        found.append(outputs)
        progress(1 / len(starts))
    return np.concatenate(found)


def _line_starts(text: str, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
    """The tokens that open a line and those that open a paragraph.

    Where lines were wrapped to a width, as many that open in lower case show, they mean nothing.
    """
    lines: list[int] = []
    paragraphs: list[int] = []
    for match in _BREAK.finditer(text.rstrip()):
        (paragraphs if len(f"{match[0]}.".splitlines()) > 2 else lines).append(match.end())
    if sum(text[start].islower() for start in lines) > len(lines) / 3:
        lines = []
    found = [np.searchsorted(tokens.places, starts) for starts in (lines, paragraphs)]
    return found[0][found[0] < len(tokens.ids)], found[1][found[1] < len(tokens.ids)]


def segment(text: str, tokens: Tokens, outputs: np.ndarray) -> Segments:
    lines, paragraphs = _line_starts(text, tokens)
    outputs[lines, START] += LINE_START
    outputs[paragraphs, HEIGHT] += PARAGRAPH
    opens = tokens.opens & (outputs[:, START] > 0)
    opens[[0, *paragraphs]] = True
    firsts = np.flatnonzero(opens).tolist()
    return Segments(tokens.places[firsts].tolist(), tokens.cut(firsts), outputs[firsts, HEIGHT])
