"""What passes between a client, the gateway and a service, beyond plain JSON.

A service streams JSON Lines, each with `model` and `version`. Any number have a piece of `text` for
the record with that `index` and `id`. The last has all the `results`, or else an `error`; a stream
that ends without it was cut off.
"""

from collections.abc import Iterable

from hexad.errors import BadInput

SMALL = 16 * 1024  # bytes; JSON requests up to this size are merged before the hop
LARGEST_CHUNK = 16 * 2**20  # bytes of a session's message, which is as much as uvicorn takes
FAILED_HEADER = "hexad-failed"  # how many records failed
ERRORS_HEADER = "hexad-errors"  # the first few messages, as a JSON list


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
