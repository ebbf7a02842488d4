"""The Open Inference Protocol over gRPC, on tritonclient's own stubs."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, aclosing, closing, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import grpc
from tritonclient.grpc import service_pb2 as pb
from tritonclient.grpc import service_pb2_grpc

from hexad.errors import BadInput, HexadError, NotFound, TimedOut
from hexad.io import tls, wire
from hexad.models.loaded import as_hexad_error
from hexad.serving import sessions, tracing
from hexad.serving.auth import Auth
from hexad.serving.supervisor import address
from hexad_gateway import telemetry
from hexad_gateway.dataplane import DataPlane
from hexad_gateway.oip import core
from hexad_gateway.oip.tensors import Tensor
from hexad_gateway.oip.uploads import Upload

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


def _model(request: Any) -> str:
    return core.reference(request.model_name, request.model_version)


def _call(request: Any, size: int) -> core.Call:
    parameters = {
        name: value for name, p in request.parameters.items() for _, value in p.ListFields()
    }
    return core.Call(_tensors(request), parameters, [x.name for x in request.outputs], size)


def _has_more(request: Any) -> bool:
    return core.MORE in request.parameters and any(
        value for _, value in request.parameters[core.MORE].ListFields()
    )


class _Requests:
    """A stream's requests. It is `midway` while the last one said that its files go on."""

    def __init__(self, context: Any, sequences: core.Sequences) -> None:
        self._context, self._sequences, self.midway = context, sequences, False
        self._reading: asyncio.Future[Any] | None = None

    async def next(self) -> Any:
        """The next, or None at the end. If it is long in coming, sessions give up their places."""
        ending = asyncio.create_task(self._end_when_idle()) if self._sequences else None
        try:
            # A read that is cancelled spoils the call, so one that timed out is taken up again.
            self._reading = self._reading or asyncio.ensure_future(self._context.read())
            request, self._reading = await asyncio.shield(self._reading), None
        finally:
            if ending:
                ending.cancel()
        self.midway = request is not grpc.aio.EOF and _has_more(request)
        return None if request is grpc.aio.EOF else request

    async def _end_when_idle(self) -> None:
        await asyncio.sleep(sessions.IDLE_SECONDS)
        await self._sequences.aclose()

    def close(self) -> None:
        """Stop reading."""
        if self._reading:
            self._reading.cancel()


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


def _failure(request: Any, error: HexadError) -> Any:
    ended = {"id": request.id, "parameters": {FINAL: {"bool_param": True}}}
    return pb.ModelStreamInferResponse(error_message=str(error), infer_response=ended)


