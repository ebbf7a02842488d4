"""An audit for people to read: one outline, as HTML or plain text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from hexad.pages import tag, top, wrapped
from hexad.task import Result
from hexad_text_defense.audit.schemas import Finding
from hexad_text_defense.rows import Row

Judged = Result[Row, Finding]
IN_PAGE, IN_TERMINAL, CHARACTERS = 200, 3, 600  # rows of a section, and of each text
STYLE = """h2{font-size:1.1em;margin-top:2rem}summary{cursor:pointer}
table{border-collapse:collapse;width:100%;font-size:.9em}
td,th{text-align:left;vertical-align:top;padding:.3rem .6rem;border-top:1px solid #8884}
td:nth-child(5){overflow-wrap:anywhere;width:45%}"""


@dataclass
class Section:
    """A heading, a note and a table, whose third column is named by `score`."""

    heading: str
    note: str
    rows: Sequence[tuple[str, ...]] = ()
    score: str = "Suspicion"


VERDICTS = {
    "poisoned": "Flagged rows are worth removing: -o FOLDER/ writes a copy without them.",
    "review": "Some rows share something that may be a backdoor: read them below.",
    "clean": "No backdoor stood out, though one planted in a handful of rows can go unseen.",
}
Pairs = Sequence[tuple[Judged, Finding]]


def _sections(given: Iterable[Judged]) -> Iterator[Section]:
    results = list(given)
    judged = [(x, x.output) for x in results if x.output]
    flagged = sum(finding.flagged for _, finding in judged)
    verdict = judged[0][1].verdict if judged else None
    heading = f"{flagged:,} of {len(judged):,} rows flagged ({flagged / max(len(judged), 1):.1%})"
    if verdict:
        yield Section(f"Verdict: {verdict}. {heading}", VERDICTS[verdict])
    else:
        yield Section(heading, "")
    yield from _suspects(judged)
    yield from _label_errors(judged)
    if failed := [(str(x.id), x.place, "", "", str(x.error), "") for x in results if x.error]:
        note = "The cleaned copy keeps them, except for lines that are not JSON objects."
        yield Section(f"{len(failed):,} rows could not be judged", note, failed)


def _suspects(judged: Pairs) -> Iterator[Section]:
    groups: dict[tuple[bool, str | None], list[tuple[str, ...]]] = {}
    for result, finding in sorted(judged, key=lambda pair: -pair[1].suspicion):
        if finding.flagged or finding.group:
            also = finding.reason.removeprefix(finding.group or "").removeprefix("; ")
            cells = _cells(result, finding.suspicion, also)
            groups.setdefault((finding.flagged, finding.group), []).append(cells)
    for (flagged, group), rows in groups.items():
        if flagged:
            yield Section(f"Flagged: {group or 'rows in no group'}", "", rows)
        else:
            note = "Clean data has such quirks too. Read these; --set strict=true flags them."
            yield Section(f"Not flagged: {group}", note, rows)


def _label_errors(judged: Pairs) -> Iterator[Section]:
    doubted = [(x, y) for x, y in judged if y.reason and not (y.flagged or y.group)]
    doubted.sort(key=lambda pair: -(pair[1].label_doubt or pair[1].suspicion))
    if rows := [_cells(x, y.label_doubt or y.suspicion, y.reason) for x, y in doubted]:
        note = (
            "They share nothing, so they are mistakes or hard cases. The cleaned copy keeps them."
        )
        yield Section("Not flagged: labels that seem wrong", note, rows, "Label doubt")
    twins = sorted(
        (x for x in judged if x[1].near_duplicates), key=lambda x: x[1].near_duplicates or 0
    )
    if rows := [
        _cells(x, y.label_doubt or 0, f"set {y.near_duplicates}; suggested: {y.suggested_label}")
        for x, y in twins
    ]:
        note = "Either a label is wrong, or the little that differs decides it."
        yield Section("Near-duplicates with different labels", note, rows, "Label doubt")


def _cells(result: Judged, score: float, also: str) -> tuple[str, ...]:
    """A row goes by its id, as in the results, and by its place in the file that came in."""
    assert result.input
    text = " ".join(result.input.text.split())
    shown = text[:CHARACTERS] + "\u2026" * (len(text) > CHARACTERS)
    return str(result.id), result.place, f"{score:.2f}", result.input.label, shown, also


def _counted(rows: Sequence[object], most: int) -> str:
    more = f", of which the first {most} are shown; the jsonl and csv formats list all"
    return f"{len(rows):,} rows{more * (len(rows) > most)}"


def write_html(results: Iterable[Judged], out: IO[bytes]) -> None:
    """The verdict, then each group of suspects, the doubtful labels and the near-duplicates."""
    lines = [top("Audit", STYLE)]
    for number, section in enumerate(_sections(results)):
        lines += [tag("h2" if number else "h1", section.heading), tag("p", section.note)]
        if section.rows:
            header = "Id", "In the input", section.score, "Label", "Text", "Also"
            lines += [
                "<details open>" if number == 1 else "<details>",
                tag("summary", _counted(section.rows, IN_PAGE)),
                f"<table><tr>{tag('th', *header)}</tr>",
                *(f"<tr>{tag('td', *row)}</tr>" for row in section.rows[:IN_PAGE]),
                "</table></details>",
            ]
    out.write("\n".join([*lines, ""]).encode())


def write_plain(results: Iterable[Judged], out: IO[bytes]) -> None:
    """The same outline for a terminal, with a few rows of each section."""
    for section in _sections(results):
        lines = wrapped(section.heading) + wrapped(section.note, "  ")
        if section.rows:
            lines += wrapped(f"{_counted(section.rows, IN_TERMINAL)}:", "  ")
        for name, place, _, label, text, _ in section.rows[:IN_TERMINAL]:
            lines += wrapped(f"{name}, {place} ({label}): {text}" if label else text, "    ")
        out.write("\n".join([*lines, "", ""]).encode())
