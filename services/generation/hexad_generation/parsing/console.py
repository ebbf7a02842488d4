"""How `rst-parse` and `rst-relation` appear in the console."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hexad.pages import tag
from hexad.view import BLUE, GREY, TABLES, ClassifierView, Figure, Row, Scored, View, control
from hexad_generation.parsing.labels import in_a_sentence, in_words
from hexad_generation.parsing.schemas import Unit
from hexad_generation.parsing.trees import Node

MOST_UNITS, LABELLED_UNITS = 2000, 10  # in a figure, and in one that has room for its labels
ROLES = {"N": "nucleus", "S": "satellite"}
KEY = "A nucleus is on a solid line, and a satellite on a dashed one."


def _outline(node: Node, units: list[Unit]) -> Iterator[str]:
    """Nested lists, which wrap on a narrow screen where a drawing would shrink."""
    if not node.children:
        yield f"{tag('small', str(node.first + 1))} {tag('span', units[node.first].text)}"
        return
    yield f"<details open>{tag('summary', in_words(node.label or ''))}<ul>"
    for child, role, _ in node.roles():
        yield from (f'<li class="{ROLES[role]}">', *_outline(child, units), "</li>")
    yield "</ul></details>"


def _traces(tree: Node) -> list[dict[str, Any]]:
    lines: dict[str, list[tuple[float | None, float | None]]] = {"N": [], "S": []}
    joins = []

    def place(node: Node) -> tuple[float, int]:
        if not node.children:
            return node.first + 1, 0
        children = [(*place(child), role) for child, role, _ in node.roles()]
        x, y = sum(x for x, _, _ in children) / 2, 1 + max(y for _, y, _ in children)
        for a, b, role in children:
            lines[role] += [(x, y), (a, y), (a, b), (None, None)]
        joins.append((x, y, node.label))
        return x, y

    place(tree)
    styles = {"N": {"color": BLUE}, "S": {"color": GREY, "dash": "dot"}}
    traces: list[dict[str, Any]] = [
        {"x": [x for x, _ in points], "y": [y for _, y in points], "mode": "lines"}
        | {"line": styles[role], "hoverinfo": "skip"}
        for role, points in lines.items()
    ]
    labels = dict(zip(("x", "y", "text"), zip(*joins, strict=True), strict=True))
    mode = "markers+text" if tree.last < LABELLED_UNITS else "markers"
    look = {"mode": mode, "textposition": "top right", "hoverinfo": "text", "cliponaxis": False}
    return [*traces, labels | look | {"marker": {"color": BLUE}}]


class TreeView(View):
    """Each text's tree, drawn over its units' numbers and then as an outline of their words."""

    pastes = {"": "A text", "md": "Markdown", **TABLES}

    def facts(self, result: Scored) -> Row:
        assert result.output
        top = result.output.tree.label
        return {"Units": len(result.output.units), "Top relation": top and in_words(top)}

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        assert result.output
        joins = [node for node in result.output.tree.walk() if node.children]
        roles = {
            child.first: {"Role": ROLES[role], "Relation": node.label}
            for node in joins
            for child, role, _ in node.roles()
            if not child.children
        }
        rows = (
            {"Unit": n + 1, "Text": x.text, "Kind": None if x.kind == "text" else x.kind}
            | {**roles.get(n, {}), "Start": x.start, "End": x.end}
            for n, x in enumerate(result.output.units)
        )
        return {"Units": rows}

    def figures(self, result: Scored) -> Iterable[Figure]:
        assert result.output
        tree, units, caption = result.output.tree, result.output.units, KEY
        while tree.last >= MOST_UNITS:
            tree = tree.children[0]
            caption = f"{KEY} Only the subtree of units 1 to {tree.last + 1:,} is shown."
        ticks = {"dtick": 1} if tree.last < LABELLED_UNITS else {}
        layout = {
            "height": 260,
            "showlegend": False,
            "xaxis": {"title": {"text": "unit"}, "showgrid": False, "zeroline": False, **ticks},
            "yaxis": {"visible": False, "fixedrange": True, "rangemode": "tozero"},
        }
        html = f'<div class="tree">{"".join(_outline(tree, units))}</div>'
        return [
            Figure(str(result.id), _traces(tree) if tree.children else (), layout, caption, html)
        ]


class RelationView(ClassifierView):
    """Each pair with its likeliest relations."""

    pastes = {"": "One pair", **TABLES}
    form = {"left": control("First clause"), "right": control("Second clause")}

    def given(self, result: Scored) -> Row:
        assert result.input
        return {"First": result.input.left, "Second": result.input.right}

    def headline(self, result: Scored) -> Row:
        assert result.output
        return {**super().headline(result), "In words": in_a_sentence(result.output.label)}