class Servicer(service_pb2_grpc.GRPCInferenceServiceServicer):  # type: ignore[misc]
    """The protocol's methods, on a data plane."""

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
        """That the gateway answers."""
        return pb.ServerLiveResponse(live=True)

    @_rpc
    async def ServerReady(self, _: Any) -> Any:
        """Whether every service does."""
        return pb.ServerReadyResponse(ready=await self._plane.ready())

    @_rpc
    async def ServerMetadata(self, _: Any) -> Any:
        """Its name, version and extensions."""
        return pb.ServerMetadataResponse(**core.SERVER)

    @_rpc
    async def ModelReady(self, request: Any) -> Any:
        """Whether a model can be loaded."""
        try:
            ready = await self._plane.model_ready(core.reference(request.name, request.version))
        except NotFound:
            ready = False  # as over HTTP, where the client takes any refusal for "no"
        return pb.ModelReadyResponse(ready=ready)

    @_rpc
    async def ModelMetadata(self, request: Any) -> Any:
        """A model's versions and tensors."""
        card = await self._plane.card(core.reference(request.name, request.version), fresh=True)
        return pb.ModelMetadataResponse(**core.metadata(card))

    async def ModelInfer(self, request: Any, context: Any) -> Any:
        """The answer to one request. If either is large, it holds a slot until it is sent."""
        plane = self._plane

        def take_slot() -> None:
            (held := ExitStack()).enter_context(plane.slots.take())
            context.add_done_callback(lambda _: held.close())

        try:
            with self.observed("ModelInfer", request, context):
                if (size := request.ByteSize()) > wire.SMALL:
                    take_slot()
                async with plane.turn(model := _model(request), size):
                    call = await plane.convert(size, _call, request, size)
                    answer = await core.infer(plane, model, call)
                if size <= wire.SMALL and answer.size > wire.LARGE_ANSWER:
                    take_slot()
                return _response(request, answer)
        except HexadError as error:
            return await _abort(context, error)

    async def ModelStreamInfer(self, _: AsyncIterator[Any], context: Any) -> None:
        """Answer each request in turn. An error is that request's last answer."""
        try:
            self._admit(dict(context.invocation_metadata()))
        except HexadError as error:
            await _abort(context, error)
        async with aclosing(core.Sequences(self._plane)) as sequences:
            with closing(_Requests(context, sequences)) as requests:
                while (request := await requests.next()) is not None:
                    try:
                        with self.observed("ModelStreamInfer", request, context):
                            await self._stream(request, requests, sequences, context)
                    except Exception as error:
                        await context.write(_failure(request, as_hexad_error(error)))
                        while requests.midway:  # or the rest of a file would pass for all of it
                            await requests.next()

    async def _gathered(self, request: Any, requests: _Requests, upload: Upload) -> core.Call:
        """The call that a run of requests with `more`, and then one without, makes up."""
        plane, seconds = self._plane, self._plane.config.idle_seconds
        await plane.card(_model(request))  # refuse an unknown model before the upload, not after

        def keep(request: Any) -> core.Call:
            upload.add(core.pieces(call := _call(request, 0)))
            return call

        call = first = await plane.convert(request.ByteSize(), keep, request)
        while requests.midway:
            try:
                request = await asyncio.wait_for(requests.next(), seconds)
            except TimeoutError:
                raise TimedOut(f"no piece of the files came for {seconds:g} s") from None
            if request is None:
                raise BadInput("the stream ended within a file; send its last piece without `more`")
            call = await plane.convert(request.ByteSize(), keep, request)
        parameters = {**first.parameters, **call.parameters, core.MORE: False}
        wanted = first.wanted or call.wanted
        return core.Call(call.inputs, parameters, wanted, upload.size, upload.files())

    async def _stream(
        self, request: Any, requests: _Requests, live: core.Sequences, context: Any
    ) -> None:
        plane, model, size = self._plane, _model(request), request.ByteSize()
        is_large, call = size > wire.SMALL or requests.midway, None

        async def send(answer: core.Inference, last: bool) -> None:
            if not is_large and answer.size > wire.LARGE_ANSWER:
                held.enter_context(plane.slots.take())
            response = _response(request, answer)
            response.parameters[FINAL].bool_param = last
            await context.write(pb.ModelStreamInferResponse(infer_response=response))

        async with AsyncExitStack() as held:
            if is_large:
                held.enter_context(plane.slots.take())
            if requests.midway:
                upload = held.enter_context(closing(Upload(plane.config.max_body)))
                call, size = await self._gathered(request, requests, upload), upload.size
            await held.enter_async_context(plane.turn(model, size))
            call = call or await plane.convert(size, _call, request, size)
            if call.parameters.get(core.SEQUENCE):
                await send(await live.infer(model, call), True)
                return
            async with aclosing(core.infer_stream(plane, model, call)) as answers:
                async for answer, last in answers:
                    await send(answer, last)


class _WithoutKey(grpc.aio.ServerInterceptor):  # type: ignore[misc]
    """Answers calls that have no key without reading their message, which might be 256 MB."""

    def __init__(self, servicer: Servicer, access: Auth) -> None:
        self._servicer, self._access = servicer, access

    async def intercept_service(self, proceed: Callable[[Any], Awaitable[Any]], call: Any) -> Any:
        authorization = dict(call.invocation_metadata).get("authorization", "")
        if not self._access.refuses(authorization.encode()):
            return await proceed(call)
        name = call.method.rpartition("/")[2]

        async def answer(_: object, context: Any) -> Any:
            method = name if name in HEALTH else "ModelInfer"  # which refuses it
            return await getattr(self._servicer, method)(None, context)

        return grpc.stream_unary_rpc_method_handler(answer, None, lambda x: x.SerializeToString())


async def start_server(plane: DataPlane, access: Auth) -> Any:
    """Listen on HEXAD_GRPC_PORT, with TLS if there is a certificate, and return the server."""
    config = plane.config
    limit = min(config.max_body, 2**31 - 1)
    options = {
        "grpc.max_receive_message_length": limit,
        "grpc.so_reuseport": 0,  # or two gateways could share a port, and each get some calls
        "grpc.keepalive_time_ms": int(1000 * config.idle_seconds),  # drops a client that is frozen
    }
    servicer = Servicer(plane, access)
    server = grpc.aio.server(
        interceptors=[_WithoutKey(servicer, access)], options=[*options.items()]
    )
    service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(servicer, server)
    where = address(config.host, config.grpc_port)
    if files := tls.certificate_files(config):
        certificate, key = (Path(name).read_bytes() for name in files)
        server.add_secure_port(where, grpc.ssl_server_credentials([(key, certificate)]))
    else:
        server.add_insecure_port(where)
    await server.start()
    return server
