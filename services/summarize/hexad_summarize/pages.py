"""Minutes for people to read: one outline, as Markdown, HTML or plain text."""

import html
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any

from hexad.progress import printable
from hexad.task import Result, Writer
from hexad_summarize.minutes import ActionItem, Decision, Line, Minutes, Topic
from hexad_summarize.transcript import clock

QUOTE_CHARACTERS = 400
STYLE = """body{font:16px/1.5 system-ui,sans-serif;max-width:46rem;margin:2rem auto;padding:0 1rem}
:root{color-scheme:light dark}li{margin:.6rem 0}
blockquote{margin:.2rem 0;padding-left:.8rem;border-left:3px solid #8886;
font-size:.9em;opacity:.8}"""


@dataclass
class Entry:
    lead: str
    text: str
    quotes: list[str] = field(default_factory=list)


@dataclass
class Part:
    heading: str
    paragraphs: list[str] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    level: int = 2
    to_do: bool = False


def _outline(result: Result[Any, Minutes]) -> Iterator[Part]:
    title = f"Minutes: {result.id}"
    if not (minutes := result.output):
        yield Part(title, [f"Failed: {result.error}"], level=1)
        return
    speakers = [f"Speakers: {', '.join(minutes.speakers)}"] if minutes.speakers else []
    yield Part(title, [*(result.input.heading if result.input else []), *speakers], level=1)
    yield Part("Summary", [minutes.summary])
    lines = {line.index: line for line in minutes.lines}
    for heading, found in (
        ("Action items", minutes.action_items),
        ("Decisions", minutes.decisions),
    ):
        entries = [_item(item, lines) for item in found]
        yield Part(heading, [] if found else ["None found."], entries, to_do=heading[0] == "A")
    yield Part("Topics", entries=[_topic(topic) for topic in minutes.topics])


def _item(item: ActionItem | Decision, lines: dict[int, Line]) -> Entry:
    quotes = [_quote(lines[index], item.text) for index in sorted(item.evidence)]
    if isinstance(item, Decision):
        return Entry("", item.text, quotes)
    due = f" (due: {item.due})" if item.due else ""
    return Entry(f"{item.owner or 'No owner'}:", item.text + due, quotes)


def _quote(line: Line, about: str) -> str:
    """Of a long turn, the part that shares most words with the item."""
    pieces = textwrap.wrap(line.text, QUOTE_CHARACTERS // 2) or [""]
    wanted = set(about.lower().split())
    pairs = [" ".join(pieces[n : n + 2]) for n in range(max(len(pieces) - 1, 1))]
    at = max(range(len(pairs)), key=lambda n: len(wanted & set(pairs[n].lower().split())))
    text = "\u2026" * (at > 0) + pairs[at] + "\u2026" * (at < len(pairs) - 1)
    place = f"#{line.index}" if line.start is None else clock(line.start)
    return f"{place} {line.speaker}: {text}" if line.speaker else f"{place} {text}"


def _topic(topic: Topic) -> Entry:
    place = f"#{topic.first} to #{topic.last}"
    if topic.start is not None and topic.end is not None:
        place = f"{clock(topic.start)} to {clock(topic.end)}"
    return Entry(topic.title, f"({place}). {topic.summary}")


def _inert(text: str) -> str:
    """Markdown that shows the text as it is: no link, image, tag or list comes of it."""
    text = re.sub(r"([\\`*_\[\]<>&|~$])", r"\\\1", printable(" ".join(text.split())))
    return re.sub(r"^(\d*)([#+=-]|[.)](?= ))", r"\1\\\2", text)


def _markdown(part: Part) -> Iterator[str]:
    yield f"{'#' * part.level} {_inert(part.heading)}\n"
    yield from (f"{_inert(paragraph)}\n" for paragraph in part.paragraphs)
    for entry in part.entries:
        lead = f"**{_inert(entry.lead)}** " if entry.lead else ""
        yield f"- {'[ ] ' * part.to_do}{lead}{_inert(entry.text)}"
        yield from (f"  - {_inert(quote)}" for quote in entry.quotes)
    yield from [""] * bool(part.entries)


def _html(part: Part) -> Iterator[str]:
    def tag(name: str, text: str) -> str:
        return f"<{name}>{html.escape(text)}</{name}>" if text else ""

    yield tag(f"h{part.level}", part.heading)
    yield from (tag("p", paragraph) for paragraph in part.paragraphs)
    yield from ["<ul>"] * bool(part.entries)
    for entry in part.entries:
        quotes = "".join(tag("blockquote", quote) for quote in entry.quotes)
        yield f"<li>{tag('strong', entry.lead)} {html.escape(entry.text)}{quotes}</li>"
    yield from ["</ul>"] * bool(part.entries)


def _plain(part: Part) -> Iterator[str]:
    def wrapped(text: str, first: str, rest: str) -> str:
        text = printable(" ".join(text.split()))
        return textwrap.fill(text, 96, initial_indent=first, subsequent_indent=rest)

    yield printable(part.heading)
    yield from (wrapped(paragraph, "  ", "  ") for paragraph in part.paragraphs)
    for entry in part.entries:
        yield wrapped(f"{entry.lead} {entry.text}", "  - ", "    ")
        yield from (wrapped(quote, "      > ", "        ") for quote in entry.quotes)
    yield ""


def _write(
    lay_out: Callable[[Part], Iterable[str]],
    top: str,
    results: Iterable[Result[Any, Minutes]],
    out: IO[bytes],
) -> None:
    out.write(top.encode())
    for result in results:
        out.writelines(f"{line}\n".encode() for part in _outline(result) for line in lay_out(part))


_HTML_TOP = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>Minutes</title>
<style>{STYLE}</style>
"""
WRITERS = {
    "md": Writer("text/markdown; charset=utf-8", partial(_write, _markdown, "")),
    "html": Writer("text/html; charset=utf-8", partial(_write, _html, _HTML_TOP)),
    "txt": Writer("text/plain; charset=utf-8", partial(_write, _plain, "")),
}
