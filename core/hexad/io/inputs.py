"""What a command's INPUT may be beside a file: a folder, a glob or an object store's URL."""

import glob
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from hexad import files
from hexad.errors import BadInput, needs
from hexad.files import Source
from hexad.progress import say

_URL = re.compile(r"(s3|gs|gcs|abfss?|hdfs|file)://", re.I)


def is_url(argument: str) -> bool:
    return bool(_URL.match(argument))


def _in_order(name: object) -> list[Any]:
    """day2 comes before day10."""
    return [int(x) if n % 2 else x for n, x in enumerate(re.split(r"([0-9]+)", str(name)))]


@contextmanager
def found(arguments: Sequence[str]) -> Iterator[list[Source]]:
    with ExitStack() as stack:
        every: list[Source] = []
        for argument in arguments:
            if is_url(argument):
                from tempfile import TemporaryDirectory

                folder = stack.enter_context(TemporaryDirectory(prefix="hexad-"))
                every += _fetch(argument, Path(folder))
            else:
                every += stack.enter_context(files.sources(_matches(argument)))
        yield every


def _matches(argument: str) -> list[str]:
    """A glob that the shell has not expanded, such as one in quotes."""
    if Path(argument).exists() or not glob.has_magic(argument):
        return [argument]
    return sorted(glob.glob(argument, recursive=True), key=_in_order) or [argument]


def in_folders(sources: Sequence[Source], suffixes: Collection[str]) -> list[Source]:
    """A folder stands for the files in and below it that have one of the suffixes."""
    every_file = []
    for source in sources:
        if not source.path.is_dir():
            every_file.append(source)
            continue
        names = glob.glob("**", root_dir=source.path, recursive=True)  # not the hidden ones
        paths = (source.path / name for name in sorted(names, key=_in_order))
        every = [Source(x.name, x, is_copy=source.is_copy) for x in paths if x.is_file()]
        if not (kept := [x for x in every if x.suffix in suffixes]):
            raise BadInput(f"{source.path} holds no file that ends in {', '.join(suffixes)}")
        if others := [x.name for x in every if x.suffix not in suffixes]:
            say(f"hexad: {source.path}: left out {len(others):,} of other kinds, like {others[0]}")
        every_file += kept
    return every_file


@contextmanager
def _store(url: str) -> Iterator[tuple[Any, str]]:
    """Credentials and endpoints come from the store's usual variables, such as AWS_ENDPOINT_URL."""
    with needs("tables"):
        from pyarrow import ArrowException, fs
    try:
        yield fs.FileSystem.from_uri(url)
    except (OSError, ArrowException) as error:
        raise BadInput(f"{url.partition('?')[0]}: {error}") from None


def _fetch(url: str, folder: Path) -> list[Source]:
    """Copy an object, a prefix or a glob's objects into `folder`."""
    with _store(url) as (store, path):
        from pyarrow import fs

        if glob.has_magic(path):
            top = re.split(r"[*?[]", path)[0].rpartition("/")[0]
            listed = store.get_file_info(fs.FileSelector(top, recursive=True))
            paths = [x.path for x in listed if x.is_file and fnmatchcase(x.path, path)]
        else:
            paths = [path] if store.get_file_info(path).type != fs.FileType.NotFound else []
        if not paths:
            raise FileNotFoundError("there is no such object")
        folders = [x.path for x in store.get_file_info(paths) if not x.is_file]
        listings = (store.get_file_info(fs.FileSelector(x, recursive=True)) for x in folders)
        inside = [x.path for listing in listings for x in listing if x.is_file]
        for path in {*paths, *inside} - {*folders}:
            _copy(folder, path).parent.mkdir(parents=True, exist_ok=True)
            fs.copy_files(path, str(_copy(folder, path)), source_filesystem=store)
    copies = [_copy(folder, path) for path in sorted(paths, key=_in_order)]
    return [Source(copy.name, copy, is_copy=True) for copy in copies]


def _copy(folder: Path, path: str) -> Path:
    if ".." in PurePosixPath(path).parts:
        raise OSError(f"the object {path} has .. in its name; rename it")
    return folder / path.strip("/")


def deliver(copy: Path, url: str) -> None:
    with _store(url) as (store, path):
        from pyarrow import fs

        fs.copy_files(str(copy), path, destination_filesystem=store)
