"""What a request to predict or to start a job holds, as JSON or as a form with files."""

from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any

from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from hexad.errors import BadInput, TooLarge, unknown
from hexad.files import Source
from hexad.serving import web

MOST_FILES = 10_000
LONGEST_OPTIONS = 2**20  # bytes


def of_json(body: bytes) -> tuple[list[Any], dict[str, Any]]:
    call = web.parse_object(body, "the body")
    inputs, options = call.pop("inputs", None), call.pop("options", None) or {}
    if call or not isinstance(inputs, list) or not inputs or not isinstance(options, dict):
        shape = '{"inputs": [one object or more], "options": {...}}'
        raise BadInput(f"the body must be {shape}" + (f", with no {min(call)!r}" if call else ""))
    return inputs, options


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/")


class _Form:
    """Each file goes straight into the folder, under its number. Starlette's parser would spool it
    first, through a thread for every piece."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._parts = folder, 0
        self.sources: list[Source] = []
        self.options: dict[str, Any] = {}
        self.sink: IO[bytes] = BytesIO()
        self.ended = False

    def begin(self, disposition: bytes) -> None:
        named = parse_options_header(disposition)[1]
        field, self._parts = named.get(b"name", b"").decode(errors="replace"), self._parts + 1
        if self._parts > MOST_FILES:
            raise TooLarge(f"a request has at most {MOST_FILES:,} files; split it")
        if field == "options":
            self.sink = BytesIO()
        elif field != "files":
            raise BadInput(unknown("form field", field, ("files", "options")))
        elif (name := named.get(b"filename")) is None:
            raise BadInput("each of `files` needs a file name, as in curl -F files=@gene.fa")
        else:
            path = self._folder / str(len(self.sources))
            self.sources.append(Source.uploaded(name.decode(errors="replace"), path))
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
        "on_headers_finished": lambda: form.begin(headers.get(b"content-disposition", b"")),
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
