"""The Open Inference Protocol in terms of the data plane, for its HTTP and gRPC forms alike.

Each field is a tensor whose first axis counts records, with nested values as JSON in BYTES.
Options are the request's parameters.
"""

from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing
from importlib.metadata import version
from io import BytesIO
from itertools import islice
from math import inf, nan
from typing import Any, NamedTuple

import orjson

from hexad.errors import BadInput, HexadError, unknown
from hexad.io import wire
from hexad.schema import plain_type
from hexad.serving import web
from hexad.serving.bodies import too_many_records
from hexad_gateway.dataplane import Card, DataPlane
from hexad_gateway.oip.tensors import Packed, Tensor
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


class Call(NamedTuple):
    """A request for inference, of `size` bytes. With no outputs `wanted`, it gets them all."""

    inputs: Sequence[Tensor]
    parameters: Mapping[str, Any]
    wanted: Sequence[str]
    size: int


class Inference(NamedTuple):
    """The answer to a `Call`."""

    model: str
    version: str
    outputs: list[Tensor]

    @property
    def size(self) -> int:
        """About how many bytes it has."""
        return sum(tensor.size for tensor in self.outputs)


def reference(name: str, version: str | None) -> str:
    """NAME, or NAME@VERSION."""
    return f"{name}@{version}" if version else name


class _Fields(NamedTuple):
    """The types of a card's fields."""

    card: Card
    input: Types
    options: Types
    output: Types
    given: Types  # as `input`, with `id`, and with plain text where that is one of a field's forms


_fields_by_model: dict[str, _Fields] = {}


def _fields(card: Card) -> _Fields:
    """Kept until the card is replaced, since reading its schemas takes a tenth of a small call."""
    if (kept := _fields_by_model.get(card["model"])) and kept.card is card:
        return kept
    inputs, options, outputs = (
        {name: plain_type(field) for name, field in card[part]["properties"].items()}
        for part in ("input", "options", "output")
    )
    given: Types = {"id": "string", **inputs}
    for name, field in card["input"]["properties"].items():
        if {"type": "string"} in field.get("anyOf", []):
            given[name] = "string"
    outputs = {"id": "string", **outputs, "error": "string"}
    _fields_by_model[card["model"]] = made = _Fields(card, inputs, options, outputs, given)
    return made


def metadata(card: Card) -> dict[str, Any]:
    """The protocol's description of a model."""

    def described(types: Types) -> list[dict[str, Any]]:
        return [
            {"name": n, "datatype": DATATYPES.get(t or "", "BYTES"), "shape": [-1]}
            for n, t in types.items()
        ]

    return {
        "name": card["model"],
        "versions": card["versions"],
        "platform": "hexad",
        "inputs": described(_fields(card).input),
        "outputs": described(_fields(card).output),
    }


async def infer(plane: DataPlane, model: str, call: Call) -> Inference:
    """The tensors that answer a call."""
    if call.parameters.get(SEQUENCE):
        raise BadInput("a live session needs gRPC's ModelStreamInfer, or a WebSocket")
    card = await plane.card(model)
    options, wants_file = _options(card, call.parameters), FORMAT in call.parameters
    form = str(call.parameters.get(FORMAT, "jsonl"))
    types: Types = {FILE: None, "error": None} if wants_file else _fields(card).output
    columns = await plane.convert(call.size, _columns, call, types, plane.config.max_records)

    if FILE in columns:
        reply = await plane.upload(model, _files(columns), orjson.dumps(options), form)
    else:
        body = await plane.convert(call.size, _body, card, columns, options)
        if call.size <= wire.SMALL and not wants_file:
            answer = await plane.predict(model, body.getvalue())
            return await plane.convert(
                len(answer), lambda: _inference(orjson.loads(answer), call.wanted, types)
            )
        reply = await plane.forward(model, body, "application/json", form)
    names = {"model": card["model"], "version": reply.headers[wire.VERSION_HEADER]}
    with reply.body as file:
        if not wants_file:
            size, _ = file.tell(), file.seek(0)
            lines = names | {"results": map(orjson.loads, file)}
            return await plane.convert(size, _inference, lines, call.wanted, types)
        errors = [message.encode() for message in orjson.loads(reply.headers[wire.ERRORS_HEADER])]
        outputs = [
            Tensor(FILE, "BYTES", [1], [web.contents(file)]),
            Tensor("error", "BYTES", [len(errors)], errors),
        ]
    return Inference(names["model"], names["version"], outputs)


async def infer_stream(
    plane: DataPlane, model: str, call: Call
) -> AsyncGenerator[tuple[Inference, bool]]:
    """Answers, and whether each is the last. A model that streams first gives pieces of text."""
    card = await plane.card(model)
    has_files = FORMAT in call.parameters or any(x.name == FILE for x in call.inputs)
    if has_files or not card["streamed"]:
        yield await infer(plane, model, call), True
        return
    types = _fields(card).output
    body = _body(card, _columns(call, types, wire.MOST_STREAMED), _options(card, call.parameters))
    async with aclosing(await plane.stream(model, body.getvalue())) as events:
        async for event in events:
            if "text" in event:
                piece = {"results": [{"id": event["id"], PIECE: event["text"]}]}
                yield _inference(event | piece, [], {"id": "string", PIECE: "string"}), False
            elif failed := [x["error"] for x in event["results"] if "error" in x]:
                if len(failed) < len(event["results"]):
                    yield _inference(event, call.wanted, types), False
                raise HexadError.from_json(failed[0])
            else:
                yield _inference(event, call.wanted, types), True


