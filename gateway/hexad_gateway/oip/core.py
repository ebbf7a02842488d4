"""The Open Inference Protocol in terms of the data plane, for its HTTP and gRPC forms alike.

Each field is a tensor whose first axis counts records, with nested values as JSON in BYTES.
Options are the request's parameters.
"""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing
from importlib.metadata import version
from math import nan
from typing import Any, NamedTuple

import orjson

from hexad.errors import BadInput, HexadError, unknown
from hexad.io import wire
from hexad.progress import printable
from hexad.schema import plain_type
from hexad_gateway.dataplane import Card, DataPlane
from hexad_gateway.oip.tensors import Tensor
from hexad_gateway.upstream import Ask

SERVER = {"name": "hexad", "version": version("hexad"), "extensions": ["binary_tensor_data"]}
FILE, FILE_NAME, FORMAT, PIECE = "file", "file_name", "format", "delta"
# Parameters that the protocol's clients set for their own ends.
RESERVED = {"binary_data_output", "priority", "timeout", "triton_enable_empty_final_response"}
SEQUENCE, START, END = "sequence_id", "sequence_start", "sequence_end"
RESERVED |= {SEQUENCE, START, END}
DATATYPES = {"number": "FP64", "integer": "INT64", "boolean": "BOOL"}
BLANKS = {"string": "", "number": nan, "integer": 0, "boolean": False, None: None}

Types = dict[str, str | None]  # by field: a plain JSON type, or None for a nested value


class Inference(NamedTuple):
    model: str
    version: str
    outputs: list[Tensor]


def reference(name: str, version: str | None) -> str:
    return f"{name}@{version}" if version else name


def _types(schema: Mapping[str, Any]) -> Types:
    return {name: plain_type(field) for name, field in schema["properties"].items()}


def _output_types(card: Card) -> Types:
    return {"id": "string", **_types(card["output"]), "error": "string"}


def metadata(card: Card) -> dict[str, Any]:
    def described(types: Types) -> list[dict[str, Any]]:
        return [
            {"name": n, "datatype": DATATYPES.get(t or "", "BYTES"), "shape": [-1]}
            for n, t in types.items()
        ]

    return {
        "name": card["model"],
        "versions": card["versions"],
        "platform": "hexad",
        "inputs": described(_types(card["input"])),
        "outputs": described(_output_types(card)),
    }


async def infer(
    plane: DataPlane,
    model: str,
    inputs: Sequence[Tensor],
    parameters: Mapping[str, Any],
    wanted: Sequence[str],
) -> Inference:
    if parameters.get(SEQUENCE):
        raise BadInput("a live session needs gRPC's ModelStreamInfer, or a WebSocket")
    card = await plane.card(model)
    options = _options(card, parameters)
    form = str(parameters.get(FORMAT, "json"))
    types: Types = _output_types(card) if FORMAT not in parameters else {FILE: None, "error": None}
    columns = _columns(inputs, wanted, types)

    if FILE in columns:
        body, headers = await plane.upload(model, _files(columns), orjson.dumps(options), form)
    else:
        call = orjson.dumps({"inputs": _records(card, columns), "options": options})
        if FORMAT in parameters:
            body, headers = await plane.forward(model, call, "application/json", form)
        else:
            body, headers = await plane.predict(model, call), {}
    if FORMAT in parameters:
        errors = [message.encode() for message in orjson.loads(headers[wire.ERRORS_HEADER])]
        outputs = [
            Tensor(FILE, "BYTES", [1], [body]),
            Tensor("error", "BYTES", [len(errors)], errors),
        ]
        return Inference(card["model"], model.partition("@")[2] or card["version"], outputs)

    return _inference(orjson.loads(body), wanted, types)


async def infer_stream(
    plane: DataPlane,
    model: str,
    inputs: Sequence[Tensor],
    parameters: Mapping[str, Any],
    wanted: Sequence[str],
) -> AsyncGenerator[tuple[Inference, bool]]:
    """Answers, and whether each is the last. A model that streams first gives pieces of text."""
    card = await plane.card(model)
    if not card["streamed"] or FORMAT in parameters or any(x.name == FILE for x in inputs):
        yield await infer(plane, model, inputs, parameters, wanted), True
        return
    types = _output_types(card)
    records = _records(card, _columns(inputs, wanted, types))
    call = orjson.dumps({"inputs": records, "options": _options(card, parameters)})
    async with aclosing(await plane.stream(model, call)) as events:
        async for event in events:
            if "text" in event:
                piece = {"results": [{"id": event["id"], PIECE: event["text"]}]}
                yield _inference(event | piece, [], {"id": "string", PIECE: "string"}), False
            elif failed := [x["error"] for x in event["results"] if "error" in x]:
                if len(failed) < len(records):
                    yield _inference(event, wanted, types), False
                raise HexadError.from_json(failed[0])
            else:
                yield _inference(event, wanted, types), True


