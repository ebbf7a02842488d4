"""The files of a call, which may come in pieces on a gRPC stream and wait on disk meanwhile."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from hexad.errors import TooLarge
from hexad.serving import web
from hexad.serving.multipart import MOST_FILES


class Upload:
    """Files of at most `limit` bytes in all, with these `labels`, by number in a `folder`."""

    def __init__(self, limit: int) -> None:
        self._limit, self._scratch = limit, TemporaryDirectory(prefix="hexad-")
        self.folder, self.labels, self.size = Path(self._scratch.name), list[str](), 0

    def add(self, pieces: Iterable[tuple[str, bytes]]) -> None:
        """Take one message's files. The first goes on with the last file, if it has its name."""
        for index, (name, piece) in enumerate(pieces):
            if index or self.labels[-1:] != [name]:
                self.labels.append(name)
            self.size += len(piece)
            if self.size > self._limit:
                raise web.too_large(self._limit)
            if len(self.labels) > MOST_FILES:
                raise TooLarge(f"a request has at most {MOST_FILES:,} files; split it")
            with (self.folder / str(len(self.labels) - 1)).open("ab") as file:
                file.write(piece)

    def close(self) -> None:
        """Delete them."""
        self._scratch.cleanup()
