"""Draw trees as SVG: the text runs down the page, and the tree grows to its left."""

import textwrap
from html import escape
from typing import IO

from hexad_generation.parsing.formats import Results, one_line
from hexad_generation.parsing.schemas import ParseResult
from hexad_generation.parsing.trees import Node

LINE, GAP, STEP, MARGIN = 17, 21, 26, 16  # pixels: a line, between units, a level, the page's edge
COLUMNS, LETTER = 80, 7.6
STYLE = (
    "text{font:14px sans-serif;fill:#1c1c1c}.title{font-weight:bold}"
    ".label{font-size:11px;fill:#1f5c99}path{fill:none;stroke:#1c1c1c;stroke-width:1.6}"
    ".S{stroke:#8a8a8a;stroke-width:1;stroke-dasharray:4 3}"
)


def _height(node: Node) -> int:
    return 1 + max(map(_height, node.children), default=-1)


def _draw(parsed: ParseResult, top: int, parts: list[str]) -> tuple[int, int]:
    """Gives the right and bottom edges. A label stands in the gap that its join spans."""
    margin = MARGIN + STEP * _height(parsed.tree)
    tops = []
    for unit in parsed.units:
        tops.append(top)
        for line in textwrap.wrap(one_line(unit.text), COLUMNS):
            parts.append(f'<text x="{margin + 6}" y="{top + 5}">{escape(line)}</text>')
            top += LINE
        top += GAP

    def place(node: Node) -> tuple[int, int]:
        if not node.children:
            return margin, tops[node.first]
        children = [(*place(child), role) for child, role, _ in node.roles()]
        x, y = min(x for x, _, _ in children) - STEP, tops[node.children[1].first] - GAP + 2
        parts.extend(f'<path class="{role}" d="M{x} {y}V{b}H{a}"/>' for a, b, role in children)
        label = escape(node.label or "")
        parts.append(f'<text class="label" x="{x + 5}" y="{y + 4}">{label}</text>')
        return x, y

    place(parsed.tree)
    return round(margin + COLUMNS * LETTER + MARGIN), top


def write_svg(results: Results, out: IO[bytes]) -> None:
    """Draw each document's tree, one below another."""
    key = "N is a nucleus, on a solid line. S is a satellite, on a dashed line."
    parts = [f'<text class="label" x="{MARGIN}" y="{MARGIN}">{key}</text>']
    width, top = 480, MARGIN + 2 * LINE
    for result in results:
        title = escape(one_line(str(result.id))) + ("" if result.output else ": failed")
        parts.append(f'<text class="title" x="{MARGIN}" y="{top}">{title}</text>')
        top += 2 * LINE
        if result.output:
            right, top = _draw(result.output, top, parts)
            width = max(width, right)
    size = f'width="{width}" height="{top}" viewBox="0 0 {width} {top}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size}><style>{STYLE}</style>'
    paper = '<rect width="100%" height="100%" fill="#fff"/>'
    out.write("\n".join([head, paper, *parts, "</svg>\n"]).encode())
