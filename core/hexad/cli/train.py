"""`hexad train` and `hexad evaluate`."""

from argparse import Namespace

from hexad import files, training
from hexad.cli.reports import report_lines, show


def train(arguments: Namespace) -> int:
    with files.sources(arguments.data) as data:
        bundle = training.train(arguments.recipe, data, arguments.name, arguments.options)
    manifest = bundle.manifest
    saved = f"Saved in {bundle.folder}. Try: hexad score {manifest.name} INPUT"
    report = manifest.report.model_dump() | {"version": manifest.version}
    show(report, [manifest.name, *report_lines(manifest.report), "", saved])
    return 0


def evaluate(arguments: Namespace) -> int:
    with files.sources(arguments.data) as data:
        report = training.evaluate(arguments.model, data, arguments.options)
    show(report.model_dump(), [report.model, *report_lines(report)])
    return 0
