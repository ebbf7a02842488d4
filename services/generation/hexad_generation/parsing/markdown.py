"""Read Markdown (CommonMark, with GitHub's tables) into an outline."""

import re
from collections.abc import Callable, Iterator
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np
from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from hexad_generation.parsing.outline import URL, Block, Outline
from hexad_generation.parsing.schemas import Kind
from hexad_generation.parsing.spacing import normalise_spacing

HEADING_LABEL, LIST_LABEL = "Textual-Organization_SN", "Joint_NN"
READ_CHARACTERS = 200  # of a piece of code; the rest would only slow the parser
# A heading, a list's item, a quotation, a fence, a table's rule or a link.
_SIGNS = re.compile(
    r"(?:^|\r) {0,3}(?:(?:#{1,6}|[-*+>]|1[.)])[ \t]+\S|```|~~~|\|? ?:?-+:? ?\| ?:?-)"
    r"|\]\([^\s()]+\)",
    re.MULTILINE,
)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_FRONT_MATTER = re.compile(r"---\r?\n(?=\w[\w-]*:)(?:.*\n){1,200}?(?:---|\.\.\.)\r?\n")
_EMPHASIS = re.compile(r"\*++(?=\S)|(?<=\S)\*+|(?<!\w)_++(?=\S)|(?<=[^\s_])_++(?!\w)|~~")
_TAG = re.compile(r"<!--.*?(?:-->|\Z)|</?[A-Za-z][\w-]*(?:\s[^<>]*)?/?>", re.DOTALL)
_ROW_START = re.compile(r"(?:[\s>]|(?:[-*+]|\d+[.)])\s)*\|?")  # a table may be in a list
_CHECKBOX = re.compile(r"\[[ xX]\] +")
_MARKS = " #|*_=~`>:-"
_CONTAINERS = ("bullet_list", "ordered_list", "list_item", "blockquote", "table", "tr")
_LISTED = ("section", "list_item", "tr")  # whose siblings are a list
Rule = Callable[[StateInline, bool], bool]
Container = tuple[str, int]  # its kind, and a number of its own


class _Leaf(NamedTuple):
    kind: Kind
    spans: list[tuple[int, int]]  # in the text, one for each line
    path: tuple[Container, ...]


def looks_like_markdown(text: str) -> bool:
    """Whether a text has markup that would spoil its parse as prose."""
    return bool(_SIGNS.search(text))


def _recording(name: str, rule: Rule) -> Rule:
    """markdown-it keeps no offsets within a block, so its rules are watched as they match."""

    def recorded(state: StateInline, silent: bool) -> bool:
        start = state.pos
        if (found := rule(state, silent)) and not silent and state.src is state.env["source"]:
            end = state.pos
            if name in ("link", "image"):
                opening = start + (name == "image")
                words = opening + 1, state.md.helpers.parseLinkLabel(state, opening)
            else:
                marks = end - start - len(state.src[start:end].lstrip("`")) or 1
                words = (end, end) if name == "html_inline" else (start + marks, end - marks)
            state.env["spans"].append((start, *words, end))
        return found

    return recorded


def _reader(*, indented_code: bool) -> MarkdownIt:
    reader = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table")
    reader.core.ruler.enableOnly(["normalize", "block"])
    rules = {"backticks": rules_inline.backtick, "html_inline": rules_inline.html_inline}
    rules |= {x: getattr(rules_inline, x) for x in ("link", "image", "autolink")}
    for name, rule in rules.items():
        reader.inline.ruler.at(name, _recording(name, rule))
    return reader if indented_code else reader.disable("code")


class _Blocks:
    """Walks the block tokens, keeping the path of containers to each leaf."""

    def __init__(self, text: str, skipped: int) -> None:
        self._text, self._numbers = text, count()
        self._lines = [x.span() for x in _LINE.finditer(text, skipped)]
        self._sections: list[tuple[int, Container]] = []  # with their headings' levels
        self._open: list[Container] = []

    def _new(self, kind: str) -> Container:
        return kind, next(self._numbers)

    def _spans(self, first: int, content: str) -> Iterator[tuple[int, int]]:
        """A block's content has its lines without their markers and indents."""
        lines = content.split("\n")
        for (start, end), line in zip(self._lines[first : first + len(lines)], lines, strict=False):
            if line := line.strip():
                at = self._text[start:end].replace("\0", "\ufffd").rfind(line)
                yield start + at, start + at + len(line)

    def _leaf(self, kind: Kind, first: int, content: str) -> _Leaf:
        path = [x for _, section in self._sections for x in (section, ("body", section[1]))]
        if kind == "heading" and not self._open:
            path.pop()
        return _Leaf(kind, list(self._spans(first, content)), (*path, *self._open, self._new(kind)))

    def leaves(self, tokens: list[Token]) -> Iterator[_Leaf]:
        """Yield the blocks that have content, in order."""
        for token, following in zip(tokens, [*tokens[1:], None], strict=False):
            name, first = token.type.rpartition("_")[0], (token.map or [0])[0]
            if name in _CONTAINERS:
                self._open = (
                    [*self._open, self._new(name)] if token.nesting > 0 else self._open[:-1]
                )
            if token.type == "heading_open" and following:
                if not self._open:
                    level = int(token.tag[1])
                    outer = (x for x in self._sections if x[0] < level)
                    self._sections = [*outer, (level, self._new("section"))]
                yield self._leaf("heading", first, following.content)
            elif token.type == "paragraph_open" and following:
                box = self._open and _CHECKBOX.match(following.content)
                yield self._leaf("text", first, following.content[box.end() if box else 0 :])
            elif token.type == "tr_open":
                line = self._text[slice(*self._lines[first])].replace("\0", "\ufffd")
                row = _ROW_START.sub("", line, 1).rstrip().removesuffix("|")
                yield self._leaf("row", first, row)
            elif token.type == "html_block":
                yield self._leaf("text", first, token.content)
            elif token.type in ("fence", "code_block"):
                yield self._leaf("code", first + (token.type == "fence"), token.content)


