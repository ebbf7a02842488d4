"""The Open Inference Protocol over HTTP, under /v2, with the binary tensor extension."""

from typing import Any

import msgspec
import orjson
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, request_response
from starlette.types import Scope

from hexad.errors import BadInput
from hexad.serving import web
from hexad_gateway.dataplane import DataPlane
from hexad_gateway.oip import core
from hexad_gateway.oip.tensors import Tensor
from hexad_gateway.rest import JSON, Answer, SmallRequests, large_answer, read_body

HEADER_LENGTH = "inference-header-content-length"
_HEADER_LENGTH = HEADER_LENGTH.encode()


class TensorParameters(msgspec.Struct):
    """How a tensor is sent, or is to be."""

    binary_data: bool | None = None
    binary_data_size: int | None = None


class RequestedOutput(msgspec.Struct):
    """A tensor that the answer is to have."""

    name: str
    parameters: TensorParameters | None = None


class InputTensor(msgspec.Struct):
    """A field of the records, which the first axis counts."""

    name: str
    datatype: str
    shape: list[int]
    data: list[Any] = []
    parameters: TensorParameters | None = None


class InferenceRequest(msgspec.Struct):
    """The protocol's request: a tensor for each field, and options as its parameters."""

    inputs: list[InputTensor]
    id: str | None = None
    parameters: dict[str, Any] | None = None
    outputs: list[RequestedOutput] | None = None


_parse = msgspec.json.Decoder(InferenceRequest).decode  # in a third of pydantic's time


def _decode(headers: dict[bytes, bytes], body: bytes) -> tuple[InferenceRequest, core.Call]:
    if headers.get(b"content-encoding", b"identity") != b"identity":
        raise BadInput("compressed requests are not taken; send a gzipped file as a tensor instead")
    length = headers.get(_HEADER_LENGTH, b"")
    at, tensors = int(length) if length.isdigit() else len(body), []
    try:
        given = _parse(body[:at])
    except (ValueError, RecursionError) as error:
        raise BadInput(f"the body is not an inference request: {error}") from None
    for x in given.inputs:
        if x.parameters and (size := x.parameters.binary_data_size) is not None:
            tensors.append(Tensor.from_binary(x.name, x.datatype, x.shape, body[at : at + size]))
            at += size
        else:
            tensors.append(Tensor.from_json(x.name, x.datatype, x.shape, x.data))
    if at != len(body):
        raise BadInput(f"the binary sizes add up to {at} bytes, but the body has {len(body)}")
    wanted = [output.name for output in given.outputs] if given.outputs else ()
    return given, core.Call(tensors, given.parameters or {}, wanted, len(body))


def _encode(given: InferenceRequest, result: core.Inference) -> Answer:
    default = given.parameters and given.parameters.get("binary_data_output")
    choices: dict[str, Any] = {}
    if given.outputs:
        asked = {x.name: x.parameters and x.parameters.binary_data for x in given.outputs}
        choices = {name: default if choice is None else choice for name, choice in asked.items()}
        default = default or any(choices.values())  # an `error` that was not asked for follows them
    outputs, raw = [], []
    for tensor in result.outputs:
        output: dict[str, Any] = {
            "name": tensor.name,
            "datatype": tensor.datatype,
            "shape": tensor.shape,
        }
        if choices.get(tensor.name, default):
            raw.append(binary := tensor.binary())
            output["parameters"] = {"binary_data_size": len(binary)}
        else:
            output["data"] = tensor.json()
        outputs.append(output)
    answer = {"model_name": result.model, "model_version": result.version, "outputs": outputs}
    header = orjson.dumps(answer | {"id": given.id} if given.id else answer)
    if not raw:
        return header, JSON
    headers = {HEADER_LENGTH: str(len(header)), "content-type": "application/octet-stream"}
    return b"".join([header, *raw]), headers


def _model(scope: Scope) -> str:
    return core.reference(scope["path_params"]["model"], scope["path_params"].get("version"))


def routes(plane: DataPlane) -> list[Route]:
    """Inference, health and metadata."""

    async def answer(scope: Scope, body: bytes) -> Answer:
        given, call = await plane.convert(len(body), _decode, scope["named"], body)
        del body
        result = await core.infer(plane, _model(scope), call)
        return await plane.convert(result.size, _encode, given, result)

    async def infer(request: Request) -> Response:
        body = await read_body(plane, request, plane.config.max_body)

        async def in_turn() -> Answer:
            async with plane.turn(_model(request.scope), body.tell()):
                return await answer(request.scope, web.contents(body))

        return large_answer(plane, request, *await web.while_connected(request, in_turn()))

    async def server(_: Request) -> Response:
        return web.json_response(core.SERVER)

    async def live(_: Request) -> Response:
        return web.json_response({"live": True})

    async def ready(_: Request) -> Response:
        is_ready = await plane.ready()
        return web.json_response({"ready": is_ready}, 200 if is_ready else 503)

    async def model(request: Request) -> Response:
        return web.json_response(core.metadata(await plane.card(_model(request.scope), fresh=True)))

    async def model_ready(request: Request) -> Response:
        is_ready = await plane.model_ready(_model(request.scope))
        body = {"name": request.path_params["model"], "ready": is_ready}
        return web.json_response(body, 200 if is_ready else 503)

    found, inference = [], SmallRequests(plane, answer, request_response(infer))
    for path in ("/v2/models/{model}", "/v2/models/{model}/versions/{version}"):
        found.append(Route(f"{path}/infer", inference, methods=["POST"]))
        found += [Route(path, model), Route(f"{path}/ready", model_ready)]
    health = Route("/v2/health/live", live), Route("/v2/health/ready", ready)
    return [*found, Route("/v2", server), *health]