class Sequences:
    """The live sessions of one stream, each named by the parameter `sequence_id`."""

    def __init__(self, plane: DataPlane) -> None:
        self._plane, self._open = plane, dict[Any, tuple[AsyncExitStack, Ask]]()

    async def infer(
        self,
        model: str,
        inputs: Sequence[Tensor],
        parameters: Mapping[str, Any],
        wanted: Sequence[str],
    ) -> Inference:
        key = model, parameters[SEQUENCE]
        try:
            card = await self._plane.card(model)
            types = _output_types(card)
            message, *more = _records(card, _columns(inputs, wanted, types))
            if more:
                raise BadInput("a chunk is one record: give its tensors a first axis of 1")
            if parameters.get(START):
                await self._end(key)
                stack = AsyncExitStack()
                self._open[key] = stack, await stack.enter_async_context(self._plane.session(model))
                message["options"] = _options(card, parameters)
            elif key not in self._open:
                raise BadInput(f"this sequence is not open; send {START} with its first chunk")
            answer = orjson.loads(await self._open[key][1](orjson.dumps(message)))
        except HexadError:
            await self._end(key)
            raise
        if parameters.get(END):
            await self._end(key)
        return _inference(answer | {"results": [answer | {"id": str(key[1])}]}, wanted, types)

    async def _end(self, key: Any) -> None:
        if key in self._open:
            await self._open.pop(key)[0].aclose()

    async def aclose(self) -> None:
        for key in list(self._open):
            await self._end(key)


def _columns(inputs: Sequence[Tensor], wanted: Sequence[str], types: Types) -> dict[str, list[Any]]:
    for name in wanted:
        if name not in types:
            raise BadInput(unknown("output", name, types))
    columns = {tensor.name: tensor.rows() for tensor in inputs}
    if len(columns) < len(inputs) or len(set(map(len, columns.values()))) != 1:
        raise BadInput("give each input tensor once, all with the same first axis")
    return columns


def _inference(answer: Mapping[str, Any], wanted: Sequence[str], types: Types) -> Inference:
    results = answer["results"]
    # A failure is reported even to a client that did not ask for that tensor.
    failed = ["error"] if any("error" in result for result in results) else []
    names = dict.fromkeys([*(wanted or types), *failed])
    return Inference(
        answer["model"], answer["version"], [_column(n, types[n], results) for n in names]
    )


def _options(card: Card, parameters: Mapping[str, Any]) -> dict[str, Any]:
    options = {name: value for name, value in parameters.items() if name not in (*RESERVED, FORMAT)}
    for name, kind in _types(card["options"]).items():
        if kind is None and isinstance(value := options.get(name), str) and value[:1] in ("[", "{"):
            options[name] = _decoded(name, value.encode(), None)
    return options


def _files(columns: Mapping[str, list[Any]]) -> list[tuple[str, bytes]]:
    if set(columns) != {FILE, FILE_NAME} or any(type(c[0]) is not bytes for c in columns.values()):
        raise BadInput(f"files go in two BYTES tensors, {FILE_NAME} and {FILE}, and no others")
    names = (
        printable(_decoded(FILE_NAME, name, "string")) or "upload" for name in columns[FILE_NAME]
    )
    return list(zip(names, columns[FILE], strict=True))


def _records(card: Card, columns: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    types: Types = {"id": "string", **_types(card["input"])}
    for name, field in card["input"]["properties"].items():
        if {"type": "string"} in field.get("anyOf", []):  # plain text is one of its forms
            types[name] = "string"
    for name in columns:
        if name not in types:
            raise BadInput(unknown("input", name, [*types, FILE, FILE_NAME]))
    values = [
        [_decoded(name, value, types[name]) for value in rows] for name, rows in columns.items()
    ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def _decoded(name: str, value: Any, kind: str | None) -> Any:
    if isinstance(value, list):
        return [_decoded(name, element, "string") for element in value]
    try:
        if isinstance(value, bytes):
            return value.decode() if kind else orjson.loads(value)
    except ValueError:
        raise BadInput(f"{name} must hold {'UTF-8 text' if kind else 'JSON'}") from None
    return value


def _column(name: str, kind: str | None, results: Sequence[Mapping[str, Any]]) -> Tensor:
    """A failed record holds a blank in every tensor but `id` and `error`."""
    values = [BLANKS[kind] if result.get(name) is None else result[name] for result in results]
    if kind not in DATATYPES:
        values = [v.encode() if kind and isinstance(v, str) else orjson.dumps(v) for v in values]
    return Tensor(name, DATATYPES.get(kind or "", "BYTES"), [len(values)], values)
