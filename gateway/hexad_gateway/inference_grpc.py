"""The Open Inference Protocol over gRPC, on tritonclient's own stubs."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager, aclosing, nullcontext
from functools import wraps
from typing import Any

import grpc
from tritonclient.grpc import service_pb2 as pb
from tritonclient.grpc import service_pb2_grpc

from hexad.errors import BadInput, NotFound
from hexad.model import as_hexad_error
from hexad.serving import wire
from hexad.serving.processes import address
from hexad_gateway import inference
from hexad_gateway.plane import Plane
from hexad_gateway.tensors import Tensor

FINAL = "triton_final_response"


def _rpc(method: Callable[[Any, Any], Awaitable[Any]]) -> Callable[[Any, Any, Any], Awaitable[Any]]:
    @wraps(method)
    async def answer(self: Any, request: Any, context: Any) -> Any:
        try:
            return await method(self, request)
        except Exception as error:
            problem = as_hexad_error(error)
        # The message travels in a header, which clients limit.
        return await context.abort(grpc.StatusCode[problem.grpc], str(problem)[:2000])

    return answer


def _tensors(request: Any) -> list[Tensor]:
    raw = request.raw_input_contents
    if raw and len(raw) != len(request.inputs):
        raise BadInput("raw_input_contents needs one entry for each input")
    return [
        Tensor.from_binary(x.name, x.datatype, list(x.shape), raw[index])
        if raw
        else Tensor(
            x.name,
            x.datatype,
            list(x.shape),
            [v for _, typed in x.contents.ListFields() for v in typed],
        )
        for index, x in enumerate(request.inputs)
    ]


def _call(request: Any) -> tuple[str, list[Tensor], dict[str, Any], list[str]]:
    model = inference.reference(request.model_name, request.model_version)
    parameters = {
        name: value for name, p in request.parameters.items() for _, value in p.ListFields()
    }
    return model, _tensors(request), parameters, [output.name for output in request.outputs]


def _response(request: Any, result: inference.Inference) -> Any:
    return pb.ModelInferResponse(
        model_name=result.model,
        model_version=result.version,
        id=request.id,
        outputs=[
            {"name": t.name, "datatype": t.datatype, "shape": t.shape} for t in result.outputs
        ],
        raw_output_contents=[tensor.binary() for tensor in result.outputs],
    )


class Servicer(service_pb2_grpc.GRPCInferenceServiceServicer):  # type: ignore[misc]
    def __init__(self, plane: Plane) -> None:
        self._plane = plane

    @_rpc
    async def ServerLive(self, _: Any) -> Any:
        return pb.ServerLiveResponse(live=True)

    @_rpc
    async def ServerReady(self, _: Any) -> Any:
        return pb.ServerReadyResponse(ready=await self._plane.ready())

    @_rpc
    async def ServerMetadata(self, _: Any) -> Any:
        return pb.ServerMetadataResponse(**inference.SERVER)

    @_rpc
    async def ModelReady(self, request: Any) -> Any:
        try:
            ready = await self._plane.model_ready(
                inference.reference(request.name, request.version)
            )
        except NotFound:
            ready = False  # as over HTTP, where the client takes any refusal for "no"
        return pb.ModelReadyResponse(ready=ready)

    @_rpc
    async def ModelMetadata(self, request: Any) -> Any:
        card = await self._plane.card(
            inference.reference(request.name, request.version), fresh=True
        )
        return pb.ModelMetadataResponse(**inference.metadata(card))

    def _slot(self, request: Any) -> AbstractContextManager[None]:
        return nullcontext() if request.ByteSize() <= wire.SMALL else self._plane.slots.take()

    @_rpc
    async def ModelInfer(self, request: Any) -> Any:
        with self._slot(request):
            return _response(request, await inference.infer(self._plane, *_call(request)))

    async def ModelStreamInfer(self, requests: AsyncIterator[Any], _: Any) -> AsyncIterator[Any]:
        async with aclosing(inference.Sequences(self._plane)) as sequences:
            async for request in requests:
                try:
                    with self._slot(request):
                        async with aclosing(self._answers(request, sequences)) as answers:
                            async for answer, last in answers:
                                response = _response(request, answer)
                                response.parameters[FINAL].bool_param = last
                                yield pb.ModelStreamInferResponse(infer_response=response)
                except Exception as error:
                    ended = {"id": request.id, "parameters": {FINAL: {"bool_param": True}}}
                    message = str(as_hexad_error(error))
                    yield pb.ModelStreamInferResponse(error_message=message, infer_response=ended)

    def _answers(
        self, request: Any, sequences: inference.Sequences
    ) -> AsyncGenerator[tuple[inference.Inference, bool]]:
        call = _call(request)

        async def of_session() -> AsyncGenerator[tuple[inference.Inference, bool]]:
            yield await sequences.infer(*call), True

        live = call[2].get(inference.SEQUENCE)
        return of_session() if live else inference.infer_stream(self._plane, *call)


async def start_server(plane: Plane) -> Any:
    config = plane.config
    limit = min(config.max_body, 2**31 - 1)
    # Without the second, two gateways could share a port and each get some of the calls.
    server = grpc.aio.server(
        options=[("grpc.max_receive_message_length", limit), ("grpc.so_reuseport", 0)]
    )
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(Servicer(plane), server)
    server.add_insecure_port(address(config.host, config.grpc_port))
    await server.start()
    return server
