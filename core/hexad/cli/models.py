"""`hexad models`."""

from argparse import Namespace
from typing import Any

from hexad.cards import card, summary
from hexad.cli.reports import paragraph, report_lines, show
from hexad.errors import HexadError
from hexad.progress import say
from hexad.store import Bundle, Store
from hexad.writers import aligned


def models(arguments: Namespace) -> int:
    store = Store()
    if arguments.model:
        _show_one(store.open(arguments.model))
        return 0
    found, status = [], 0
    rows = [("model", "version", "task", "held-out score", "baseline")]
    for name in store.names():
        try:
            manifest = store.open(name).manifest
        except HexadError as error:
            say(f"hexad: {error}")
            status = 1
            continue
        found.append(summary(manifest))
        report, key = manifest.report, manifest.report.headline
        scores = f"{key} {report.metrics[key]:.3f}", f"{report.baseline[key]:.3f}"
        rows.append((name, manifest.version, manifest.task, *scores))
    show(found, aligned(rows))
    return status


def _show_one(bundle: Bundle) -> None:
    about = card(bundle)
    lines = [
        f"{about['model']}@{about['version']}: {about['description']}",
        *report_lines(bundle.manifest.report),
        "",
        "Options",
        *aligned(_option(name, field) for name, field in about["options"]["properties"].items()),
        "",
        "Files",
        *paragraph(f"Reads: {', '.join(about['reads'])}"),
        *paragraph(f"Writes: {', '.join(about['writes'])}"),
        "",
        "Trained on",
        *aligned((data.name, f"licence: {data.licence}") for data in bundle.manifest.data),
    ]
    show(about, lines)


def _option(name: str, field: dict[str, Any]) -> tuple[str, str]:
    choices = f" ({', '.join(map(str, field['enum']))})" if "enum" in field else ""
    return f"{name}={field.get('default', '')}", field.get("description", "") + choices
