"""The Open Inference Protocol in terms of the data plane, for its HTTP and gRPC forms alike.

Each field is a tensor whose first axis counts records, with nested values as JSON in BYTES.
Options are the request's parameters.
"""

from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from io import BytesIO
from itertools import islice
from math import inf, nan
from typing import Any, NamedTuple

import orjson

from hexad.errors import BadInput, HexadError, unknown
from hexad.io import wire
from hexad.schema import plain_type
from hexad.serving.bodies import too_many_records
from hexad.settings import Settings
from hexad_gateway.dataplane import Card, DataPlane, File
from hexad_gateway.oip.tensors import Packed, Tensor
from hexad_gateway.upstream import Ask

SERVER = {"name": "hexad", "version": version("hexad"), "extensions": ["binary_tensor_data"]}
FILE, FILE_NAME, FORMAT, PIECE = "file", "file_name", "format", "delta"
# Parameters that the protocol's clients set for their own ends.
RESERVED = {"binary_data_output", "priority", "timeout", "triton_enable_empty_final_response"}
SEQUENCE, START, END = "sequence_id", "sequence_start", "sequence_end"
MORE = "more"  # says that the call's files go on in the stream's next request
RESERVED |= {SEQUENCE, START, END, FORMAT, MORE}
DATATYPES = {"number": "FP64", "integer": "INT64", "boolean": "BOOL"}
BLANKS = {"string": "", "number": nan, "integer": 0, "boolean": False, None: None}

Columns = dict[str, Sequence[Any]]  # by field: a value for each record
Types = dict[str, str | None]  # by field: a plain JSON type, or None for a nested value


@dataclass(slots=True)
class Call:
    """A request for inference, of `size` bytes. With no outputs `wanted`, it gets them all."""

    inputs: Sequence[Tensor]
    parameters: Mapping[str, Any]
    wanted: Sequence[str]
    size: int
    files: list[File] | None = None  # that came in pieces, in place of the inputs


@dataclass(slots=True)
class Inference:
    """The answer to a `Call`, of about `size` bytes."""

    model: str
    version: str
    outputs: list[Tensor]
    size: int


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
    if call.parameters.get(MORE):
        raise BadInput("files in pieces need gRPC's ModelStreamInfer")
    card = await plane.card(model)
    options, wants_file = _options(card, call.parameters), FORMAT in call.parameters
    types: Types = {FILE: None, "error": None} if wants_file else _fields(card).output
    content = await plane.convert(call.size, _content, card, call, types, options, plane.config)
    if isinstance(content, bytes) and call.size <= wire.SMALL and not wants_file:
        answer = await plane.predict(model, content)
        return await plane.convert(len(answer), _inference, answer, call.wanted, types, len(answer))

    form = str(call.parameters.get(FORMAT, "jsonl"))
    if isinstance(content, bytes):
        reply = await plane.forward(model, BytesIO(content), "application/json", form)
    else:
        reply = await plane.upload(model, content, orjson.dumps(options), form)
    names = {"model": card["model"], "version": reply.headers[wire.VERSION_HEADER]}
    with reply.body as file:
        size, _ = file.tell(), file.seek(0)
        if not wants_file:
            lines = names | {"results": map(orjson.loads, file)}
            return await plane.convert(size, _inference, lines, call.wanted, types, size)
        errors = [message.encode() for message in orjson.loads(reply.headers[wire.ERRORS_HEADER])]
        outputs = [
            Tensor(FILE, "BYTES", [1], [file.read()]),
            Tensor("error", "BYTES", [len(errors)], errors),
        ]
    return Inference(names["model"], names["version"], outputs, size)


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
    records = _records(card, call, _columns(call, types, wire.MOST_STREAMED))
    body = _body(records, _options(card, call.parameters))
    async with aclosing(await plane.stream(model, body)) as events:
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
            answer = orjson.loads(await self._open[key][1](_as_json(message)))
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


def _columns(call: Call, types: Types, most: float) -> Columns:
    for name in call.wanted:
        if name not in types:
            raise BadInput(unknown("output", name, types))
    columns, counts = {}, set()
    for tensor in call.inputs:
        if tensor.shape and tensor.shape[0] > most:
            raise too_many_records(most)
        columns[tensor.name] = tensor.rows()
        counts.add(tensor.shape[0])
    if len(columns) < len(call.inputs) or len(counts) != 1:
        raise BadInput("give each input tensor once, all with the same first axis")
    return columns


