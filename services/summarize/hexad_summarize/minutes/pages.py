"""Minutes for people to read: one outline, as Markdown, HTML, Word or plain text."""

import io
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any

from hexad.io import media_types
from hexad.pages import tag, top, wrapped
from hexad.progress import printable
from hexad.task import Result, Writer
from hexad_summarize.minutes.schemas import ActionItem, Decision, Line, Minutes, Topic
from hexad_summarize.text.speaker_names import renamed
from hexad_summarize.text.transcript import clock

QUOTE_CHARACTERS, AROUND = 400, 2
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
STYLE = """li{margin:.6rem 0}:target{background:#e69f0044}p[id]{margin:.2rem 0;scroll-margin:30vh}
blockquote{margin:.2rem 0;padding-left:.8rem;border-left:3px solid #8886;font-size:.9em;opacity:.8}
blockquote a{color:inherit;text-decoration-color:#8888}"""


@dataclass
class Entry:
    """One item of a list in the minutes, with the utterances that it quotes."""

    lead: str
    text: str
    quotes: dict[int, str] = field(default_factory=dict)  # by utterance


@dataclass
class Part:
    """A heading, with its paragraphs and its list."""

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
    dated = [f"Date: {result.options.date}"] if result.options and result.options.date else []
    yield Part(title, [*(result.input.heading if result.input else []), *dated, *speakers], level=1)
    yield Part("Summary", [minutes.summary])
    lines = {line.index: line for line in minutes.lines}
    for heading, found, to_do in (
        ("Action items", minutes.action_items, True),
        ("Possible action items", minutes.possible_items, True),
        ("Decisions", minutes.decisions, False),
    ):
        if found or found is not minutes.possible_items:
            entries = [_item(item, lines) for item in found]
            yield Part(heading, [] if found else ["None found."], entries, to_do=to_do)
    yield Part("Topics", entries=[_topic(topic) for topic in minutes.topics])
    if minutes.notes:
        yield Part("Notes from the checks", entries=[Entry("", note) for note in minutes.notes])


def _item(item: ActionItem | Decision, lines: dict[int, Line]) -> Entry:
    quotes = {index: _quote(lines[index], item.text) for index in sorted(item.evidence)}
    if isinstance(item, Decision):
        result = " ".join(filter(None, [item.outcome, item.vote])).capitalize()
        return Entry(result and f"{result}:", item.text, quotes)
    due = f" (due: {', '.join(filter(None, [item.due, item.due_date]))})" if item.due else ""
    return Entry(f"{item.owner or 'No owner'}:", item.text + due, quotes)


