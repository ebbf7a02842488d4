"""What a Python caller may give as inputs, as files or as records."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import orjson
from pydantic import BaseModel

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import inputs, tables

# A path, a record, a data frame, MNE's Raw or Epochs, or a Cooler; or several of one sort.
Inputs = Any


class Given(NamedTuple):
    """A caller's inputs: files, or else records."""

    sources: list[Source]
    records: list[Any]


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        return value.tolist()
    if hasattr(value, "to_dict") and hasattr(value, "columns"):
        return value.to_dict("records")
    if isinstance(value, BaseModel | Mapping):
        return dict(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError


def as_json(value: object) -> bytes:
    """JSON, which takes NumPy's arrays, data frames and paths too."""
    try:
        return orjson.dumps(value, _plain)
    except orjson.JSONEncodeError as error:
        raise BadInput(f"the inputs and options must be fit for JSON: {error}") from None


def _is_of(value: object, library: str) -> bool:
    return any(kind.__module__.partition(".")[0] == library for kind in type(value).__mro__)


def _as_file(value: Any, folder: Path, number: int) -> Source:
    if _is_of(value, "cooler"):
        return Source.of(value.uri.removesuffix("::/"))
    if _is_of(value, "mne"):
        path = folder / (
            f"epochs-{number}.fif" if hasattr(value, "events") else f"raw-{number}.fif"
        )
        value.save(path, fmt="double", verbose="error")
    else:
        path = folder / f"frame-{number}.jsonl"
        rows = orjson.loads(value.to_json(orient="records", double_precision=15))
        named = ({tables.column_name(k): v for k, v in x.items() if v is not None} for x in rows)
        path.write_bytes(b"\n".join(map(orjson.dumps, named)))
    return Source(path.name, path, is_copy=True)


@contextmanager
def prepared(given: Inputs) -> Iterator[Given]:
    """Sort a caller's inputs into files or records. Objects are saved as files for the block."""

    def is_object(value: object) -> bool:
        is_frame = _is_of(value, "pandas") and hasattr(value, "columns")
        return is_frame or _is_of(value, "mne") or _is_of(value, "cooler")

    is_many = isinstance(given, Iterable) and not isinstance(given, str | Mapping | BaseModel)
    items = list(given) if is_many and not is_object(given) else [given]
    if not items:
        raise BadInput("there are no inputs")
    if all(isinstance(item, Mapping | BaseModel) for item in items):
        yield Given([], items)
        return
    with ExitStack() as stack:
        sources = []
        for number, item in enumerate(items, 1):
            if is_object(item):
                folder = stack.enter_context(TemporaryDirectory(prefix="hexad-"))
                sources.append(_as_file(item, Path(folder), number))
            elif isinstance(item, str | os.PathLike):
                try:
                    sources += stack.enter_context(inputs.found([os.fspath(item)]))
                except (BadInput, OSError, ValueError) as error:
                    hint = 'a string is a path, so give text in a record, as {"text": ...}'
                    raise BadInput(f"{str(error)[:300]}; {hint}") from None
            else:
                raise BadInput(
                    "inputs are either records, or paths, data frames and MNE's or cooler's "
                    f"objects; input {number} is of type {type(item).__name__}"
                )
        yield Given(sources, [])
