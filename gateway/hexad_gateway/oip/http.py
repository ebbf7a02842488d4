"""The Open Inference Protocol over HTTP, under /v2, with the binary tensor extension."""

from collections.abc import Iterator
from typing import IO, Any

import orjson
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hexad.errors import BadInput
from hexad.schema import Schema, explain
from hexad.serving import web
from hexad_gateway.dataplane import DataPlane
from hexad_gateway.oip import core
from hexad_gateway.oip.tensors import Tensor
from hexad_gateway.rest import JSON, large_answer, read_body

HEADER_LENGTH = "inference-header-content-length"


class _Parameters(Schema):
    binary_data: bool | None = None
    binary_data_size: int | None = None


class _Output(Schema):
    name: str
    parameters: _Parameters | None = None


class _Input(_Output):
    datatype: str
    shape: list[int]
    data: list[Any] = []


class InferenceRequest(Schema):
    """The protocol's request: a tensor for each field, and options as its parameters."""

    id: str | None = None
    parameters: dict[str, Any] | None = None
    inputs: list[_Input]
    outputs: list[_Output] | None = None


def _flat(data: list[Any], datatype: str) -> Iterator[Any]:
    for element in data:
        if isinstance(element, list):
            yield from _flat(element, datatype)
        else:
            yield element.encode() if datatype == "BYTES" and isinstance(element, str) else element


def _decode(request: Request, file: IO[bytes]) -> tuple[InferenceRequest, list[Tensor]]:
    headers = request.scope["named"]
    if headers.get(b"content-encoding", b"identity") != b"identity":
        raise BadInput("compressed requests are not taken; send a gzipped file as a tensor instead")
    body, length = web.contents(file), headers.get(HEADER_LENGTH.encode(), b"")
    at = int(length) if length.isdigit() else len(body)
    try:
        call = InferenceRequest.model_validate_json(body[:at])
    except ValidationError as error:
        raise BadInput(explain(error)) from None
    tensors = []
    for given in call.inputs:
        if given.parameters and (size := given.parameters.binary_data_size) is not None:
            tensors.append(
                Tensor.from_binary(given.name, given.datatype, given.shape, body[at : at + size])
            )
            at += size
        else:
            tensors.append(
                Tensor(
                    given.name, given.datatype, given.shape, list(_flat(given.data, given.datatype))
                )
            )
    if at != len(body):
        raise BadInput(f"the binary sizes add up to {at} bytes, but the body has {len(body)}")
    return call, tensors


def _encode(call: InferenceRequest, result: core.Inference) -> tuple[bytes, dict[str, str]]:
    default = (call.parameters or {}).get("binary_data_output", False)
    asked = {o.name: o.parameters and o.parameters.binary_data for o in call.outputs or []}
    choices = {name: default if choice is None else choice for name, choice in asked.items()}
    default = default or any(choices.values())  # an `error` that was not asked for follows the rest
    outputs, raw = [], []
    for tensor in result.outputs:
        output: dict[str, Any] = {
            "name": tensor.name,
            "datatype": tensor.datatype,
            "shape": tensor.shape,
        }
        if choices.get(tensor.name, default):
            raw.append(tensor.binary())
            output["parameters"] = {"binary_data_size": len(raw[-1])}
        else:
            try:
                output["data"] = [x.decode() if isinstance(x, bytes) else x for x in tensor.data]
            except UnicodeDecodeError:
                raise BadInput(f"{tensor.name} is not text; ask for it with binary_data") from None
        outputs.append(output)
    names = {"model_name": result.model, "model_version": result.version}
    header = orjson.dumps({**names, **({"id": call.id} if call.id else {}), "outputs": outputs})
    if not raw:
        return header, JSON
    binary = {HEADER_LENGTH: str(len(header)), "content-type": "application/octet-stream"}
    return b"".join([header, *raw]), binary


def _model(request: Request) -> str:
    return core.reference(request.path_params["model"], request.path_params.get("version"))


def routes(plane: DataPlane) -> list[Route]:
    """Health, metadata and inference."""

    async def infer(request: Request) -> Response:
        body, model = await read_body(plane, request, plane.config.max_body), _model(request)

        async def answer(size: int) -> tuple[bytes, dict[str, str]]:
            async with plane.turn(model, size):
                given, tensors = await plane.convert(size, _decode, request, body)
                wanted = [output.name for output in given.outputs or []]
                call = core.Call(tensors, given.parameters or {}, wanted, size)
                result = await core.infer(plane, model, call)
                return await plane.convert(result.size, _encode, given, result)

        content, headers = await web.while_connected(request, answer(body.tell()))
        if len(content) > web.PIECE:
            return large_answer(plane, request, content, headers)
        return Response(content, headers=headers)

    async def server(_: Request) -> Response:
        return web.json_response(core.SERVER)

    async def live(_: Request) -> Response:
        return web.json_response({"live": True})

    async def ready(_: Request) -> Response:
        is_ready = await plane.ready()
        return web.json_response({"ready": is_ready}, 200 if is_ready else 503)

    async def model(request: Request) -> Response:
        return web.json_response(core.metadata(await plane.card(_model(request), fresh=True)))

    async def model_ready(request: Request) -> Response:
        is_ready = await plane.model_ready(_model(request))
        body = {"name": request.path_params["model"], "ready": is_ready}
        return web.json_response(body, 200 if is_ready else 503)

    found = [Route("/v2", server), Route("/v2/health/live", live), Route("/v2/health/ready", ready)]
    for path in ("/v2/models/{model}", "/v2/models/{model}/versions/{version}"):
        found.append(Route(f"{path}/infer", infer, methods=["POST"]))
        found += [Route(path, model), Route(f"{path}/ready", model_ready)]
    return found
