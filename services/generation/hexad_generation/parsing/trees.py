"""Build a binary RST tree top-down from split scores, then label its relations bottom-up."""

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

MAX_DEPTH = 48  # JSON and XML libraries limit nesting
SIDE_TOKENS = 64  # tokens of a unit that its relation is judged on


class Node(Schema):
    """A node of an RST tree, over the units `first` to `last`."""

    first: int = Field(description="the index of its first unit")
    last: int
    label: str | None = Field(None, description="the relation between its children")
    score: float | None = None
    children: list["Node"] = Field([], description="two, or none for a single unit")

    def walk(self) -> Iterator["Node"]:
        """Yield this node and its descendants, parents first."""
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


def build(split_scores: np.ndarray, first: int, last: int, depth: int = MAX_DEPTH) -> Node:
    """Return the unlabelled tree over units `first` to `last`, splitting at the highest score.

    A split must leave both parts few enough units to fit in `depth`.
    """
    if first == last:
        return Node(first=first, last=last)
    most = 2 ** (depth - 1)
    low, high = max(first + 1, last + 1 - most), min(last, first + most)
    split = low + int(split_scores[low : high + 1].argmax())
    parts = (first, split - 1), (split, last)
    return Node(
        first=first, last=last, children=[build(split_scores, a, b, depth - 1) for a, b in parts]
    )


def label_relations(parser: Parser, tree: Node, units: list[Ids], progress: Progress) -> None:
    """Label each inner node in place from its children's head units, as treebanks pair them."""
    heads = {
        (index, index): framing.truncate_middle(ids, SIDE_TOKENS) for index, ids in enumerate(units)
    }

    def classify(node: Node) -> None:
        left, right = (heads[child.first, child.last] for child in node.children)
        scores = parser.scores(framing.relation_logits(parser.run_pair(left, right)))
        node.label, score = next(iter(scores.items()))
        node.score = round(score, 6)
        if node.label == SAME_UNIT:
            left = framing.truncate_middle(
                left + parser.pair_tokenizer.ids("<*>") + right, SIDE_TOKENS
            )
        heads[node.first, node.last] = right if node.label.endswith("_SN") else left

    levels: dict[int, list[Node]] = {}

    def height(node: Node) -> int:
        own = 1 + max(map(height, node.children), default=-1)
        levels.setdefault(own, []).append(node)
        return own

    for level in range(1, height(tree) + 1):
        for _ in parser.map(classify, levels[level]):
            progress(1 / (len(units) - 1))
