"""The Open Inference Protocol over gRPC, on tritonclient's own stubs."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, aclosing, contextmanager, nullcontext
from functools import wraps
from typing import Any

import grpc
from tritonclient.grpc import service_pb2 as pb
from tritonclient.grpc import service_pb2_grpc

from hexad.errors import BadInput, HexadError, NotFound
from hexad.io import wire
from hexad.models.loaded import as_hexad_error
from hexad.serving import tracing
from hexad.serving.supervisor import address
from hexad_gateway import telemetry
from hexad_gateway.auth import Auth
from hexad_gateway.dataplane import DataPlane
from hexad_gateway.oip import core
from hexad_gateway.oip.tensors import Tensor

FINAL = "triton_final_response"
HEALTH = ("ServerLive", "ServerReady")


def _rpc(method: Callable[[Any, Any], Awaitable[Any]]) -> Callable[[Any, Any, Any], Awaitable[Any]]:
    @wraps(method)
    async def answer(self: "Servicer", request: Any, context: Any) -> Any:
        try:
            with self.observed(method.__name__, request, context):
                return await method(self, request)
        except HexadError as error:
            return await _abort(context, error)

    return answer


async def _abort(context: Any, error: HexadError) -> None:
    # The message travels in a header, which clients limit.
    await context.abort(grpc.StatusCode[error.grpc], str(error)[:2000], context.trailing_metadata())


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
    model = core.reference(request.model_name, request.model_version)
    parameters = {
        name: value for name, p in request.parameters.items() for _, value in p.ListFields()
    }
    return model, _tensors(request), parameters, [output.name for output in request.outputs]


def _response(request: Any, result: core.Inference) -> Any:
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
    def __init__(self, plane: DataPlane, access: Auth) -> None:
        self._plane, self._access = plane, access

    def _admit(self, metadata: Mapping[str, str]) -> None:
        self._access.owner(metadata.get("authorization", "").encode())

    @contextmanager
    def observed(self, method: str, request: Any, context: Any) -> Iterator[None]:
        """One call, which needs a key. Whatever it raises comes out as a HexadError."""
        metadata, status = dict(context.invocation_metadata()), 499
        request_id, began = telemetry.begin(metadata.get(wire.ID_HEADER, ""))
        context.set_trailing_metadata(((wire.ID_HEADER, request_id),))
        try:
            with tracing.span(method, metadata):
                if method not in HEALTH:
                    self._admit(metadata)
                yield
            status = 200
        except Exception as error:
            status = (problem := as_hexad_error(error)).status
            raise problem from None
        finally:
            telemetry.end(self._plane, method, getattr(request, "model_name", ""), status, began)

    @_rpc
    async def ServerLive(self, _: Any) -> Any:
        return pb.ServerLiveResponse(live=True)

    @_rpc
    async def ServerReady(self, _: Any) -> Any:
        return pb.ServerReadyResponse(ready=await self._plane.ready())

    @_rpc
    async def ServerMetadata(self, _: Any) -> Any:
        return pb.ServerMetadataResponse(**core.SERVER)

    @_rpc
    async def ModelReady(self, request: Any) -> Any:
        try:
            ready = await self._plane.model_ready(core.reference(request.name, request.version))
        except NotFound:
            ready = False  # as over HTTP, where the client takes any refusal for "no"
        return pb.ModelReadyResponse(ready=ready)

    @_rpc
    async def ModelMetadata(self, request: Any) -> Any:
        card = await self._plane.card(core.reference(request.name, request.version), fresh=True)
        return pb.ModelMetadataResponse(**core.metadata(card))

    def _slot(self, request: Any) -> AbstractContextManager[None]:
        return nullcontext() if request.ByteSize() <= wire.SMALL else self._plane.slots.take()

    @_rpc
    async def ModelInfer(self, request: Any) -> Any:
        with self._slot(request):
            return _response(request, await core.infer(self._plane, *_call(request)))

    async def ModelStreamInfer(
        self, requests: AsyncIterator[Any], context: Any
    ) -> AsyncIterator[Any]:
        try:
            self._admit(dict(context.invocation_metadata()))
        except HexadError as error:
            await _abort(context, error)
        async with aclosing(core.Sequences(self._plane)) as sequences:
            async for request in requests:
                try:
                    with self.observed("ModelStreamInfer", request, context), self._slot(request):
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
        self, request: Any, sequences: core.Sequences
    ) -> AsyncGenerator[tuple[core.Inference, bool]]:
        call = _call(request)

        async def of_session() -> AsyncGenerator[tuple[core.Inference, bool]]:
            yield await sequences.infer(*call), True

        live = call[2].get(core.SEQUENCE)
        return of_session() if live else core.infer_stream(self._plane, *call)


async def start_server(plane: DataPlane, access: Auth) -> Any:
    config = plane.config
    limit = min(config.max_body, 2**31 - 1)
    # Without the second, two gateways could share a port and each get some of the calls.
    server = grpc.aio.server(
        options=[("grpc.max_receive_message_length", limit), ("grpc.so_reuseport", 0)]
    )
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(Servicer(plane, access), server)
    server.add_insecure_port(address(config.host, config.grpc_port))
    await server.start()
    return server