class Sequences:
    """The live sessions of one stream, each named by the parameter `sequence_id`."""

    def __init__(self, plane: DataPlane) -> None:
        self._plane, self._open = plane, dict[Any, tuple[AsyncExitStack, Ask]]()

    def __bool__(self) -> bool:
        return bool(self._open)

    async def infer(self, model: str, call: Call) -> Inference:
        """The answer to one chunk. An error ends its session."""
        parameters = call.parameters
        key = model, parameters[SEQUENCE]
        try:
            card = await self._plane.card(model)
            types = _fields(card).output
            message = await self._plane.convert(call.size, _chunk, card, call, types)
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
        return _inference(answer | {"results": [answer | {"id": str(key[1])}]}, call.wanted, types)

    async def _end(self, key: Any) -> None:
        if key in self._open:
            await self._open.pop(key)[0].aclose()

    async def aclose(self) -> None:
        """End them all."""
        for key in list(self._open):
            await self._end(key)


def _columns(call: Call, types: Types, most: float) -> dict[str, list[Any]]:
    for name in call.wanted:
        if name not in types:
            raise BadInput(unknown("output", name, types))
    if any(count > most for tensor in call.inputs for count in tensor.shape[:1]):
        raise too_many_records(most)
    columns = {tensor.name: tensor.rows() for tensor in call.inputs}
    if len(columns) < len(call.inputs) or len(set(map(len, columns.values()))) != 1:
        raise BadInput("give each input tensor once, all with the same first axis")
    return columns


def _chunk(card: Card, call: Call, types: Types) -> dict[str, Any]:
    message, *more = islice(_records(card, _columns(call, types, inf)), 2)
    if more:
        raise BadInput("a chunk is one record: give its tensors a first axis of 1")
    return message


def _body(card: Card, columns: Mapping[str, list[Any]], options: Mapping[str, Any]) -> BytesIO:
    """A call as JSON, made a record at a time: as objects they would take twenty times as much."""
    body = BytesIO()
    for index, record in enumerate(_records(card, columns)):
        body.write(b"," if index else b'{"inputs":[')
        body.write(orjson.dumps(record))
    body.write(b'],"options":%b}' % orjson.dumps(options))
    return body


def _inference(answer: Mapping[str, Any], wanted: Sequence[str], types: Types) -> Inference:
    """A failed record holds a blank in every tensor but `id` and `error`."""
    kinds = {name: types[name] for name in [*(wanted or types), "error"] if name in types}
    columns: dict[str, Any] = {n: [] if x in DATATYPES else Packed() for n, x in kinds.items()}
    count, failed = 0, False
    for result in answer["results"]:
        count, failed = count + 1, failed or "error" in result
        for name, kind in kinds.items():
            value = BLANKS[kind] if result.get(name) is None else result[name]
            if kind not in DATATYPES:
                value = value.encode() if kind and isinstance(value, str) else orjson.dumps(value)
            columns[name].append(value)
    # A failure is reported even to a client that did not ask for that tensor.
    outputs = [
        Tensor(name, DATATYPES.get(kind or "", "BYTES"), [count], columns[name])
        for name, kind in kinds.items()
        if failed or name in (wanted or types)
    ]
    return Inference(answer["model"], answer["version"], outputs)


def _options(card: Card, parameters: Mapping[str, Any]) -> dict[str, Any]:
    options = {name: value for name, value in parameters.items() if name not in (*RESERVED, FORMAT)}
    for name, kind in _fields(card).options.items():
        if kind is None and isinstance(value := options.get(name), str) and value[:1] in ("[", "{"):
            options[name] = _decoded(name, value.encode(), None)
    return options


def _files(columns: Mapping[str, list[Any]]) -> list[tuple[str, bytes]]:
    if set(columns) != {FILE, FILE_NAME} or any(type(c[0]) is not bytes for c in columns.values()):
        raise BadInput(f"files go in two BYTES tensors, {FILE_NAME} and {FILE}, and no others")
    names = (_decoded(FILE_NAME, name, "string") or "upload" for name in columns[FILE_NAME])
    return list(zip(names, columns[FILE], strict=True))


def _records(card: Card, columns: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    types = _fields(card).given
    for name in columns:
        if name not in types:
            raise BadInput(unknown("input", name, [*types, FILE, FILE_NAME]))
    for row in zip(*columns.values(), strict=True):
        yield {n: _decoded(n, value, types[n]) for n, value in zip(columns, row, strict=True)}


def _decoded(name: str, value: Any, kind: str | None) -> Any:
    if isinstance(value, list):
        return [_decoded(name, element, "string") for element in value]
    try:
        if isinstance(value, bytes):
            return value.decode() if kind else orjson.loads(value)
    except ValueError:
        raise BadInput(f"{name} must hold {'UTF-8 text' if kind else 'JSON'}") from None
    return value
