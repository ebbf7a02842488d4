"""A request to predict or to start a job, as a form with files."""

import re
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from hexad.errors import BadInput, TooLarge, unknown
from hexad.files import Source, Upload
from hexad.io import wire
from hexad.serving import web

MOST_FILES = 10_000
LONGEST_OPTIONS = 2**20  # bytes
_FILE_NAME = re.compile(rb';\s*filename="((?:\\.|[^"\\])*\\?)"', re.I)
_ESCAPE = re.compile(rb'\\([\\"])|%(22|0D|0A)')


def _file_name(headers: dict[bytes, bytes]) -> str | None:
    """Browsers and curl write a quote as %22, other clients after a backslash, as they do that."""
    if exact := headers.get(wire.NAME_HEADER.encode()):
        return unquote(exact)
    disposition = headers.get(b"content-disposition", b"")
    if quoted := _FILE_NAME.search(disposition):
        name = _ESCAPE.sub(lambda x: x[1] or bytes([int(x[2], 16)]), quoted[1])
        return name.decode(errors="replace")
    bare = parse_options_header(disposition)[1].get(b"filename")
    return None if bare is None else bare.decode(errors="replace")


def is_form(request: Request) -> bool:
    """Whether the request's body is multipart, and not JSON."""
    return request.headers.get("content-type", "").lower().startswith("multipart/")


class _Form:
    """Each file goes straight into the folder, under its number. Starlette's parser would spool it
    first, through a thread for every piece."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._parts, self._upload = folder, 0, Upload()
        self.sources: list[Source] = []
        self.options: dict[str, Any] = {}
        self.sink: IO[bytes] = BytesIO()
        self.ended = False

    def begin(self, headers: dict[bytes, bytes]) -> None:
        named = parse_options_header(headers.get(b"content-disposition", b""))[1]
        field, self._parts = named.get(b"name", b"").decode(errors="replace"), self._parts + 1
        if self._parts > MOST_FILES:
            raise TooLarge(f"a request has at most {MOST_FILES:,} files; split it")
        if field == "options":
            self.sink = BytesIO()
        elif field != "files":
            raise BadInput(unknown("form field", field, ("files", "options")))
        elif (name := _file_name(headers)) is None:
            raise BadInput("each of `files` needs a file name, as in curl -F files=@gene.fa")
        else:
            path = self._folder / str(len(self.sources))
            self.sources.append(Source.uploaded(name, path, self._upload))
            self.sink = path.open("wb")

    def data(self, data: bytes, start: int, end: int) -> None:
        self.sink.write(memoryview(data)[start:end])
        if isinstance(self.sink, BytesIO) and self.sink.tell() > LONGEST_OPTIONS:
            raise TooLarge(f"the options are over {LONGEST_OPTIONS >> 20} MB")

    def end(self) -> None:
        if isinstance(self.sink, BytesIO):
            self.options |= web.parse_object(self.sink.getvalue() or b"{}", "options")
        self.sink.close()


async def of_form(request: Request, folder: Path) -> tuple[list[Source], dict[str, Any]]:
    """Save the form's files in `folder`. Returns them, in order, and its unchecked options."""
    form, header, headers = _Form(folder), [b"", b""], dict[bytes, bytes]()

    def add(place: int, data: bytes, start: int, end: int) -> None:
        header[place] += data[start:end]

    def header_end() -> None:
        headers[header[0].lower()], header[:] = header[1], (b"", b"")

    callbacks: Any = {
        "on_part_begin": headers.clear,
        "on_header_field": partial(add, 0),
        "on_header_value": partial(add, 1),
        "on_header_end": header_end,
        "on_headers_finished": lambda: form.begin(headers),
        "on_part_data": form.data,
        "on_part_end": form.end,
        "on_end": lambda: setattr(form, "ended", True),
    }
    try:
        boundary = parse_options_header(request.headers["content-type"])[1][b"boundary"]
        parser = MultipartParser(boundary, callbacks)
        async for chunk in request.stream():
            parser.write(chunk)
    except (ValueError, KeyError):
        raise BadInput("the form is not valid multipart data") from None
    finally:
        form.sink.close()
    if not form.ended:
        raise BadInput("the form is cut off, or is not valid multipart data")
    if not form.sources:
        raise BadInput("the form has no `files`")
    return form.sources, form.options
