"""Input files, plain or gzipped, and output files that appear whole or not at all."""

import codecs
import gzip
import io
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import IO

from hexad.errors import BadInput, HexadError

GZIP_SUFFIXES = (".gz", ".bgz", ".gzip")
STDIN = "stdin"
PART = "::"


@dataclass(frozen=True)
class Source:
    """A file to read. Messages and the choice of reader go by `name`."""

    name: str
    path: Path
    part: str = ""  # a group in an HDF5 file, as in maps.mcool::/resolutions/10000

    @classmethod
    def of(cls, argument: str | Path) -> "Source":
        path, part = Path(argument), ""
        if not path.exists():
            file, _, part = str(argument).partition(PART)
            if not file or not (path := Path(file)).exists():
                raise BadInput(f"{file or argument}: there is no such file")
        # Without the folder, a message is the same whether the file was read here or uploaded.
        return cls(path.name, path, part)

    @classmethod
    def uploaded(cls, label: str, path: Path) -> "Source":
        """The client's `label` only names the file: it never becomes a path here."""
        name, _, part = label.partition(f"{PART}/")
        return cls(PureWindowsPath(name).name or "upload", path, part)

    @property
    def label(self) -> str:
        return f"{self.name}{PART}/{self.part.lstrip('/')}" if self.part else self.name

    @property
    def suffix(self) -> str:
        return unzipped(self.name).suffix.lower().removeprefix(".")

    @property
    def stem(self) -> str:
        return unzipped(self.name).stem

    def starts_with(self, mark: bytes) -> bool:
        with self.binary() as raw:
            return raw.read(256).removeprefix(codecs.BOM_UTF8).lstrip().startswith(mark)

    @contextmanager
    def binary(self) -> Iterator[IO[bytes]]:
        """The unzipped bytes. Any fault met while reading them is raised with the file's name."""
        if self.part:
            raise BadInput(f"{self.label}: this file has no parts; leave out {PART} and the rest")
        try:
            with self.path.open("rb") as raw:
                zipped = raw.peek(2).startswith(b"\x1f\x8b")
                yield io.BufferedReader(gzip.GzipFile(fileobj=raw)) if zipped else raw
        except (EOFError, zlib.error, gzip.BadGzipFile):
            message = "the gzip data is cut off or damaged; copy or download the file again"
            raise BadInput(f"{self.name}: {message}") from None
        except UnicodeDecodeError:
            raise BadInput(f"{self.name}: this is not UTF-8 text; save it as UTF-8") from None
        except OSError as error:
            raise BadInput(f"{self.name}: {error.strerror or error}") from None
        except HexadError as error:
            raise type(error)(f"{self.name}: {error}") from None

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[IO[str]]:
        with self.binary() as raw:
            yield io.TextIOWrapper(raw, encoding="utf-8-sig", newline=newline)


def unzipped(name: str) -> Path:
    path = Path(name)
    return path.with_suffix("") if path.suffix.lower() in GZIP_SUFFIXES else path


@contextmanager
def sources(arguments: list[str]) -> Iterator[list[Source]]:
    """`-` is standard input. A pipe is copied to a temporary file, since readers look ahead."""
    with ExitStack() as stack:
        found = []
        for argument in arguments:
            source = Source(STDIN, Path(argument)) if argument == "-" else Source.of(argument)
            if argument == "-" or not (source.path.is_file() or source.path.is_dir()):
                from tempfile import NamedTemporaryFile

                copy = stack.enter_context(NamedTemporaryFile(prefix="hexad-"))
                pipe = (
                    sys.stdin.buffer
                    if argument == "-"
                    else stack.enter_context(source.path.open("rb"))
                )
                shutil.copyfileobj(pipe, copy)
                copy.flush()
                source = Source(source.name, Path(copy.name))
            found.append(source)
        yield found


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path at which to make a file or a folder; it becomes `target` if the block succeeds."""
    target = target.resolve()  # write through a link, not over it
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        yield draft
        for path in [*draft.rglob("*"), draft]:
            if path.is_file():
                with path.open("rb+") as written:
                    os.fsync(written.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)
