"""Reports: readable on a terminal, JSON on a pipe."""

import json
import sys

from hexad.io.writers import aligned
from hexad.models.store import Report
from hexad.pages import wrapped
from hexad.progress import printable


def show(data: object, lines: list[str]) -> None:
    print("\n".join(map(printable, lines)) if sys.stdout.isatty() else json.dumps(data))


def paragraph(text: str) -> list[str]:
    return wrapped(text, "  ", "    ")


def report_lines(report: Report) -> list[str]:
    rows = [
        (name, f"{value:.4f}", f"{report.baseline[name]:.4f}")
        for name, value in report.metrics.items()
    ]
    return [
        *(line for note in report.notes for line in paragraph(f"Note: {note}.")),
        *paragraph(f"Split: {report.split}."),
        *paragraph(f"Baseline: {report.baseline_method}."),
        "",
        *aligned([("", "model", "baseline"), *rows]),
        *([] if report.beats_baseline else ["", "  This model does not beat its baseline."]),
    ]
