"""A document as the parser reads it: its prose, and the way back to the user's own text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hexad_generation.parsing.schemas import Kind, Unit

URL = re.compile(r"\b(?:https?://|www\.)\S+")


class Block(NamedTuple):
    """A heading, a paragraph, a table's row or a piece of code."""

    start: int  # in the outline's content
    kind: Kind
    depth: int  # how many containers, such as sections and lists, it shares with the block before
    label: str | None  # the relation at its start, where the structure settles that


@dataclass
class Outline:
    """The `content` of a `text` is its blocks, without their markers and with blank lines between.

    The arrays have an item for each character of the content.
    """

    text: str
    content: str
    offsets: np.ndarray  # into the text
    hidden: np.ndarray  # inline markup, which is part of a unit but is not read
    bound: np.ndarray  # no unit starts here, as inside a link
    blocks: list[Block] = field(default_factory=list)  # none in plain text

    @classmethod
    def plain(cls, text: str) -> "Outline":
        """Return the outline of a text that has no markup."""
        size = len(text)
        return cls(text, text, np.arange(size), np.zeros(size, bool), np.zeros(size, bool))

    @cached_property
    def shown(self) -> np.ndarray:
        """Where each character of `prose` is in the content."""
        return np.flatnonzero(~self.hidden)

    @cached_property
    def prose(self) -> str:
        """What the parser reads."""
        if not self.hidden.any():
            return self.content
        return "".join(self.content[place] for place in self.shown.tolist())

    def units(self, starts: Sequence[int]) -> list[Unit]:
        """Return the units that begin at these places in the content, and at every block.

        One that would be only a URL or punctuation stays with its neighbour.
        """
        content, found = self.content, []
        blocks = self.blocks or [Block(len(content) - len(content.lstrip()), "text", 0, None)]
        edges = np.searchsorted(starts, [*(block.start for block in blocks), len(content)])
        ends = [*(block.start for block in blocks[1:]), len(content)]
        for block, end, low, high in zip(blocks, ends, edges, edges[1:], strict=False):
            cuts = [block.start, *map(self._with_opening_markup, starts[low + 1 : high]), end]
            for a, b in self._joined(cuts):
                first, last = self.offsets[[a, a + len(content[a:b].rstrip()) - 1]].tolist()
                text = self.text[first : last + 1]
                found.append(Unit(start=first, end=last + 1, text=text, kind=block.kind))
        return found

    def _with_opening_markup(self, start: int) -> int:
        while self.hidden[start - 1] and not self.content[start - 1].isspace():
            start -= 1
        return start

    def _joined(self, cuts: list[int]) -> list[tuple[int, int]]:
        spans: list[tuple[int, int]] = []
        wordless = False  # whether the latest span is, so far
        for a, b in pairwise(cuts):
            bare = not re.search(r"[^\W_]", URL.sub("", self.content[a:b]))
            if spans and (bare or wordless) and not self._opens_paragraph(spans[-1][0], a):
                spans[-1], wordless = (spans[-1][0], b), wordless and bare
            else:
                spans.append((a, b))
                wordless = bare
        return spans

    def _opens_paragraph(self, previous: int, start: int) -> bool:
        before = self.content[max(previous, start - 200) : start]
        return len(f"{before[len(before.rstrip()) :]}.".splitlines()) > 2
