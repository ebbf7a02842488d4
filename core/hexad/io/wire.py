"""What passes between a client, the gateway and a service, beyond plain JSON.

A service streams JSON Lines, each with `model` and `version`. Any number have a piece of `text` for
the record with that `index` and `id`. The last has all the `results`, or else an `error`; a stream
that ends without it was cut off.

A job goes to a service as a line of JSON, a `JobRequest`, and then the files that it lists.
It is answered in frames, each a kind, a length and that many bytes, up to an END or an ERROR.
"""

import json
from collections.abc import Awaitable, Callable, Iterable
from io import BytesIO
from typing import Any, NamedTuple
from urllib.parse import quote

from hexad.errors import BadInput

SMALL = 16 * 1024  # bytes; JSON requests up to this size are merged before the hop
LARGE_ANSWER = 2**20  # bytes from which a small request's answer counts as a large request
LARGEST_STREAMED = 4 * 2**20  # bytes of a request for streamed text
MOST_STREAMED = 2048  # records in one
LARGEST_CHUNK = 16 * 2**20  # bytes of a session's message, which is as much as uvicorn takes
FAILED_HEADER = "hexad-failed"  # how many records failed
ERRORS_HEADER = "hexad-errors"  # the first few messages, as a JSON list
KEY_HEADER = "hexad-service-key"
CALLER_HEADER = "hexad-caller"  # stands for the API key, where several share the server
VERSION_HEADER = "hexad-version"  # of the model that answered
NAME_HEADER = "hexad-name"  # of a form's file, percent-encoded; `filename` cannot hold every name
UNREADY = 421  # the status by which a replica turns a call away unread, for another to take
ID_HEADER = "x-request-id"
ENTRY, PROGRESS, OUTPUT, END, ERROR, CRASH = (bytes([x]) for x in b"JPO.!X")
KEY_BYTES = 32  # at the start of an ENTRY


class JobRequest(NamedTuple):
    """What a worker is told of a job."""

    format: str
    options: dict[str, Any]
    labels: list[str]  # of the uploads. With none, the one input file is a JSON list of records
    sizes: list[int]  # of the journal, and then of each input file that is sent
    task: str | None = None  # by default, that of the model's name
    records: int | None = None  # of a job that is done, and only wanted in another format
    folder: str | None = None  # of the input files, if the service has accepted it in their place


def failure_headers(count: int, messages: list[str]) -> dict[str, str]:
    """The headers that tell how many records failed, and why the first did."""
    return {FAILED_HEADER: str(count), ERRORS_HEADER: json.dumps(messages)}  # as plain ASCII


def name_headers(label: str) -> dict[str, str]:
    """The headers by which a part of a form has exactly this file name."""
    return {NAME_HEADER: quote(label, safe="", errors="replace")}


def frame_head(kind: bytes, length: int) -> bytes:
    """What comes before a frame's `length` bytes."""
    return kind + length.to_bytes(8, "little")


async def read_frame(exactly: Callable[[int], Awaitable[bytes]]) -> tuple[bytes, bytes]:
    """The next frame's kind and content, from a function that reads exactly so many bytes."""
    head = await exactly(9)
    return head[:1], await exactly(int.from_bytes(head[1:], "little"))


def pack(parts: Iterable[bytes]) -> bytes:
    """Each part after its length. It is also the Open Inference Protocol's BYTES layout."""
    packed = BytesIO()  # `join` would take 160 bytes for each part meanwhile
    for part in parts:
        packed.write(len(part).to_bytes(4, "little"))
        packed.write(part)
    return packed.getvalue()


def unpack(packed: bytes) -> list[bytes]:
    """The parts that `pack` joined."""
    parts, at = [], 0
    while at < len(packed):
        start = at + 4
        at = start + int.from_bytes(packed[at:start], "little")
        if at > len(packed):
            raise BadInput("binary data is cut off: each element needs its length in four bytes")
        parts.append(packed[start:at])
    return parts
