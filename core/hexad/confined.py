"""Parse an upload in a process of its own, with memory and time in proportion to its size.

Libraries for binary formats believe the sizes that a file claims, and some crash on a damaged one.
No check of ours could foresee every such claim, but the system can refuse the memory. A user's own
file is parsed in place.
"""

import atexit
import os
import pickle
import signal
import subprocess
import sys
import traceback
import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, TypeVar

from hexad.cancellation import external_wait
from hexad.errors import BadInput, HexadError, TooLarge
from hexad.files import Source

SPARE, COPIES = 256 * 2**20, 3  # bytes for libraries, and copies of all that it may unpack to
SECONDS, SECONDS_A_MB = 10, 2  # of processor time, for each piece that is handed back
KEPT, KEPT_BYTES = 4, 512 * 2**20  # idle processes, which have their libraries imported
# Pools of threads and of memory would be charged to the upload.
PLAIN = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
DAMAGED = "it is cut off or damaged; copy or make it again"
GREEDY = (
    "it needs more memory or time than a file of its size may; if it is not damaged, "
    "remove any stray far-off values, split it, or score it locally"
)
Piece = TypeVar("Piece")
_idle: deque["subprocess.Popen[bytes]"] = deque()


@contextmanager
def unreadable(problem: str) -> Iterator[None]:
    """Around a parser. They raise every kind, with the server's paths in the messages."""
    try:
        yield
    except MemoryError:
        raise TooLarge(GREEDY) from None
    except (HexadError, ImportError, KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException:  # a panic in Rust is no Exception
        raise BadInput(problem) from None


def zip_size(source: Source, archive: IO[bytes]) -> int:
    """What a zip says that it unpacks to, which an upload is held to. One that lies is confined."""
    size = sum(part.file_size for part in zipfile.ZipFile(archive).infolist())
    source.check_unpacked(size)
    return size


def call(parse: Callable[..., Piece], source: Source, *arguments: object) -> Piece:
    """`parse(source, *arguments)`, a module's own function. Any fault gets the file's name."""
    (made,) = pieces(_once, source, parse, *arguments)
    return made


def _once(source: Source, parse: Callable[..., Any], *arguments: object) -> Iterator[Any]:
    yield parse(source, *arguments)


def pieces(
    parse: Callable[..., Iterable[Piece]], source: Source, *arguments: object
) -> Iterator[Piece]:
    """As `call`, for a generator. All that it yields counts as unpacked."""
    try:
        yield from _apart(parse, source, arguments) if source.upload else parse(source, *arguments)
    except HexadError as error:
        if str(error).startswith(f"{source.name}:"):
            raise
        raise type(error)(f"{source.name}: {error}") from None


def _apart(parse: object, source: Source, arguments: object) -> Iterator[Any]:
    worker, reusable, given = _worker(), False, 0
    assert worker.stdin and worker.stdout
    try:
        _send(worker.stdin, (parse, replace(source, _request=None, _open=[]), arguments))
        while size := _next_size(worker.stdout):
            source.check_unpacked(given := given + size)
            if len(message := worker.stdout.read(size)) < size:
                break
            kind, value = pickle.loads(message)  # from our own process, and not from the file
            del message
            if kind == "piece":
                yield value
                continue
            fault, reusable = value
            if fault:
                raise fault
            return
        raise _death(worker.wait())
    finally:
        if reusable and len(_idle) < KEPT:
            _idle.append(worker)
        else:
            _end(worker)


def _next_size(answers: IO[bytes]) -> int:
    with external_wait():
        return int.from_bytes(answers.read(8))


def _death(status: int) -> Exception:
    if status >= 0:
        return RuntimeError(f"the process that parses uploads ended with status {status}")
    if -status in (signal.SIGABRT, signal.SIGXCPU, signal.SIGKILL):  # Rust and C++ abort for memory
        return TooLarge(GREEDY)
    return BadInput(DAMAGED)


def _worker() -> "subprocess.Popen[bytes]":
    with suppress(IndexError):
        while (worker := _idle.pop()).poll() is not None:
            _end(worker)
        return worker
    return subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__}; {__name__}._serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | PLAIN | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _end(worker: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), worker:
        worker.kill()


@atexit.register
def _end_idle() -> None:
    while _idle:
        _end(_idle.pop())


def _send(pipe: IO[bytes], value: object) -> None:
    message = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def _serve() -> None:
    asked, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # libraries print
    while size := int.from_bytes(asked.read(8)):
        fault = _answer(asked.read(size), answers)
        _send(answers, ("end", (fault, not isinstance(fault, TooLarge) and _held() < KEPT_BYTES)))


def _answer(request: bytes, answers: IO[bytes]) -> Exception | None:
    parse, source, arguments = pickle.loads(request)
    size = source.path.stat().st_size
    memory = _held() + SPARE + COPIES * source.allowance
    seconds = SECONDS + SECONDS_A_MB * size // 2**20
    try:
        _limit(memory, seconds)
        for piece in parse(source, *arguments):
            _send(answers, ("piece", piece))
            _limit(memory, seconds)
    except MemoryError:
        return TooLarge(GREEDY)
    except HexadError as error:
        return type(error)(str(error))  # without the frames, and all that they hold
    except ModuleNotFoundError as error:
        return error
    except Exception:
        return RuntimeError(traceback.format_exc())
    return None


def _held() -> int:
    """The bytes that count against the limit."""
    if sys.platform != "linux":
        return 0
    return int(Path("/proc/self/statm").read_text().split()[5]) * os.sysconf("SC_PAGE_SIZE")


def _limit(memory: int, seconds: int) -> None:
    if sys.platform != "linux":  # elsewhere only crashes are kept apart
        return
    import resource

    until = int(sum(os.times()[:2])) + seconds
    limits = {resource.RLIMIT_DATA: memory, resource.RLIMIT_CPU: until, resource.RLIMIT_CORE: 0}
    for kind, most in limits.items():
        _, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (most if hard < 0 else min(most, hard), hard))
