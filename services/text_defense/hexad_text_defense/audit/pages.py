"""An audit for people to read: one outline, as HTML or plain text."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from hexad.pages import tag, top, wrapped
from hexad.task import Result
from hexad_text_defense.audit.schemas import Verdict
from hexad_text_defense.rows import Row

Judged = Result[Row, Verdict]
IN_PAGE, IN_TERMINAL, CHARACTERS = 200, 3, 600  # rows of a section, and of each text
HEADER = ("Row", "Suspicion", "Label", "Text", "Also")
STYLE = """h2{font-size:1.1em;margin-top:2rem}summary{cursor:pointer}
table{border-collapse:collapse;width:100%;font-size:.9em}
td,th{text-align:left;vertical-align:top;padding:.3rem .6rem;border-top:1px solid #8884}
td:nth-child(4){overflow-wrap:anywhere;width:55%}"""


@dataclass
class Section:
    heading: str
    note: str
    rows: Sequence[tuple[str, ...]] = ()


def _sections(given: Iterable[Judged]) -> Iterator[Section]:
    results = list(given)
    judged = [(x, x.output) for x in results if x.output]
    judged.sort(key=lambda pair: -pair[1].suspicion)
    flagged = sum(verdict.flagged for _, verdict in judged)
    notes = ["Flagged rows are worth removing: -o FOLDER/ writes a copy without them."] * bool(
        flagged
    )
    if unsure := sum(bool(verdict.group) and not verdict.flagged for _, verdict in judged):
        notes.append(f"{unsure:,} rows that are not flagged may hold a backdoor: read them below.")
    yield Section(
        f"{flagged:,} of {len(judged):,} rows flagged ({flagged / max(len(judged), 1):.1%})",
        " ".join(notes) or "No backdoor stood out. One planted in a handful of rows can go unseen.",
    )
    kinds: dict[tuple[bool, str | None], list[tuple[str, ...]]] = {}
    for result, verdict in judged:
        if verdict.reason:
            kinds.setdefault((verdict.flagged, verdict.group), []).append(_cells(result, verdict))
    for (is_flagged, group), rows in sorted(
        kinds.items(), key=lambda x: (not x[0][0], not x[0][1])
    ):
        if is_flagged:
            yield Section(f"Flagged: {group or 'rows in no group'}", "", rows)
        elif group:
            note = "Clean data has such quirks too. Read these; --set strict=true flags them."
            yield Section(f"Not flagged: {group}", note, rows)
        else:
            note = "They share nothing, so they are likely to be slips or hard cases."
            yield Section("Not flagged: labels that seem wrong", note, rows)
    if failed := [(str(x.id), "", "", str(x.error), "") for x in results if x.error]:
        note = "The cleaned copy keeps them, except for lines that are not JSON objects."
        yield Section(f"{len(failed):,} rows could not be judged", note, failed)


def _cells(result: Judged, verdict: Verdict) -> tuple[str, ...]:
    assert result.input
    text = " ".join(result.input.text.split())
    shown = text[:CHARACTERS] + "\u2026" * (len(text) > CHARACTERS)
    also = verdict.reason.removeprefix(verdict.group or "").removeprefix("; ")
    return result.place, f"{verdict.suspicion:.2f}", result.input.label, shown, also


def _counted(rows: Sequence[object], most: int) -> str:
    more = f", of which the first {most} are shown; the jsonl and csv formats list all"
    return f"{len(rows):,} rows{more * (len(rows) > most)}"


def write_html(results: Iterable[Judged], out: IO[bytes]) -> None:
    lines = [top("Audit", STYLE)]
    for number, section in enumerate(_sections(results)):
        lines += [tag("h2" if number else "h1", section.heading), tag("p", section.note)]
        if section.rows:
            lines += [
                "<details open>" if number == 1 else "<details>",
                tag("summary", _counted(section.rows, IN_PAGE)),
                f"<table><tr>{tag('th', *HEADER)}</tr>",
                *(f"<tr>{tag('td', *row)}</tr>" for row in section.rows[:IN_PAGE]),
                "</table></details>",
            ]
    out.write("\n".join([*lines, ""]).encode())


def write_plain(results: Iterable[Judged], out: IO[bytes]) -> None:
    for section in _sections(results):
        lines = wrapped(section.heading) + wrapped(section.note, "  ")
        if section.rows:
            lines += wrapped(f"{_counted(section.rows, IN_TERMINAL)}:", "  ")
        for place, _, label, text, _ in section.rows[:IN_TERMINAL]:
            lines += wrapped(f"{place} ({label}): {text}" if label else text, "    ")
        out.write("\n".join([*lines, "", ""]).encode())
