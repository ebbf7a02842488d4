"""Input files, plain or gzipped, and output files that appear whole or not at all."""

import codecs
import glob
import gzip
import hashlib
import io
import os
import platform
import shutil
import stat
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import IO, Any

from hexad.errors import BadInput, HexadError, TooLarge

GZIP_SUFFIXES = (".gz", ".bgz", ".gzip")
STDIN = "stdin"
PART = "::"
UNPACKED_BYTES, UNPACKED_TIMES = 64 * 2**20, 100  # a request may unpack to this, and so many sizes


@dataclass
class Upload:
    """The files of one request, which share one limit on what they unpack to."""

    unpacked: dict[Path, int] = field(default_factory=dict)  # the most that each was seen to give
    total: int = 0  # of `unpacked`

    @cached_property
    def allowance(self) -> int:
        """The bytes that they may unpack to. Ask once all have arrived."""
        return UNPACKED_BYTES + UNPACKED_TIMES * sum(path.stat().st_size for path in self.unpacked)

    def count(self, path: Path, size: int) -> None:
        """Note that a file unpacks to at least `size` bytes. Raises `TooLarge` over the limit."""
        if (more := size - self.unpacked.get(path, 0)) > 0:
            self.total, self.unpacked[path] = self.total + more, size
        if self.total > UNPACKED_BYTES and self.total > self.allowance:
            what = "it unpacks" if len(self.unpacked) == 1 else "the request's files unpack"
            raise TooLarge(
                f"{what} to over {self.allowance >> 20:,} MB, too much for an upload of its size; "
                "send it uncompressed, or score it locally"
            )


@dataclass(frozen=True)
class Source:
    """A file to read. Messages and the choice of reader go by `name`."""

    name: str
    path: Path
    part: str = ""  # a group in an HDF5 file, as in maps.mcool::/resolutions/10000
    upload: bool = False
    is_copy: bool = False  # of a pipe or an object, made for this run
    folders: tuple[str, ...] = ()  # above an upload, outermost first, as its client named them
    _request: Upload | None = field(default=None, compare=False, repr=False)
    _open: list[IO[bytes]] = field(default_factory=list, compare=False, repr=False)

    @classmethod
    def of(cls, argument: str | Path) -> "Source":
        """The file or folder at a path, which may end in ::PART. Raises `BadInput` if absent."""
        path, part = Path(argument), ""
        if not path.exists():
            file, _, part = str(argument).partition(PART)
            if not file or not (path := Path(file)).exists():
                raise BadInput(f"{file or argument}: there is no such file")
        # Without the folder, a message is the same whether the file was read here or uploaded.
        return cls(path.name, path, part)

    @classmethod
    def uploaded(cls, label: str, path: Path, upload: Upload | None = None) -> "Source":
        """A file of an `upload`, stored at `path`. The client's `label` is never used as a path."""
        name, _, part = label.partition(f"{PART}/")
        # Elsewhere than in a whole Windows path, a backslash is a character like any other.
        given = (
            PureWindowsPath(name) if PureWindowsPath(name).is_absolute() else PurePosixPath(name)
        )
        (upload := upload or Upload()).unpacked[path] = 0
        folders = () if given.is_absolute() or ".." in given.parts else given.parent.parts
        return cls(given.name or "upload", path, part, True, folders=folders, _request=upload)

    @property
    def label(self) -> str:
        """Its name, with its part if it has one."""
        return f"{self.name}{PART}/{self.part.lstrip('/')}" if self.part else self.name

    @property
    def upload_name(self) -> str:
        """What it is called in a request: its `label`, after any `folders`."""
        return "/".join([*self.folders, self.label])

    @property
    def place(self) -> PurePath:
        """Where its user keeps it, to tell its neighbours by. Open `path`, and never this."""
        if self.upload:
            return PurePosixPath(*self.folders, self.name)
        return PurePath(os.path.abspath(self.path))

    @property
    def suffix(self) -> str:
        """In lower case, without the dot and any .gz."""
        return unzipped(self.name).suffix.lower().removeprefix(".")

    @property
    def stem(self) -> str:
        """Its name without the suffix and any .gz."""
        return unzipped(self.name).stem

    def stamp(self) -> object:
        """What changes when the file does. A copy is new every time, so it goes by its content."""
        return (file_digest if self.upload or self.is_copy else file_stamp)(self.path)

    def position(self) -> int | None:
        """How far into the file on disk its reader is, if it has one."""
        return self._open[-1].tell() if self._open else None

    @property
    def allowance(self) -> int:
        """The bytes that it may unpack to, if it is an upload."""
        return UNPACKED_BYTES + UNPACKED_TIMES * self.path.stat().st_size

    def check_unpacked(self, size: int) -> None:
        """A small upload must not become a large load. Call it before unpacking `size` bytes."""
        if self.upload:
            (self._request or Upload({self.path: 0})).count(self.path, size)

    def starts_with(self, mark: bytes) -> bool:
        """Whether its unzipped text starts with `mark`, after any white space."""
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
                self._open.append(raw)
                try:
                    yield io.BufferedReader(_Unzipping(self, raw), 2**16) if zipped else raw
                finally:
                    self._open.remove(raw)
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
        """As `binary`, decoded as UTF-8. `newline` is that of `open`."""
        with self.binary() as raw:
            yield io.TextIOWrapper(raw, encoding="utf-8-sig", newline=newline)


