"""What passes between a client, the gateway and a service, beyond plain JSON.

A service streams JSON Lines, each with `model` and `version`. Any number have a piece of `text` for
the record with that `index` and `id`. The last has all the `results`, or else an `error`; a stream
that ends without it was cut off.

A job goes to a service as a line of JSON, an `Order`, and then the files that it lists.
It is answered in frames, each a kind, a length and that many bytes, up to an END or an ERROR.
"""

import json
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple

from hexad.errors import BadInput

SMALL = 16 * 1024  # bytes; JSON requests up to this size are merged before the hop
LARGEST_STREAMED = 4 * 2**20  # bytes of a request for streamed text
LARGEST_CHUNK = 16 * 2**20  # bytes of a session's message, which is as much as uvicorn takes
FAILED_HEADER = "hexad-failed"  # how many records failed
ERRORS_HEADER = "hexad-errors"  # the first few messages, as a JSON list
KEY_HEADER = "hexad-service-key"
ID_HEADER = "x-request-id"
ENTRY, PROGRESS, OUTPUT, END, ERROR, CRASH = (bytes([x]) for x in b"JPO.!X")
KEY_BYTES = 32  # at the start of an ENTRY


class Order(NamedTuple):
    format: str
    options: dict[str, Any]
    labels: list[str]  # of the uploads. With none, the one input file is a JSON list of records
    sizes: list[int]  # of the journal, and then of each input file


def failure_headers(count: int, messages: list[str]) -> dict[str, str]:
    return {FAILED_HEADER: str(count), ERRORS_HEADER: json.dumps(messages)}  # as plain ASCII


def frame_head(kind: bytes, length: int) -> bytes:
    return kind + length.to_bytes(8, "little")


async def read_frame(exactly: Callable[[int], Awaitable[bytes]]) -> tuple[bytes, bytes]:
    head = await exactly(9)
    return head[:1], await exactly(int.from_bytes(head[1:], "little"))


def pack(parts: Iterable[bytes]) -> bytes:
    """Each part after its length. It is also the Open Inference Protocol's BYTES layout."""
    return b"".join([piece for part in parts for piece in (len(part).to_bytes(4, "little"), part)])


def unpack(packed: bytes) -> list[bytes]:
    parts, at = [], 0
    while at < len(packed):
        start = at + 4
        at = start + int.from_bytes(packed[at:start], "little")
        if at > len(packed):
            raise BadInput("binary data is cut off: each element needs its length in four bytes")
        parts.append(packed[start:at])
    return parts
