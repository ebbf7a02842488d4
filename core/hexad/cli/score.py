"""`hexad score`."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BufferedWriter
from pathlib import Path
from typing import IO, Any

from hexad import bgzf, files
from hexad.errors import BadInput
from hexad.files import Source, staged
from hexad.progress import Meter, say
from hexad.settings import settings
from hexad.task import Result
from hexad.writers import Failures, find_writer


def score(arguments: Namespace) -> int:
    with files.sources(arguments.inputs) as sources, _output(arguments, sources) as (form, out):
        if url := settings().url:
            from hexad.client import score_files

            failures = score_files(url, arguments.model, sources, arguments.options, form, out)
        else:
            failures = _score_here(arguments, sources, form, out)
    for message in failures.messages:
        say(f"hexad: {message}")
    if failures.count > len(failures.messages):
        say(f"hexad: {failures.count:,} records failed in all; the jsonl and csv formats list each")
    return 1 if failures.count else 0


def _score_here(
    arguments: Namespace, sources: Sequence[Source], form: str, out: IO[bytes]
) -> Failures:
    from hexad.model import Model
    from hexad.store import Store

    model = Model(Store().open(arguments.model))
    task = type(model.task)
    options = task.options.parse(arguments.options, local=True)
    writer = find_writer(task, model.name, model.version, form)

    def results() -> Iterator[Result[Any, Any]]:
        for batch, cost in model.batches(task.read(sources, options)):
            meter.total += cost  # the input is streamed, so its size is known only so far
            model.predict(batch, options, meter)
            meter(meter.total - meter.done)
            if out.isatty():
                meter.hide()
            yield from batch

    failures = Failures()
    with Meter(model.name, task.unit) as meter:
        writer.write(failures.watch(results()), out)
    return failures


@contextmanager
def _output(arguments: Namespace, sources: Sequence[Source]) -> Iterator[tuple[str, IO[bytes]]]:
    """The format's name, and where to write it."""
    if arguments.output in (None, "-", "/dev/stdout"):
        yield arguments.format or ("txt" if sys.stdout.isatty() else "jsonl"), sys.stdout.buffer
        return
    path = Path(arguments.output)
    if arguments.output.endswith("/") or path.is_dir():
        with _folder(path, sources) as archive:
            yield "zip", archive
        return
    _protect(path, sources)
    plain = files.unzipped(path.name)
    form = arguments.format or plain.suffix.removeprefix(".")
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with path.open("wb") as out:
            yield form or "jsonl", out
        return
    if not form:
        raise BadInput(f"{path} has no suffix to tell its format; add one such as .jsonl")
    with staged(path) as draft, draft.open("wb") as out:
        if plain.name == path.name:
            yield form, out
        else:
            with BufferedWriter(bgzf.Blocks(out), bgzf.BLOCK) as zipped:
                yield form, zipped


@contextmanager
def _folder(path: Path, sources: Sequence[Source]) -> Iterator[IO[bytes]]:
    from tempfile import TemporaryFile
    from zipfile import ZipFile

    with TemporaryFile() as out:
        yield out
        with ZipFile(out) as archive:
            for name in archive.namelist():
                if Path(name).is_absolute() or ".." in Path(name).parts:
                    raise BadInput(f"the result holds a file named {name!r}, outside {path}")
                _protect(path / name, sources)
            for name in archive.namelist():
                with staged(path / name) as draft:
                    draft.write_bytes(archive.read(name))


def _protect(path: Path, sources: Sequence[Source]) -> None:
    if not path.is_file():
        return
    redirected = os.fstat(0) if any(source.name == files.STDIN for source in sources) else None
    for stat in filter(None, [redirected, *(source.path.stat() for source in sources)]):
        if os.path.samestat(stat, path.stat()):
            raise BadInput(f"{path} is also an input; give the output another name")
