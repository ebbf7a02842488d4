"""The files of a call, which may come in pieces on a gRPC stream and wait on disk meanwhile."""

from collections.abc import AsyncIterator, Iterable
from functools import partial

from hexad.errors import TooLarge
from hexad.serving import web
from hexad.serving.multipart import MOST_FILES
from hexad_gateway.dataplane import File


class Upload:
    """Files of at most `limit` bytes in all, one after another in one temporary file."""

    def __init__(self, limit: int) -> None:
        self._limit, self._spool, self.size = limit, web.spool(), 0
        self._starts: list[tuple[str, int]] = []

    def add(self, pieces: Iterable[tuple[str, bytes]]) -> None:
        """Take one message's files. The first goes on with the last file, if it has its name."""
        for index, (name, piece) in enumerate(pieces):
            if index or not self._starts or self._starts[-1][0] != name:
                self._starts.append((name, self.size))
            self.size += len(piece)
            if self.size > self._limit:
                raise web.too_large(self._limit)
            if len(self._starts) > MOST_FILES:
                raise TooLarge(f"a request has at most {MOST_FILES:,} files; split it")
            self._spool.write(piece)

    def files(self) -> list[File]:
        """What has come, in order."""
        ends = [*(start for _, start in self._starts[1:]), self.size]
        spans = zip(self._starts, ends, strict=True)
        return [(name, partial(self._read, start, end)) for (name, start), end in spans]

    async def _read(self, start: int, end: int) -> AsyncIterator[bytes]:
        for at in range(start, end, web.PIECE):
            self._spool.seek(at)
            yield self._spool.read(min(web.PIECE, end - at))

    def close(self) -> None:
        """Delete them."""
        self._spool.close()
