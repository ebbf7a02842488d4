"""Segment a document into elementary discourse units (EDUs), through a sliding window."""

import re
from typing import NamedTuple

import numpy as np

from hexad.task import Progress
from hexad_generation.parsing.framing import CONTEXT, SPLIT, START, WINDOW, Ids, Tokens
from hexad_generation.parsing.parser import Parser

LOOKAHEAD = 16  # tokens at a window's end that are only looked at
LINE_START_BONUS = 5  # added to the logit of a unit starting where a line does
PARAGRAPH_BONUS = 100  # added to the split score, so that paragraphs are whole subtrees
_BREAK = re.compile(r"(?<!\s)\s*?[\n\r\u2028\u2029\f]\s*")


class Segments(NamedTuple):
    """A document's units: each one's start, token ids and split score."""

    starts: list[int]  # in characters
    ids: list[Ids]
    split_scores: np.ndarray  # of the boundary before each unit; the highest splits first


def token_scores(parser: Parser, ids: Ids, progress: Progress) -> np.ndarray:
    """Return each token's unit-start logit and split score, [token, 2].

    `progress` gets fractions.
    """
    stride = WINDOW - LOOKAHEAD
    starts = range(0, max(len(ids) - LOOKAHEAD, 1), stride)

    def window(start: int) -> np.ndarray:
        outputs = parser.run_pair(ids[max(0, start - CONTEXT) : start], ids[start : start + WINDOW])
        return outputs[1:-1, START:][: WINDOW if start == starts[-1] else stride].copy()

    found = []
    for outputs in parser.map(window, starts):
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
    found = [np.searchsorted(tokens.offsets, starts) for starts in (lines, paragraphs)]
    return found[0][found[0] < len(tokens.ids)], found[1][found[1] < len(tokens.ids)]


def segment(text: str, tokens: Tokens, outputs: np.ndarray) -> Segments:
    """Cut a text into units by its `token_scores`, favouring line and paragraph starts."""
    lines, paragraphs = _line_starts(text, tokens)
    outputs[lines, START] += LINE_START_BONUS
    outputs[paragraphs, SPLIT] += PARAGRAPH_BONUS
    can_start = tokens.can_start & (outputs[:, START] > 0)
    can_start[[0, *paragraphs]] = True
    firsts = np.flatnonzero(can_start).tolist()
    return Segments(tokens.offsets[firsts].tolist(), tokens.cut(firsts), outputs[firsts, SPLIT])
