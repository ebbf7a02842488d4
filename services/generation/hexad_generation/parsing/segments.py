"""Segment a document into elementary discourse units (EDUs), through a sliding window."""

import re
from collections.abc import Sequence

import numpy as np

from hexad.task import Progress
from hexad_generation.parsing.framing import CONTEXT, SPLIT, START, WINDOW, Ids, Tokens
from hexad_generation.parsing.parser import Parser

LOOKAHEAD = 16  # tokens at a window's end that are only looked at
LINE_START_BONUS = 5  # added to the logit of a unit starting where a line does
PARAGRAPH_BONUS = 100  # added to the split score, so that paragraphs are whole subtrees
_BREAK = re.compile(r"(?<!\s)\s*?[\n\r\u2028\u2029\f]\s*")
# Abbreviations whose full stop ends nothing: before a number, before a name, and anywhere.
_ABBREVIATION = re.compile(
    r"\b(?:(?i:nos?|nr|núms?|nro|n\.?º|figs?|secs?|sect|arts?|pp?|págs?|vols?|chap|ch|cap|eqs?|tab"
    r"|refs?|para|approx|aprox|ca|ver|ext|tel|jan|feb|apr|aug|sept?|oct|nov|dec)\.\s+(?=[A-Z]?-?\d)"
    r"|(?:Mr|Mrs|Ms|Dr|Dra|Prof|Sr|Sra|Srta)\.\s+(?=\w)"
    r"|(?i:e\.g|i\.e|cf|vs|p\. ?ej)\.\s+)"
)


def token_scores(parser: Parser, texts: Sequence[Ids], progress: Progress) -> list[np.ndarray]:
    """Return each text's unit-start logits and split scores, [token, 2].

    `progress` gets fractions.
    """
    stride = WINDOW - LOOKAHEAD
    starts = [range(0, max(len(ids) - LOOKAHEAD, 1), stride) for ids in texts]
    windows = [
        (ids[max(0, start - CONTEXT) : start], ids[start : start + WINDOW])
        for ids, own in zip(texts, starts, strict=True)
        for start in own
    ]
    found = iter(parser.run_pairs(windows, lambda x: x[1:-1, START:].copy(), progress))
    return [
        np.concatenate([next(found)[: WINDOW if start == own[-1] else stride] for start in own])
        for own in starts
    ]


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


def segment(text: str, tokens: Tokens, outputs: np.ndarray) -> list[int]:
    """Return each unit's first token, from the `token_scores`.

    These are changed in place, to favour line and paragraph starts.
    """
    lines, paragraphs = _line_starts(text, tokens)
    outputs[lines, START] += LINE_START_BONUS
    outputs[paragraphs, SPLIT] += PARAGRAPH_BONUS
    can_start = tokens.can_start & (outputs[:, START] > 0)
    can_start[tokens.at([match.end() for match in _ABBREVIATION.finditer(text)])] = False
    can_start[[0, *paragraphs]] = True
    return np.flatnonzero(can_start).tolist()
