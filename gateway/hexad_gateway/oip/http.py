"""The Open Inference Protocol over HTTP, under /v2, with the binary tensor extension."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import orjson
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from hexad.errors import BadInput
from hexad.io import wire
from hexad.schema import Schema, explain
from hexad.serving import web
from hexad_gateway.dataplane import DataPlane
from hexad_gateway.oip import core
from hexad_gateway.oip.tensors import Tensor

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


def _decode(request: Request, body: bytes) -> tuple[InferenceRequest, list[Tensor]]:
    if request.headers.get("content-encoding", "identity") != "identity":
        raise BadInput("compressed requests are not taken; send a gzipped file as a tensor instead")
    length = request.headers.get(HEADER_LENGTH, "")
    at = int(length) if length.isdecimal() else len(body)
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


def _encode(call: InferenceRequest, result: core.Inference) -> Response:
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
        return web.json_response(header)
    return Response(
        b"".join([header, *raw]), 200, {HEADER_LENGTH: str(len(header))}, "application/octet-stream"
    )


def _is_small(request: Request) -> bool:
    length = request.headers.get("content-length")
    return length is not None and int(length) <= wire.SMALL


def _model(request: Request) -> str:
    return core.reference(request.path_params["model"], request.path_params.get("version"))


def routes(plane: DataPlane) -> list[Route]:
    async def infer(request: Request) -> Response:
        request = web.limited(request, plane.config.max_body)
        with nullcontext() if _is_small(request) else plane.slots.take():
            call, tensors = _decode(request, await request.body())
            wanted = [output.name for output in call.outputs or []]
            work = core.infer(plane, _model(request), tensors, call.parameters or {}, wanted)
            return _encode(call, await web.while_connected(request, work))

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
