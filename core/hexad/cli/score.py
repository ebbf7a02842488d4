"""`hexad score`."""

import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import IO

from hexad.files import Source
from hexad.io import inputs, outputs
from hexad.io.writers import Failures
from hexad.progress import say
from hexad.settings import settings


def score(arguments: Namespace) -> int:
    url = None if arguments.ray else settings().url
    with inputs.found(arguments.inputs) as sources:
        failures = _there(arguments, sources, url) if url else _here(arguments, sources)
    for message in failures.messages:
        say(f"hexad: {message}")
    if failures.count > len(failures.messages):
        say(f"hexad: {failures.count:,} records failed in all; the jsonl and csv formats list each")
    return 1 if failures.count else 0


def _to_stdout(arguments: Namespace) -> bool:
    return arguments.output in (None, "-", "/dev/stdout")


def _output(
    arguments: Namespace, sources: Sequence[Source]
) -> AbstractContextManager[tuple[str, IO[bytes]]]:
    if not _to_stdout(arguments):
        return outputs.opened(arguments.output, arguments.format, sources)
    form = arguments.format or ("txt" if sys.stdout.isatty() else "jsonl")
    return nullcontext((form, sys.stdout.buffer))


def _here(arguments: Namespace, sources: Sequence[Source]) -> Failures:
    from hexad.models.loaded import Model
    from hexad.models.store import Store
    from hexad.scoring import local

    model = Model(Store().open(arguments.model), loaded=not arguments.ray)
    sources = local.files_for(model, sources)
    on_terminal = _to_stdout(arguments) and sys.stdout.isatty()
    with (
        local.scored(model, sources, arguments.options, arguments.ray, on_terminal) as results,
        _output(arguments, sources) as (form, out),
    ):
        return local.write(model, results, form, out)


def _there(arguments: Namespace, sources: Sequence[Source], url: str) -> Failures:
    from hexad.client import requests
    from hexad.client.blocking import Client

    with Client(url) as client:
        sources = client.run(requests.files_for(arguments.model, sources))
        with _output(arguments, sources) as (form, out):
            request = requests.Request(arguments.model, arguments.options, sources)
            return client.run(requests.write(request, form, out))
