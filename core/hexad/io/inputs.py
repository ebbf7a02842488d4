"""What a command's INPUT may be beside a file: a folder, a glob or an object store's URL."""

import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any

from hexad import files
from hexad.errors import BadInput, needs
from hexad.files import Source
from hexad.io.folders import contents, natural_order
from hexad.progress import say

_URL = re.compile(r"(s3|gs|gcs|abfss?|hdfs|file)://", re.I)


def is_url(argument: str) -> bool:
    """Whether an argument names an object store."""
    return bool(_URL.match(argument))


@contextmanager
def found(arguments: Sequence[str]) -> Iterator[list[Source]]:
    """The files and folders that the arguments name. Pipes and objects are copied for the block."""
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
    """A glob that the shell has not expanded, such as one in quotes. Each file counts once."""
    if Path(argument).exists() or not glob.has_magic(argument):
        return [argument]
    paths = sorted(_expanded(argument), key=lambda x: (not os.path.islink(x), x))
    once = {os.path.realpath(path): path for path in paths}
    return sorted(once.values(), key=natural_order) or [argument]


def _expanded(pattern: str) -> list[str]:
    """Python's own ** would pass over closed folders, and go round in links."""
    if "**" not in (parts := Path(pattern).parts):
        return glob.glob(pattern)
    tops, rest = Path(*parts[: (at := parts.index("**"))]), parts[at + 1 :]
    found = [contents(Path(top)) for top in glob.glob(f"{tops}/")]
    if not rest:
        return [str(path) for _, paths in found for path in paths]
    below = (Path(glob.escape(str(folder)), *rest) for folders, _ in found for folder in folders)
    return [path for each in below for path in _expanded(str(each))]


def in_folders(sources: Sequence[Source], suffixes: Collection[str]) -> list[Source]:
    """A folder stands for the files in and below it that have one of the suffixes."""
    every_file = []
    for source in sources:
        if not source.path.is_dir():
            every_file.append(source)
            continue
        kept, others = list[Source](), list[Source]()
        for path in contents(source.path)[1]:
            file = Source(path.name, path, is_copy=source.is_copy)
            (kept if file.suffix in suffixes and path.is_file() else others).append(file)
        if not kept:
            raise BadInput(f"{source.path} holds no file that ends in {', '.join(suffixes)}")
        if others:
            count, name = len(others), others[0].name
            say(f"hexad: {source.path}: left out {count:,} of other kinds, like {name}")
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
    copies = [_copy(folder, path) for path in sorted(paths, key=natural_order)]
    return [Source(copy.name, copy, is_copy=True) for copy in copies]


def _copy(folder: Path, path: str) -> Path:
    if ".." in PurePosixPath(path).parts:
        raise OSError(f"the object {path} has .. in its name; rename it")
    return folder / path.strip("/")


def deliver(copy: Path, url: str) -> None:
    """Upload a local file to an object store."""
    with _store(url) as (store, path):
        from pyarrow import fs

        fs.copy_files(str(copy), path, destination_filesystem=store)
