"""Build a binary RST tree top-down from split scores, then label its relations bottom-up."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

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


class Unlabelled(NamedTuple):
    """A tree, its units' token ids, and for each unit any label of the split just before it."""

    tree: Node
    units: list[Ids]
    known: Sequence[str | None] = ()


def label_relations(parser: Parser, trees: Sequence[Unlabelled], progress: Progress) -> None:
    """Label each inner node in place from its children's head units, as treebanks pair them.

    All nodes of one height share the encoder's passes. `progress` gets fractions.
    """
    heads: dict[int, Ids] = {}  # by the node's id
    levels: dict[int, list[Node]] = defaultdict(list)

    def height(node: Node, own: Unlabelled) -> int:
        if not node.children:
            heads[id(node)] = framing.truncate_middle(own.units[node.first], SIDE_TOKENS)
            return 0
        if own.known and (label := own.known[node.children[1].first]) in parser.classes:
            node.label, node.score = label, 1
        levels[level := 1 + max(height(child, own) for child in node.children)].append(node)
        return level

    def sides(node: Node) -> tuple[Ids, Ids]:
        return heads[id(node.children[0])], heads[id(node.children[1])]

    def best(outputs: np.ndarray) -> tuple[str, float]:
        return next(iter(parser.scores(framing.relation_logits(outputs)).items()))

    tallest = max(height(own.tree, own) for own in trees)
    total, gap = sum(map(len, levels.values())), parser.pair_tokenizer.ids("<*>")
    for nodes in (levels[level] for level in range(1, tallest + 1)):
        unknown = [node for node in nodes if not node.label]
        share = len(nodes) / total
        found = parser.run_pairs(list(map(sides, unknown)), best, lambda x: progress(x * share))  # noqa: B023
        for node, (label, score) in zip(unknown, found, strict=True):
            node.label, node.score = label, round(score, 6)
        for node in nodes:
            left, right = sides(node)
            if node.label == SAME_UNIT:
                left = framing.truncate_middle(left + gap + right, SIDE_TOKENS)
            heads[id(node)] = right if str(node.label).endswith("_SN") else left