def numbered(folder: Path, labels: Sequence[str], upload: Upload | None) -> list[Source]:
    """The uploads that are stored in a folder as 0, 1, ... They share `upload`'s limit."""
    return [Source.uploaded(x, folder / str(n), upload) for n, x in enumerate(labels)]


class _Unzipping(gzip.GzipFile):
    def __init__(self, source: Source, raw: IO[bytes]) -> None:
        super().__init__(fileobj=raw)
        self._source, self._given = source, 0

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return b"".join(iter(lambda: self.read(2**20), b""))
        self._given += len(piece := super().read(size))
        self._source.check_unpacked(self._given)
        return piece

    def readinto(self, buffer: Any) -> int:
        piece = self.read(min(len(buffer), 2**20))
        buffer[: len(piece)] = piece
        return len(piece)


def file_stamp(path: Path) -> list[int]:
    """The inode, size and times of a file, which change when it does."""
    found = path.stat()
    return [found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def is_private(path: Path) -> bool:
    """Whether its permissions keep some users from reading it, so that a copy's should too."""
    return not path.stat().st_mode & stat.S_IROTH


def file_digest(path: Path) -> str:
    """A file's SHA-256, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def unzipped(name: str) -> Path:
    """A file's name without its .gz."""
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
                source = Source(source.name, Path(copy.name), is_copy=True)
            found.append(source)
        yield found


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """A path at which to make a file or a folder; it becomes `target` if the block succeeds."""
    target = target.resolve()  # write through a link, not over it
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f".{target.name[:100]}.{zlib.crc32(platform.node().encode()):x}-"
    _remove_abandoned(target.parent, prefix)
    draft = target.with_name(f"{prefix}{os.getpid()}-{os.urandom(4).hex()}.part")
    try:
        if target.is_file():  # which may be private, and then so must its successor be meanwhile
            draft.touch(0o600)
        yield draft
        for path in [*draft.rglob("*"), draft]:
            if path.is_file():
                with path.open("rb+") as written:
                    os.fsync(written.fileno())
        if target.is_file():
            with suppress(OSError, LookupError):  # the mode means little with another group
                shutil.chown(draft, group=target.stat().st_gid)
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        _remove(draft)


def remove_folder(folder: Path) -> None:
    """Delete a folder. It is renamed first, so that no reader meets half of it."""
    shutil.rmtree(folder.rename(folder.with_name(f".{os.urandom(4).hex()}.removed")))


def _remove(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft, ignore_errors=True)
    else:
        draft.unlink(missing_ok=True)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """The drafts of this machine's processes that were killed outright."""
    for draft in folder.glob(f"{glob.escape(prefix)}*.part") if os.name == "posix" else ():
        try:
            os.kill(int(draft.name.removeprefix(prefix).partition("-")[0]), 0)
        except ProcessLookupError:
            _remove(draft)
        except (PermissionError, ValueError):
            continue
