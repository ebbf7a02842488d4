"""The JSON body of a request to predict, read in memory that is in proportion to its size."""

from collections.abc import Iterator
from io import BytesIO
from math import inf
from typing import Any

import msgspec
import orjson

from hexad.errors import BadInput, TooLarge
from hexad.serving import web

FEW_CONTAINERS = 10_000  # objects and arrays; each takes 25 to 100 times its least text when parsed


def too_many_records(most: float) -> TooLarge:
    """The error of a call that is over its limit on records."""
    return TooLarge(f"a call has at most {most:,.0f} records; split it, or send it as a job")


class _Seen:
    """What msgspec is given in place of each item, so that it keeps none."""


class LazyList:
    """A JSON array whose items stay text until they are iterated. Over `most` raise `TooLarge`."""

    def __init__(self, array: bytes | msgspec.Raw, most: float = inf) -> None:
        self._lines, self._count, seen = BytesIO(), 0, _Seen()

        def keep(_: type, item: Any) -> _Seen:
            self._count += 1
            if self._count > most:
                raise too_many_records(most)
            self._lines.write(orjson.dumps(item, option=orjson.OPT_APPEND_NEWLINE))
            return seen

        msgspec.json.decode(array, type=list[_Seen], dec_hook=keep)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Any]:
        self._lines.seek(0)
        return map(orjson.loads, self._lines)


def _lazily(body: bytes, most: float) -> dict[str, Any]:
    try:
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        return {
            name: LazyList(raw, most)
            if name == "inputs" and memoryview(raw)[0] == ord("[")
            else msgspec.json.decode(raw)
            for name, raw in fields.items()
        }
    except (msgspec.DecodeError, orjson.JSONEncodeError, ValueError, RecursionError) as error:
        raise BadInput(f"the body is not a JSON object: {error}") from None


def without_model(body: bytes) -> tuple[str, bytes]:
    """The `model` that a call names in its body, and the rest of the call, which is not parsed."""
    try:
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        return msgspec.json.decode(fields.pop("model"), type=str), msgspec.json.encode(fields)
    except (msgspec.DecodeError, KeyError, ValueError, RecursionError):
        shape = '{"model": NAME, "inputs": [one object or more], "options": {...}}'
        raise BadInput(f"the body must be JSON: {shape}") from None


def of_json(body: bytes, most: float = inf) -> tuple[list[Any] | LazyList, dict[str, Any]]:
    """A call's inputs, of which there may be `most`, and its options. Neither is checked yet."""
    if len(body) > FEW_CONTAINERS and body.count(b"{") + body.count(b"[") > FEW_CONTAINERS:
        call = _lazily(body, most)
    else:
        call = web.parse_object(body, "the body")
    inputs, options = call.pop("inputs", None), call.pop("options", None) or {}
    if call or not (type(inputs) in (list, LazyList) and inputs and isinstance(options, dict)):
        shape = '{"inputs": [one object or more], "options": {...}}'
        raise BadInput(f"the body must be {shape}" + (f", with no {min(call)!r}" if call else ""))
    if len(inputs) > most:
        raise too_many_records(most)
    return inputs, options