def _quote(line: Line, about: str) -> str:
    """Of a long turn, the part that shares most words with the item."""
    pieces = textwrap.wrap(line.text, QUOTE_CHARACTERS // 2) or [""]
    wanted = set(about.lower().split())
    pairs = [" ".join(pieces[n : n + 2]) for n in range(max(len(pieces) - 1, 1))]
    at = max(range(len(pairs)), key=lambda n: len(wanted & set(pairs[n].lower().split())))
    return _said(line, "\u2026" * (at > 0) + pairs[at] + "\u2026" * (at < len(pairs) - 1))


def _said(line: Line, text: str) -> str:
    place = f"#{line.index}" if line.start is None else clock(line.start)
    return f"{place} {line.speaker}: {text}" if line.speaker else f"{place} {text}"


def _topic(topic: Topic) -> Entry:
    place = f"#{topic.first} to #{topic.last}"
    if topic.start is not None and topic.end is not None:
        start, end = clock(topic.start), clock(topic.end)
        place = f"from {start}" if start == end else f"{start} to {end}"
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
        yield from (f"  - {_inert(quote)}" for quote in entry.quotes.values())
    yield from [""] * bool(part.entries)


def _html(part: Part, meeting: int) -> Iterator[str]:
    yield tag(f"h{part.level}", part.heading) + tag("p", *part.paragraphs)
    yield from ["<ul>"] * bool(part.entries)
    for entry in part.entries:
        links = (
            f'<a href="#said-{meeting}-{n}">{tag("span", x)}</a>' for n, x in entry.quotes.items()
        )
        quotes = "".join(f"<blockquote>{link}</blockquote>" for link in links)
        yield f"<li>{tag('strong', entry.lead)} {tag('span', entry.text)}{quotes}</li>"
    yield from ["</ul>"] * bool(part.entries)


def _context(result: Result[Any, Minutes], meeting: int) -> Iterator[str]:
    """Where each quote leads. Only the lines around it, as minutes are passed on."""
    if not (result.input and result.output and result.output.lines):
        return
    said, lines = result.input.utterances, {line.index: line for line in result.output.lines}
    said = renamed(said, result.options.speakers) if said and result.options else said
    near = {n for at in lines for n in range(max(0, at - AROUND), min(len(said), at + AROUND + 1))}
    lines = {n: Line(index=n, **said[n].model_dump()) for n in near} | lines
    yield tag("h2", "Evidence")
    for n, line in sorted(lines.items()):
        yield from ["<hr>"] * (n - 1 not in lines and n > min(lines))
        yield f'<p id="said-{meeting}-{n}">{tag("span", _said(line, line.text))}</p>'


def _write_html(results: Iterable[Result[Any, Minutes]], out: IO[bytes]) -> None:
    out.write(top("Minutes", STYLE).encode())
    for number, result in enumerate(results, 1):
        lines = [line for part in _outline(result) for line in _html(part, number)]
        out.writelines(f"{line}\n".encode() for line in [*lines, *_context(result, number)])


def _write_docx(results: Iterable[Result[Any, Minutes]], out: IO[bytes]) -> None:
    import docx

    def line(text: str) -> str:
        return printable(" ".join(text.split()))  # XML cannot hold control characters

    document = docx.Document()
    about = document.core_properties
    about.title, about.author, about.comments = "Minutes", "", ""
    for number, part in enumerate(part for result in results for part in _outline(result)):
        heading = document.add_heading(line(part.heading), part.level)
        heading.paragraph_format.page_break_before = part.level == 1 and number > 0
        for text in part.paragraphs:
            document.add_paragraph(line(text))
        for entry in part.entries:
            box, style = ("\u2610 ", "List") if part.to_do else ("", "List Bullet")
            paragraph = document.add_paragraph(box, style)
            paragraph.add_run(entry.lead and f"{line(entry.lead)} ").bold = True
            paragraph.add_run(line(entry.text))
            for quote in entry.quotes.values():
                document.add_paragraph(style="List Continue").add_run(line(quote)).italic = True
    document.save(packed := io.BytesIO())  # a zip file needs to seek, and `out` may be a pipe
    out.write(packed.getvalue())


def _plain(part: Part) -> Iterator[str]:
    def filled(text: str, first: str, rest: str) -> str:
        return "\n".join(wrapped(" ".join(text.split()), first, rest))

    yield printable(part.heading)
    yield from (filled(paragraph, "  ", "  ") for paragraph in part.paragraphs)
    for entry in part.entries:
        yield filled(f"{entry.lead} {entry.text}", "  - ", "    ")
        yield from (filled(quote, "      > ", "        ") for quote in entry.quotes.values())
    yield ""


def _write(
    lay_out: Callable[[Part], Iterable[str]],
    results: Iterable[Result[Any, Minutes]],
    out: IO[bytes],
) -> None:
    for result in results:
        out.writelines(f"{line}\n".encode() for part in _outline(result) for line in lay_out(part))


WRITERS = {
    "md": Writer("text/markdown; charset=utf-8", partial(_write, _markdown)),
    "html": Writer(media_types.HTML, _write_html),
    "docx": Writer(DOCX, _write_docx),
    "txt": Writer(media_types.TEXT, partial(_write, _plain)),
}
