"""`hexad models`."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hexad.cli.reports import paragraph, report_lines, show
from hexad.errors import BadInput, HexadError
from hexad.io.writers import aligned
from hexad.models import archives, cache
from hexad.models.cards import card, summary
from hexad.models.store import Store
from hexad.progress import say
from hexad.settings import settings


def models(arguments: Namespace) -> int:
    action, *words = arguments.words or ["list"]
    if action not in ACTIONS:
        action, words = "show", arguments.words
    run, usage = ACTIONS[action]
    if "..." not in usage and len(words) != len(usage.split()):
        raise BadInput(f"write it as: hexad models {action} {usage}")
    if arguments.name and action != "import":
        raise BadInput("--name goes with import")
    return run(Store(), *words, *filter(None, [arguments.name])) or 0


def _export(store: Store, model: str, path: str) -> None:
    archives.export(bundle := store.open(model), Path(path))
    _done("exported", [f"{bundle.manifest.name}@{bundle.manifest.version}"])


def _import(store: Store, path: str, name: str | None = None) -> None:
    manifest = archives.import_archive(store, Path(path), name).manifest
    _done("imported", [f"{manifest.name}@{manifest.version}"])
    if (in_use := store.locate(manifest.name).name) != manifest.version:
        say(f"hexad: {manifest.name} still means the newer {in_use}; add @{manifest.version}")


def _remove(store: Store, model: str) -> None:
    _done("removed", store.remove(model))


def _pull(store: Store, *named: str) -> int:
    from hexad.models.loaded import Model

    ready = []
    for name in named or store.names():
        try:
            Model(store.open(name)).task.fetch()
            ready.append(name)
        except HexadError as error:
            say(f"hexad: {name}: {error}")
    _done("pulled", ready)
    return int(len(ready) < len(named or store.names()))


def _prune(_: Store) -> None:
    freed = cache.prune()
    size = sum(freed.values())
    show(
        {"pruned": list(freed), "bytes": size},
        [f"freed {size / 1e6:,.0f} MB in {settings().cache}"],
    )


def _done(what: str, names: list[str]) -> None:
    show({what: names}, [f"{what} {name}" for name in names])


def _list(store: Store) -> int:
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


def _show(store: Store, model: str) -> None:
    about = card(bundle := store.open(model))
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


ACTIONS: dict[str, tuple[Callable[..., int | None], str]] = {
    "list": (_list, ""),
    "show": (_show, "MODEL"),
    "export": (_export, "MODEL FILE.zip"),
    "import": (_import, "FILE.zip"),
    "remove": (_remove, "MODEL"),
    "pull": (_pull, "[MODEL...]"),
    "prune": (_prune, ""),
}