def _markup(
    reader: MarkdownIt, content: str, kind: Kind, references: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray]:
    """Which of a block's characters are hidden, and at which no unit starts."""
    hidden, bound = np.zeros(len(content), bool), np.full(len(content), kind != "text")
    if kind == "code":
        hidden[READ_CHARACTERS:] = True
        return hidden, bound
    for pattern in (_EMPHASIS, _TAG):
        for match in pattern.finditer(content):
            hidden[slice(*match.span())] = True
    found: dict[str, Any] = {"source": content, "spans": [], "references": references}
    reader.inline.parse(content, reader, found, [])
    for start, first, last, end in found["spans"]:
        if content[start] == "`":
            hidden[first:last] = False
        hidden[start:first] = hidden[last:end] = bound[first + 1 : end] = True
    return hidden, bound


def _with_lead_ins(leaves: list[_Leaf], text: str) -> Iterator[_Leaf]:
    """A paragraph that ends in a colon shares a container with the list or code that follows it."""
    moved: dict[tuple[Container, ...], Container] = {}
    for leaf, following in zip(leaves, [*leaves[1:], None], strict=False):
        outer, path = leaf.path[:-1], leaf.path
        if following and leaf.kind == "text" and text[leaf.spans[-1][1] - 1] == ":":
            own = following.path[: len(path)]
            if own[:-1] == outer and own[-1][0] not in ("text", "section"):
                moved[path] = moved[own] = "lead-in", path[-1][1]
        groups = (moved.get(path[: index + 1]) for index in range(len(path)))
        pairs = zip(groups, path, strict=True)
        yield leaf._replace(path=tuple(x for pair in pairs for x in pair if x))


def _junction(before: _Leaf | None, leaf: _Leaf) -> tuple[int, str | None]:
    """How many containers two blocks share, and the relation that their structure gives them."""
    if not before:
        return 0, None
    pairs = list(zip(before.path, leaf.path, strict=False))
    depth = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
    (left, _), (right, _) = pairs[depth]
    if (left, right) == ("heading", "body"):
        return depth, HEADING_LABEL
    return depth, LIST_LABEL if left == right and left in _LISTED else None


def read_markdown(text: str, *, indented_code: bool) -> Outline:
    """Return a document's outline. Without `indented_code`, an indented paragraph is prose."""
    reader, found = _reader(indented_code=indented_code), dict[str, Any]()
    front = _FRONT_MATTER.match(text)
    skipped = front.end() if front else int(text.startswith("\ufeff"))
    leaves = list(_Blocks(text, skipped).leaves(reader.parse(text[skipped:], found)))
    blocks, contents, arrays, size, before = [], [], [], 0, None
    for leaf in _with_lead_ins([leaf for leaf in leaves if leaf.spans], text):
        content = (" " if leaf.kind == "code" else "\n").join(text[a:b] for a, b in leaf.spans)
        hidden, bound = _markup(reader, content, leaf.kind, found.get("references", {}))
        words = normalise_spacing("".join(np.array([*content])[~hidden]))[0]
        if not words.strip(_MARKS):
            continue
        kind = "link" if leaf.kind == "text" and URL.fullmatch(words) else leaf.kind
        blocks.append(Block(size, kind, *_junction(before, leaf)))
        contents.append(f"{content}\n\n")
        offsets = np.concatenate(
            [*(np.arange(a, b + 1) for a, b in leaf.spans), [leaf.spans[-1][1]]]
        )
        arrays.append((offsets, np.pad(hidden, (0, 2)), np.pad(bound, (0, 2))))
        size, before = size + len(offsets), leaf
    if not blocks:
        return Outline.plain("")
    offsets, hidden, bound = map(np.concatenate, zip(*arrays, strict=True))
    return Outline(text, "".join(contents), offsets, hidden, bound, blocks)
