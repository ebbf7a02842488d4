"""A domain's service. It does all that needs a task: reading, checking, predicting and writing."""

import asyncio
import hmac
import logging
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp, Scope
from starlette.websockets import WebSocket

from hexad import records, references
from hexad.errors import BadInput, HexadError, Unauthorized, Unavailable
from hexad.files import Upload, numbered
from hexad.io import wire
from hexad.io.writers import Failures, find_writer
from hexad.models import registry
from hexad.models.store import Bundle
from hexad.serving import (
    bodies,
    calls,
    handover,
    jobs,
    keys,
    logs,
    memory,
    metrics,
    multipart,
    quick_jobs,
    sessions,
    shares,
    web,
)
from hexad.serving.auth import Auth
from hexad.serving.bento import make_service
from hexad.serving.health import watchdog
from hexad.serving.model_pool import ModelPool
from hexad.serving.served import Served, ServedStream
from hexad.settings import settings, split_commas
from hexad.task import Writer

BENTO_API = "/predict"
CHUNKS_AT_ONCE = 2  # of one key's live sessions
log = logging.getLogger(__name__)


def domain_service(name: str) -> Any:
    """The BentoML service for the tasks of the package that has this entry in `hexad.services`."""
    service = ServiceApp(name)
    return make_service(name, service.app, f"serve,tables,{name.replace('_', '-')}", service.answer)


def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="hexad-")


class _Unready(Unavailable):
    status = wire.UNREADY


