"""An audit for people to read: one outline, for the terminal and for the console."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from hexad.pages import wrapped
from hexad.task import Result
from hexad_text_defense.audit.schemas import Finding
from hexad_text_defense.rows import Row

Judged = Result[Row, Finding]
IN_TERMINAL, CHARACTERS = 3, 600  # rows of a section, and of each text


@dataclass
class Section:
    """A heading, a note and a table, whose third column is named by `score`."""

    heading: str
    note: str
    rows: Sequence[tuple[str, ...]] = ()
    score: str = "Suspicion"


VERDICTS = {
    "poisoned": "Flagged rows are worth removing: {copy}.",
    "review": "Some rows share something that may be a backdoor: read them below.",
    "clean": "No backdoor stood out, though one planted in a handful of rows can go unseen.",
}
# The words for what the reader can do next.
IN_TERMINALS = {"copy": "-o FOLDER/ writes a copy without them", "strict": "--set strict=true"}
IN_PAGES = {"copy": "the cleaned data is a copy without them", "strict": "a strict audit"}
Pairs = Sequence[tuple[Judged, Finding]]


def sections(given: Iterable[Judged], words: dict[str, str]) -> Iterator[Section]:
    """The verdict, then each group of suspects, the doubtful labels and the near-duplicates."""
    results = list(given)
    judged = [(x, x.output) for x in results if x.output]
    flagged = sum(finding.flagged for _, finding in judged)
    verdict = judged[0][1].verdict if judged else None
    heading = f"{flagged:,} of {len(judged):,} rows flagged ({flagged / max(len(judged), 1):.1%})"
    if verdict:
        yield Section(f"Verdict: {verdict}. {heading}", VERDICTS[verdict].format(**words))
    else:
        yield Section(heading, "")
    yield from _suspects(judged, words["strict"])
    yield from _label_errors(judged)
    if failed := [(str(x.id), x.place, "", "", str(x.error), "") for x in results if x.error]:
        note = "The cleaned copy keeps them, except for lines that are not JSON objects."
        yield Section(f"{len(failed):,} rows could not be judged", note, failed)


def _suspects(judged: Pairs, strict: str) -> Iterator[Section]:
    groups: dict[tuple[bool, str | None], list[tuple[str, ...]]] = {}
    for result, finding in sorted(judged, key=lambda pair: -pair[1].suspicion):
        if finding.flagged or finding.group:
            also = finding.reason.removeprefix(finding.group or "").removeprefix("; ")
            row = cells(result, finding.suspicion, also)
            groups.setdefault((finding.flagged, finding.group), []).append(row)
    for (flagged, group), rows in groups.items():
        if flagged:
            yield Section(f"Flagged: {group or 'rows in no group'}", "", rows)
        else:
            note = f"Clean data has such quirks too. Read these; {strict} flags them."
            yield Section(f"Not flagged: {group}", note, rows)


def _label_errors(judged: Pairs) -> Iterator[Section]:
    doubted = [(x, y) for x, y in judged if y.reason and not (y.flagged or y.group)]
    doubted.sort(key=lambda pair: -(pair[1].label_doubt or pair[1].suspicion))
    if rows := [cells(x, y.label_doubt or y.suspicion, y.reason) for x, y in doubted]:
        note = (
            "They share nothing, so they are mistakes or hard cases. The cleaned copy keeps them."
        )
        yield Section("Not flagged: labels that seem wrong", note, rows, "Label doubt")
    twins = sorted(
        (x for x in judged if x[1].near_duplicates), key=lambda x: x[1].near_duplicates or 0
    )
    if rows := [
        cells(x, y.label_doubt or 0, f"set {y.near_duplicates}; suggested: {y.suggested_label}")
        for x, y in twins
    ]:
        note = "Either a label is wrong, or the little that differs decides it."
        yield Section("Near-duplicates with different labels", note, rows, "Label doubt")


def cells(result: Judged, score: float, also: str) -> tuple[str, ...]:
    """A row goes by its id, as in the results, and by its place in the file that came in."""
    assert result.input
    text = " ".join(result.input.text.split())
    shown = text[:CHARACTERS] + "\u2026" * (len(text) > CHARACTERS)
    return str(result.id), result.place, f"{score:.2f}", result.input.label, shown, also


def _counted(rows: Sequence[object], most: int) -> str:
    more = f", of which the first {most} are shown; the jsonl and csv formats list all"
    return f"{len(rows):,} rows{more * (len(rows) > most)}"


def write_plain(results: Iterable[Judged], out: IO[bytes]) -> None:
    """The outline for a terminal, with a few rows of each section."""
    for section in sections(results, IN_TERMINALS):
        lines = wrapped(section.heading) + wrapped(section.note, "  ")
        if section.rows:
            lines += wrapped(f"{_counted(section.rows, IN_TERMINAL)}:", "  ")
        for name, place, _, label, text, _ in section.rows[:IN_TERMINAL]:
            lines += wrapped(f"{name}, {place} ({label}): {text}" if label else text, "    ")
        out.write("\n".join([*lines, "", ""]).encode())
