"""Where a run's results go: a file, a folder or an object, whole or not at all."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedWriter
from pathlib import Path
from typing import IO

import orjson

from hexad import files
from hexad.errors import BadInput
from hexad.files import Source, file_digest, staged
from hexad.io import bgzf, inputs
from hexad.progress import say

RESULTS = "results.jsonl"  # which every run in a folder writes
LISTING = ".hexad-files.json"  # its other files, with their checksums


@contextmanager
def opened(
    target: str, form: str | None, sources: Sequence[Source]
) -> Iterator[tuple[str, IO[bytes]]]:
    """The format's name, which is `form` or else the suffix, and where to write it."""
    if inputs.is_url(target):
        from tempfile import TemporaryDirectory

        if not (name := target.partition("?")[0].rpartition("/")[2]):
            raise BadInput(f"{target} must name an object, such as {target}results.zip")
        with TemporaryDirectory(prefix="hexad-") as folder:
            with opened(f"{folder}/{name}", form, sources) as chosen:
                yield chosen
            inputs.deliver(Path(folder, name), target)
        return
    path = Path(target)
    if target.endswith("/") or path.is_dir():
        with _folder(path, sources) as archive:
            yield "zip", archive
        return
    _protect(path, sources)
    plain = files.unzipped(path.name)
    form = form or plain.suffix.removeprefix(".")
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
            digests = {}
            # All are written before any appears, and results.jsonl appears last.
            with ExitStack() as stack:
                for name in reversed(archive.namelist()):
                    stack.enter_context(staged(path / name)).write_bytes(data := archive.read(name))
                    digests[name] = hashlib.sha256(data).hexdigest()
                _replace_listing(path, digests, sources)


def _replace_listing(folder: Path, digests: dict[str, str], sources: Sequence[Source]) -> None:
    """Delete the earlier run's files that this one does not replace, and list this one's.

    A file that was edited since, or that is an input now, has become the user's own.
    """
    listing, inputs_now = folder / LISTING, {source.path.resolve() for source in sources}
    try:
        earlier = dict(orjson.loads(listing.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        earlier = {}
    for name in earlier.keys() - digests.keys():
        path = (folder / name).resolve()
        is_ours = path == folder.resolve() / name and path.is_relative_to(folder.resolve())
        if is_ours and path.is_file() and path not in inputs_now:
            if file_digest(path) == earlier[name]:
                path.unlink()
                with suppress(OSError):  # it holds other files
                    path.parent.rmdir()
            else:
                say(f"hexad: {folder / name} is an earlier run's, but was edited, so it stays")
    if digests.keys() - {RESULTS}:
        with staged(listing) as draft:
            draft.write_bytes(orjson.dumps({x: y for x, y in digests.items() if x != RESULTS}))
    else:
        listing.unlink(missing_ok=True)


def _protect(path: Path, sources: Sequence[Source]) -> None:
    if not path.is_file():
        return
    redirected = os.fstat(0) if any(source.name == files.STDIN for source in sources) else None
    for stat in filter(None, [redirected, *(source.path.stat() for source in sources)]):
        if os.path.samestat(stat, path.stat()):
            raise BadInput(f"{path} is also an input; give the output another name")