class _App(web.App):
    key = b""
    api_keys: Auth | None = None

    def admit(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        logs.request_id.set(headers.get(wire.ID_HEADER))
        if scope["path"] == BENTO_API:
            self._admit_client(headers.get("authorization", ""))
        elif self._is_service_key(headers.get(wire.KEY_HEADER, "")):
            shares.caller.set(headers.get(wire.CALLER_HEADER, ""))
        else:
            raise Unauthorized("a service takes calls only from its gateway")
        if watchdog.failure:
            raise (Unavailable if scope["path"] == BENTO_API else _Unready)(watchdog.failure)

    def _is_service_key(self, given: str) -> bool:
        return bool(self.key) and hmac.compare_digest(given.encode(), self.key)

    def _admit_client(self, authorization: str) -> None:
        shares.caller.set("")
        if self._is_service_key(authorization.partition(" ")[2]):
            return
        if not self.api_keys:
            raise Unauthorized(
                "send the header Authorization: Bearer KEY, with this service's HEXAD_SERVICE_KEY "
                "(by default in HEXAD_HOME/service-key), or start it with HEXAD_API_KEYS"
            )
        self.api_keys.owner(authorization.encode())


class ServiceApp:
    """One service's routes, for a gateway and for BentoML's clients, as the ASGI `app`."""

    def __init__(self, service: str) -> None:
        self._config, self._pool, self._workers = settings(), ModelPool(service), jobs.Workers()
        self._slots = shares.Slots(self._config.large_requests)
        self._turns = shares.Turns(self._config.queue_seconds)
        self._threads = ThreadPoolExecutor(self._config.large_requests + self._config.sessions)
        routes = [
            Route("/models/{model}/merged", self._merged, methods=["POST"]),
            Route("/models/{model}/predict", self._predict, methods=["POST"]),
            Route("/models/{model}/stream", self._stream, methods=["POST"]),
            Route("/models/{model}/ready", self._ready),
            Route("/models/{model}/check", self._check, methods=["POST"]),
            Route("/models/{model}/job", self._job, methods=["POST"]),
            Route("/models/{model}/columns", self._columns, methods=["POST"]),
            Route(BENTO_API, self._bento_predict, methods=["POST"]),
            Route("/models", self._catalog),
            Route("/health", self._health),
            Route("/metrics", self._metrics),
            WebSocketRoute("/models/{model}/session", self._session),
        ]
        self.app = _App(routes=routes, lifespan=self._lifespan)

    @asynccontextmanager
    async def _lifespan(self, _: Starlette) -> AsyncIterator[None]:
        self.app.key = keys.service_key().encode()
        if split_commas(self._config.api_keys.get_secret_value()):
            self.app.api_keys = Auth(self._config)
        for name in self._pool.preloaded() if self._config.preload else ():
            try:
                await self._pool.get(name)
            except HexadError as error:
                log.error("%s was not loaded: %s", name, error)
        loops = (
            self._pool.keep_to_budget(),
            self._workers.monitor(),
            watchdog.monitor(),
            memory.keep_trimmed(),
        )
        tasks = [*map(asyncio.create_task, loops)]
        yield
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    async def _health(self, _: Request) -> Response:
        return Response()

    async def _metrics(self, _: Request) -> Response:
        return Response(metrics.own())

    async def _check(self, request: Request) -> Response:
        """Refuse a job's options or format before it is accepted, and say what it is to keep."""
        given = web.parse_object(await request.body(), "the body")
        bundle = self._pool.bundle(request.path_params["model"])
        return web.json_response(await asyncio.to_thread(self._pinned, bundle, given))

    def _pinned(self, bundle: Bundle, given: dict[str, Any]) -> dict[str, Any]:
        manifest = bundle.manifest
        task = registry.load_task(manifest.task)
        in_use = references.InUse(task.options.parse(given["options"]))
        find_writer(task, manifest.name, manifest.version, given["format"])
        for reference in in_use.values.values():
            references.keep_for_job(reference)
        return {
            "model": manifest.name,
            "version": manifest.version,
            "task": manifest.task,
            "shipped": not bundle.folder.is_relative_to(self._config.home / "models"),
            "references": in_use.values,
        }

    async def _job(self, request: Request) -> ASGIApp:
        model = request.path_params["model"]
        if "quick" in request.query_params:
            body = await request.body()  # the gateway sends only small jobs so
            served, folder = await self._pool.get(model), web.hold(request, _folder())
            read = partial(quick_jobs.read, served.model, body, Path(folder))
            if job := await web.run_to_end(self._threads, read):
                frames = quick_jobs.frames(served, job, self._threads)
                return web.Streamed(frames, "application/octet-stream")
        return self._workers.answer(model, request)

    async def _columns(self, request: Request) -> Response:
        """The names of the columns of a form's first file."""
        request = web.limited(request, self._config.max_body + 2**20)
        web.hold(request, self._slots.take())
        if not multipart.is_form(request):
            raise BadInput("send the table as a form, as in curl -F files=@table.csv")
        sources, _ = await multipart.of_form(request, Path(web.hold(request, _folder())))
        names = await web.run_to_end(self._threads, partial(records.column_names, sources[0]))
        return web.json_response({"columns": names})

    async def _catalog(self, _: Request) -> Response:
        return web.json_response(await asyncio.to_thread(self._pool.catalog))

    async def _ready(self, request: Request) -> Response:
        await self._pool.get(request.path_params["model"])
        return Response()

    async def _merged(self, request: Request) -> Response:
        """Small JSON requests that the gateway packed together. Each answer follows its status."""
        requests = wire.unpack(await web.limited(request, 2**24).body())
        served = await self._pool.get(request.path_params["model"])
        answers = calls.answer_small(served, requests, self._config.max_records)
        return Response(wire.pack(await web.while_connected(request, answers)))

    async def _bento_predict(self, request: Request) -> Response:
        if request.headers.get("content-type", "").partition(";")[0].lower() != "application/json":
            raise BadInput("`predict` takes only application/json; send files through a gateway")
        request = web.limited(request, self._config.max_body)
        if int(request.headers.get("content-length", wire.SMALL + 1)) > wire.SMALL:
            web.hold(request, self._slots.take())
        body = web.contents(await web.spooled_body(request))
        return web.json_response(await web.while_connected(request, self.answer(body)))

    async def answer(self, call: bytes) -> bytes:
        """The JSON that answers a call to BentoML's `predict`."""
        name, body = bodies.without_model(call)
        served, most = await self._pool.get(name), self._config.max_records
        if len(body) <= wire.SMALL:
            (answer,) = await calls.answer_small(served, [body], most)
            if not answer.startswith(b"200"):
                raise HexadError.from_json(web.parse_object(answer[3:], "the error")["error"])
            return answer[3:]
        model, out = served.model, BytesIO()
        writer = find_writer(type(model.task), model.name, model.version, "json")
        read = partial(calls.json_call, served, body, most)
        await self._in_turn(served, read, shares.size_class(len(body)), writer, out)
        return out.getvalue()

    async def _in_turn(
        self,
        served: Served,
        read: Callable[[], calls.Call],
        size: int,
        writer: Writer,
        out: IO[bytes],
    ) -> Failures:
        async with self._turns.take((served.model.name, size), shares.AT_ONCE[size]):
            most = self._config.max_records
            return await calls.answer_large(served, read, size, most, writer, out, self._threads)

    async def _stream(self, request: Request) -> Response:
        """A JSON request, answered with the lines that `wire` describes."""
        body = await web.limited(request, self._config.max_body).body()
        served = await self._pool.get(request.path_params["model"])
        if not isinstance(served, ServedStream):
            raise BadInput(f"{served.model.name} does not stream")
        call = calls.json_call(served, body, wire.MOST_STREAMED)
        return web.Streamed(calls.stream_events(served, *call), "application/jsonl")

    async def _session(self, socket: WebSocket) -> None:
        """Its state lives as long as the connection, which the gateway counts."""

        async def answer(message: bytes) -> bytes:
            kind = "session", shares.size_class(len(message))
            async with self._turns.take(kind, CHUNKS_AT_ONCE):
                return await web.run_to_end(self._threads, partial(session.answer, message))

        await socket.accept()
        try:
            session = sessions.Session((await self._pool.get(socket.path_params["model"])).model)
        except HexadError as error:
            await sessions.refuse(socket, error)
        else:
            await sessions.converse(socket, answer)

    async def _predict(self, request: Request) -> Response:
        """One request of any size. It waits for its turn on disk, where its answer goes too."""
        request = web.limited(request, self._config.max_body + 2**20)  # the gateway may repack it
        web.hold(request, self._slots.take())
        served = await self._pool.get(request.path_params["model"])
        model, form = served.model, request.query_params.get("format", "json")
        writer = find_writer(type(model.task), model.name, model.version, form)
        read, size = await self._receive(request, served)
        out = web.hold(request, web.spool())
        failed = await web.while_connected(request, self._in_turn(served, read, size, writer, out))
        headers = wire.failure_headers(failed.count, failed.messages)
        headers |= {"content-type": writer.media_type, wire.VERSION_HEADER: model.version}
        return web.Spooled(out, headers)

    async def _receive(
        self, request: Request, served: Served
    ) -> tuple[Callable[[], calls.Call], int]:
        """What reads the request's records from disk, and its size class."""
        if shared := handover.accept(request.headers):
            named = web.parse_object(await request.body(), "the body")
            sources, given = numbered(shared, named["labels"], Upload()), named["options"]
        elif not multipart.is_form(request):
            body, most = await web.spooled_body(request), self._config.max_records
            size = shares.size_class(body.tell())
            return lambda: calls.json_call(served, web.contents(body), most), size
        else:
            folder = web.hold(request, _folder())
            sources, given = await multipart.of_form(request, Path(folder))
        options = served.model.task.options.parse(given)
        size = await web.run_to_end(self._threads, partial(calls.unpacked_size, sources))
        return lambda: (served.model.task.read(sources, options), options), shares.size_class(size)
