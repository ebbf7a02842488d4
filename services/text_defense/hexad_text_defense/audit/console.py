"""How `text-audit` appears in the console."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hexad.view import TABLES, Figure, Histogram, Row, Scored, View, control
from hexad_text_defense.audit import pages


class AuditView(View):
    """The verdict, each section of `pages` as a table, and then every row."""

    pastes = TABLES
    form = {
        "text_column": control("Column of texts", common=True),
        "label_column": control("Column of labels", common=True),
        "strict": control("Strict", common=True),
        "share": control("Share to flag"),
    }

    def __init__(self, task: Any) -> None:
        super().__init__(task)
        self._judged: list[pages.Judged] = []  # the data set is in memory as it is

    def facts(self, result: Scored) -> Row:
        return {}

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        self._judged.append(result)
        return {}

    def figures(self, result: Scored) -> Iterable[Figure]:
        return ()

    def finish(self) -> None:
        head, *sections = pages.sections(self._judged, pages.IN_PAGES)
        self.note(f"{head.heading}. {head.note}".strip())
        findings = [(x, x.output) for x in self._judged if x.output]
        flagged = sum(finding.flagged for _, finding in findings)
        self.summary = {
            "Verdict": findings[0][1].verdict,
            "Rows": len(findings),
            "Flagged": flagged,
        }
        for section in sections:
            self.table(section.heading, section.note).add(
                _row(cells, section.score) for cells in section.rows
            )
        (every := self.table("All rows")).by = "Suspicion"
        every.add(_row(pages.cells(x, y.suspicion, y.reason), "Suspicion") for x, y in findings)
        scores = Histogram()
        for _, finding in findings:
            scores.add(finding.suspicion, "flagged" if finding.flagged else "kept")
        self.shown = [scores.figure("Suspicion of a backdoor", "suspicion", "rows")]

    def downloads(self) -> Iterator[dict[str, Any]]:
        """The cleaned copy has the input's form, which is known only when it is written."""
        yield {"label": "Cleaned data", "file": "cleaned.*"}
        yield from super().downloads()


def _row(cells: tuple[str, ...], score: str) -> Row:
    name, place, value, label, text, also = cells
    return {
        "Text": text,
        "Label": label,
        score: float(value),
        "Also": also,
        "Id": name,
        "In the input": place,
    }
