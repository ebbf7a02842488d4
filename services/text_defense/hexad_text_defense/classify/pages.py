"""Classified texts as a page, with the words that the purified copies changed."""

from collections import Counter
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from typing import IO

from hexad.pages import tag, top
from hexad.task import Result
from hexad_text_defense.classify.schemas import Classified
from hexad_text_defense.rows import Passage
from hexad_text_defense.words import cleaned

STYLE = """h2{font-size:1em;margin:1.4rem 0 0}p{margin:.2rem 0;overflow-wrap:anywhere}
del{background:#d55e0033}ins{background:#0072b233;text-decoration:none}small{opacity:.75}"""
KEY = "With the option show, a word that most purified copies replaced is struck out."


def _marked(text: str, copies: list[str]) -> Iterator[str]:
    words = cleaned(text).split()
    changes = Counter[tuple[int, int, str]]()
    for copy in map(str.split, copies):
        matcher = SequenceMatcher(None, [x.lower() for x in words], [x.lower() for x in copy])
        for kind, start, end, first, last in matcher.get_opcodes():
            if kind == "replace" and end - start == last - first:
                changes.update((n, n + 1, copy[first + n - start]) for n in range(start, end))
            elif kind == "replace":
                changes[start, end, " ".join(copy[first:last])] += 1
    at = 0
    for start, end, new in sorted(x for x, count in changes.items() if count > len(copies) / 2):
        yield tag("span", " ".join(words[at:start]))
        yield tag("del", " ".join(words[start:end])) + " " + tag("ins", new)
        at = end
    yield tag("span", " ".join(words[at:]))


def write_html(results: Iterable[Result[Passage, Classified]], out: IO[bytes]) -> None:
    """A section for each text: its label, its words with their replacements, and the votes."""
    out.write((top("Classified texts", STYLE) + tag("small", KEY)).encode())
    for result in results:
        if not (result.input and (found := result.output)):
            out.write((tag("h2", f"{result.id}: failed") + tag("p", str(result.error))).encode())
            continue
        notes = [", ".join(f"{label} {count}" for label, count in found.votes.items())]
        if found.certified_radius is not None:
            notes.append(f"certified radius, in words: {found.certified_radius}")
        elif found.reason:
            notes.append(f"not certified: {found.reason}")
        lines = [
            tag("h2", f"{result.id}: {found.label} ({found.scores[found.label]:.2f})"),
            f"<p>{' '.join(_marked(result.input.text, found.purified or []))}</p>",
            tag("small", f"Votes: {'; '.join(notes)}"),
        ]
        out.write("\n".join([*lines, ""]).encode())
