"""Join units into a binary tree: its shape from the joins' heights, then its labels."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from pydantic import Field

from hexad.schema import Schema
from hexad.task import Progress
from hexad_generation.parsing import framing
from hexad_generation.parsing.framing import Ids
from hexad_generation.parsing.labels import SAME_UNIT
from hexad_generation.parsing.parser import Parser

DEEPEST = 48  # JSON and XML libraries limit nesting
SIDE = 64  # tokens of a unit that its relation is judged on


class Node(Schema):
    first: int = Field(description="the index of its first unit")
    last: int
    label: str | None = Field(None, description="the relation between its children")
    score: float | None = None
    children: list["Node"] = Field([], description="two, or none for a single unit")

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def roles(self) -> list[tuple["Node", Literal["N", "S"], str]]:
        """Each child with its nuclearity and its relation: `span` for a lone nucleus."""
        name, _, nuclearity = (self.label or "").rpartition("_")
        return [
            (child, "S", name)
            if role == "S"
            else (child, "N", "span" if "S" in nuclearity else name)
            for child, role in zip(self.children, nuclearity, strict=True)
        ]


def shape(heights: np.ndarray, first: int, last: int, depth: int = DEEPEST) -> Node:
    """Split at the highest join that leaves both parts few enough units for the depth left."""
    if first == last:
        return Node(first=first, last=last)
    most = 2 ** (depth - 1)
    low, high = max(first + 1, last + 1 - most), min(last, first + most)
    split = low + int(heights[low : high + 1].argmax())
    parts = (first, split - 1), (split, last)
    return Node(
        first=first, last=last, children=[shape(heights, a, b, depth - 1) for a, b in parts]
    )


def label(parser: Parser, tree: Node, units: list[Ids], progress: Progress) -> None:
    """A join is judged on its children's central units, as the treebank's pairs are made."""
    heads = {(index, index): framing.ends(ids, SIDE) for index, ids in enumerate(units)}

    def judge(node: Node) -> None:
        left, right = (heads[child.first, child.last] for child in node.children)
        scores = parser.scores(framing.pooled(parser.pair(left, right)))
        node.label, score = next(iter(scores.items()))
        node.score = round(score, 6)
        if node.label == SAME_UNIT:
            left = framing.ends(left + parser.framer.ids("<*>") + right, SIDE)
        heads[node.first, node.last] = right if node.label.endswith("_SN") else left

    levels: dict[int, list[Node]] = {}

    def height(node: Node) -> int:
        own = 1 + max(map(height, node.children), default=-1)
        levels.setdefault(own, []).append(node)
        return own

    for level in range(1, height(tree) + 1):
        for _ in parser.each(judge, levels[level]):
            progress(1 / (len(units) - 1))