def _content(
    card: Card, call: Call, types: Types, options: Mapping[str, Any], config: Settings
) -> bytes | list[File]:
    """What goes to the service: a JSON request, or files."""
    columns = _columns(call, types, config.max_records)
    if FILE not in columns:
        return _body(_records(card, call, columns), options)
    return call.files or [(name, partial(BytesIO, data)) for name, data in _files(columns)]


def pieces(call: Call) -> list[tuple[str, bytes]]:
    """The names and contents in one request of an upload."""
    return _files(_columns(replace(call, wanted=()), {}, inf))


def _chunk(card: Card, call: Call, types: Types) -> dict[str, Any]:
    message, *more = islice(_records(card, call, _columns(call, types, inf)), 2)
    if more:
        raise BadInput("a chunk is one record: give its tensors a first axis of 1")
    return message


def _as_json(value: object) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
    except orjson.JSONEncodeError as error:
        raise BadInput(f"a tensor or a parameter cannot be taken: {error}") from None


def _body(records: Iterator[dict[str, Any]], options: Mapping[str, Any]) -> bytes:
    """A call as JSON, made a record at a time: as objects they would take twenty times as much."""
    body, before = BytesIO(), b'{"inputs":['
    for record in records:
        body.write(before)
        body.write(_as_json(record))
        before = b","
    body.write(b'],"options":%b}' % _as_json(options) if options else b"]}")
    return body.getvalue()


def _inference(given: Any, wanted: Sequence[str], types: Types, size: int = 0) -> Inference:
    """The tensors of a service's answer, which is JSON of `size` bytes or else parsed.

    A failed record holds a blank in every tensor but `id` and `error`.
    """
    answer = orjson.loads(given) if type(given) is bytes else given
    strings, count, failed = Packed if size > wire.SMALL else list, 0, False
    columns: list[tuple[str, str | None, Any]] = [
        (name, types[name], [] if types[name] in DATATYPES else strings())
        for name in (dict.fromkeys([*wanted, "error"]) if wanted else types)
    ]
    for result in answer["results"]:
        count, failed = count + 1, failed or "error" in result
        for name, kind, column in columns:
            if (value := result.get(name)) is None:
                value = BLANKS[kind]
            if kind not in DATATYPES:
                value = value.encode() if kind and type(value) is str else orjson.dumps(value)
            column.append(value)
    # A failure is reported even to a client that did not ask for that tensor.
    outputs = [
        Tensor(name, DATATYPES.get(kind or "", "BYTES"), [count], column)
        for name, kind, column in columns
        if failed or not wanted or name in wanted
    ]
    return Inference(answer["model"], answer["version"], outputs, size)


def _options(card: Card, parameters: Mapping[str, Any]) -> dict[str, Any]:
    options = {}
    for name, value in parameters.items():
        if name not in RESERVED:
            is_nested = _fields(card).options.get(name, "unknown") is None
            is_json = is_nested and isinstance(value, str) and value[:1] in ("[", "{")
            options[name] = _decoded(name, None, value.encode()) if is_json else value
    return options


def _files(columns: Columns) -> list[tuple[str, bytes]]:
    if set(columns) != {FILE, FILE_NAME} or any(type(c[0]) is not bytes for c in columns.values()):
        raise BadInput(f"files go in two BYTES tensors, {FILE_NAME} and {FILE}, and no others")
    names = (_decoded(FILE_NAME, "string", name) or "upload" for name in columns[FILE_NAME])
    return list(zip(names, columns[FILE], strict=True))


def _records(card: Card, call: Call, columns: Columns) -> Iterator[dict[str, Any]]:
    types, values = _fields(card).given, list[Iterable[Any]]()
    for tensor in call.inputs:
        if (name := tensor.name) not in types:
            raise BadInput(unknown("input", name, [*types, FILE, FILE_NAME]))
        rows, is_text = columns[name], tensor.datatype == "BYTES"
        values.append(map(partial(_decoded, name, types[name]), rows) if is_text else rows)
    for row in zip(*values, strict=True):
        yield dict(zip(columns, row, strict=True))


def _decoded(name: str, kind: str | None, value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(name, "string", element) for element in value]
    try:
        if isinstance(value, bytes):
            return value.decode() if kind else orjson.loads(value)
    except ValueError:
        raise BadInput(f"{name} must hold {'UTF-8 text' if kind else 'JSON'}") from None
    return value
