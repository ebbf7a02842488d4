"""`hexad references`."""

from argparse import Namespace

from hexad import files, references
from hexad.cli.reports import show
from hexad.io.writers import aligned
from hexad.progress import say


def show_all(_: Namespace) -> int:
    return _show(references.names())


def add(arguments: Namespace) -> int:
    with files.sources([x for x in (arguments.fasta, arguments.gtf) if x]) as sources:
        references.add(arguments.name, sources)
    return _show([arguments.name])


def remove(arguments: Namespace) -> int:
    if kept := references.remove(arguments.name):
        say(f"hexad: recent jobs used it, so its files stay in {kept} until those expire")
    references.sweep()
    return 0


def _show(names: list[str]) -> int:
    found = [references.about(name) for name in names]
    counts = ("contigs", "bases", "genes")
    rows = [(x["name"], *(f"{x[key]:,}" for key in counts), ", ".join(x["files"])) for x in found]
    show(found, aligned([("reference", *counts, "from"), *rows]))
    return 0
