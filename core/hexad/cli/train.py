"""`hexad train` and `hexad evaluate`."""

from argparse import Namespace

from hexad import files
from hexad.cli.reports import report_lines, show
from hexad.models.store import Report
from hexad.scoring import train as training


def train(arguments: Namespace) -> int:
    with files.sources(arguments.data) as data:
        made = training.train(arguments.recipe, data, arguments.name, arguments.options)
    if isinstance(made, Report):
        saved = f"No model was stored. The results are in {arguments.name}/"
        show(made.model_dump(), [made.model, *report_lines(made), "", saved])
        return 0
    manifest = made.manifest
    saved = f"Saved in {made.folder}. Try: hexad score {manifest.name} INPUT"
    report = manifest.report.model_dump() | {"version": manifest.version}
    show(report, [manifest.name, *report_lines(manifest.report), "", saved])
    return 0


def evaluate(arguments: Namespace) -> int:
    with files.sources(arguments.data) as data:
        report = training.evaluate(arguments.model, data, arguments.options)
    show(report.model_dump(), [report.model, *report_lines(report)])
    return 0
