"""What a request to predict or to start a job holds, as JSON or as a form with files."""

import shutil
from pathlib import Path
from typing import Any

from starlette.datastructures import FormData, UploadFile

from hexad.errors import BadInput, unknown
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


def of_form(form: FormData, folder: Path) -> tuple[list[Source], dict[str, Any]]:
    """The files are copied into `folder`, under their numbers."""
    sources: list[Source] = []
    given: dict[str, Any] = {}
    for field, value in form.multi_items():
        if field == "options":
            text = value.file.read(LONGEST_OPTIONS) if isinstance(value, UploadFile) else value
            given |= web.parse_object(text or "{}", "options")
        elif field != "files":
            raise BadInput(unknown("form field", field, ("files", "options")))
        elif not isinstance(value, UploadFile):
            raise BadInput("each of `files` needs a file name, as in curl -F files=@gene.fa")
        else:
            sources.append(Source.uploaded(value.filename or "", folder / str(len(sources))))
            with sources[-1].path.open("wb") as copy:
                shutil.copyfileobj(value.file, copy)
    if not sources:
        raise BadInput("the form has no `files`")
    return sources, given
