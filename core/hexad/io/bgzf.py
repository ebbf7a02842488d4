"""Write gzip in the blocks of bgzip, so that tabix can index a VCF or BED file."""

import io
import struct
import zlib
from typing import IO, Any

BLOCK = 0xFF00  # so that even bytes that do not compress fit in a block of 64 KB
HEADER = b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0"


class Blocks(io.RawIOBase):
    """Each write is a block; give it a buffer of the size BLOCK."""

    def __init__(self, out: IO[bytes]) -> None:
        self._out = out

    def writable(self) -> bool:
        """True: it can only be written."""
        return True

    def write(self, data: Any) -> int:
        """Compress `data` into blocks, and return its length."""
        data = data[:BLOCK]
        packed = zlib.compress(data, wbits=-15)
        self._out.write(HEADER + struct.pack("<H", len(packed) + 25) + packed)
        self._out.write(struct.pack("<II", zlib.crc32(data), len(data)))
        return len(data)

    def close(self) -> None:
        """Write the empty block that ends a BGZF file."""
        if not self.closed:
            self.write(b"")  # the mark that the file is whole
        super().close()
