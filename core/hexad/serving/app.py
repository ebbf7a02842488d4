"""A domain's service. It does all that needs a task: reading, checking, predicting and writing."""

import asyncio
import hmac
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import asynccontextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.types import ASGIApp, Scope
from starlette.websockets import WebSocket

from hexad.errors import BadInput, HexadError, Unauthorized
from hexad.io import wire
from hexad.io.writers import Failures, answer, find_writer
from hexad.models import registry
from hexad.models.loaded import Batch, as_hexad_error
from hexad.records import listed_records
from hexad.schema import Options
from hexad.serving import jobs, keys, logs, metrics, multipart, sessions, web
from hexad.serving.bento import make_service
from hexad.serving.model_pool import ModelPool, Served, ServedStream
from hexad.settings import settings
from hexad.task import Record, Result

Call = tuple[Iterable[Record], Options]
log = logging.getLogger(__name__)


def domain_service(name: str) -> Any:
    return make_service(name, ServiceApp(name).app, f"serve,tables,{name.replace('_', '-')}")


class _App(web.App):
    key = b""

    def admit(self, scope: Scope) -> None:
        headers = Headers(scope=scope)
        logs.request_id.set(headers.get(wire.ID_HEADER))
        given = headers.get(wire.KEY_HEADER, "").encode()
        if not (self.key and hmac.compare_digest(given, self.key)):
            raise Unauthorized("a service takes calls only from its gateway")


class ServiceApp:
    def __init__(self, service: str) -> None:
        self.config, self.pool, self.workers = settings(), ModelPool(service), jobs.Workers()
        self.slots = web.Slots(self.config.large_requests)
        self.threads = ThreadPoolExecutor(self.config.large_requests)
        routes = [
            Route("/models/{model}/merged", self.merged, methods=["POST"]),
            Route("/models/{model}/predict", self.predict, methods=["POST"]),
            Route("/models/{model}/stream", self.stream, methods=["POST"]),
            Route("/models/{model}/ready", self.ready),
            Route("/models/{model}/check", self.check, methods=["POST"]),
            Route("/models/{model}/job", self.job, methods=["POST"]),
            Route("/models", self.catalog),
            Route("/health", self.health),
            Route("/metrics", self.metrics),
            WebSocketRoute("/models/{model}/session", self.session),
        ]
        self.app = _App(routes=routes, lifespan=self.lifespan)

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        self.app.key = keys.service_key().encode()
        for name in self.pool.catalog()["cards"] if self.config.preload else ():
            try:
                await self.pool.get(name)
            except HexadError as error:
                log.error("%s was not loaded: %s", name, error)
        chores = [*map(asyncio.create_task, (self.pool.keep_to_budget(), self.workers.tend()))]
        yield
        for chore in chores:
            chore.cancel()
        await asyncio.wait(chores)

    async def health(self, _: Request) -> Response:
        return Response()

    async def metrics(self, _: Request) -> Response:
        return Response(metrics.own())

    async def check(self, request: Request) -> Response:
        """Refuse a job's options or format before it is accepted, and name its model's version."""
        given = web.parse_object(await request.body(), "the body")
        manifest = self.pool.bundle(request.path_params["model"]).manifest
        task = await asyncio.to_thread(registry.load_task, manifest.task)
        task.options.parse(given["options"])
        find_writer(task, manifest.name, manifest.version, given["format"])
        return web.json_response({"model": manifest.name, "version": manifest.version})

    async def job(self, request: Request) -> ASGIApp:
        bundle = self.pool.bundle(request.path_params["model"])
        return self.workers.answer(bundle.folder, request)

    async def catalog(self, _: Request) -> Response:
        return web.json_response(await asyncio.to_thread(self.pool.catalog))

    async def ready(self, request: Request) -> Response:
        await self.pool.get(request.path_params["model"])
        return Response()

    async def merged(self, request: Request) -> Response:
        """Small JSON requests that the gateway packed together. Each answer follows its status."""
        bodies = wire.unpack(await web.limited(request, 2**24).body())
        served = await self.pool.get(request.path_params["model"])
        answers = _answer_small(served, bodies)
        return Response(wire.pack(await web.while_connected(request, answers)))

    async def stream(self, request: Request) -> Response:
        """A JSON request, answered with the lines that `wire` describes."""
        body = await web.limited(request, self.config.max_body).body()
        served = await self.pool.get(request.path_params["model"])
        if not isinstance(served, ServedStream):
            raise BadInput(f"{served.model.name} does not stream")
        return web.Streamed(_events(served, *_json_call(served, body)), "application/jsonl")

    async def session(self, socket: WebSocket) -> None:
        """Its state lives as long as the connection, which the gateway counts."""
        await socket.accept()
        try:
            session = sessions.Session((await self.pool.get(socket.path_params["model"])).model)
        except HexadError as error:
            await sessions.refuse(socket, error)
        else:
            await sessions.converse(socket, lambda x: asyncio.to_thread(session.answer, x))

    async def predict(self, request: Request) -> Response:
        """One request of any size, read and written in a thread so that others are not held up."""
        request = web.limited(request, self.config.max_body + 2**20)  # the gateway may repack it
        with self.slots.take():
            served = await self.pool.get(request.path_params["model"])
            if not multipart.is_form(request):
                body = await request.body()
                return await self._in_thread(request, served, lambda: _json_call(served, body))
            with TemporaryDirectory(prefix="hexad-") as folder:
                sources, given = await multipart.of_form(request, Path(folder))
                task = served.model.task
                options = task.options.parse(given)
                return await self._in_thread(
                    request, served, lambda: (task.read(sources, options), options)
                )

    async def _in_thread(
        self, request: Request, served: Served, read: Callable[[], Call]
    ) -> Response:
        model, loop, left = served.model, asyncio.get_running_loop(), Future[None]()
        form = request.query_params.get("format", "json")
        writer = find_writer(type(model.task), model.name, model.version, form)

        def results(records: Iterable[Record], options: Options) -> Iterator[Result[Any, Any]]:
            for index, (batch, cost) in enumerate(model.batches(records)):
                work = served.predict(batch, cost, options, first=index == 0)
                queued = asyncio.run_coroutine_threadsafe(work, loop)
                wait([queued, left], return_when=FIRST_COMPLETED)
                queued.cancel()  # if the client has left; it does nothing to finished work
                queued.result()
                yield from batch

        def respond() -> Response:
            failures, out = Failures(), BytesIO()
            writer.write(failures.watch(results(*read())), out)
            headers = wire.failure_headers(failures.count, failures.messages)
            return Response(out.getvalue(), 200, headers, writer.media_type)

        try:
            return await web.while_connected(request, loop.run_in_executor(self.threads, respond))
        finally:
            left.set_result(None)


async def _events(
    served: ServedStream, records: Iterable[Record], options: Options
) -> AsyncGenerator[bytes]:
    model, loop = served.model, asyncio.get_running_loop()
    events: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
    indices: dict[int, int] = {}

    def emit(result: Result[Any, Any], text: str) -> None:
        loop.call_soon_threadsafe(
            events.put_nowait, {"index": indices[id(result)], "id": result.id, "text": text}
        )

    async def work() -> None:
        results: Batch = []
        try:
            for batch, cost in model.batches(records):
                indices.update({id(x): index for index, x in enumerate(batch, len(results))})
                await served.predict(batch, cost, options, first=not results, emit=emit)
                results += batch
            events.put_nowait({"results": [result.to_json() for result in results]})
        except Exception as error:
            events.put_nowait({"error": as_hexad_error(error).to_json()})

    working, event = loop.create_task(work()), {"text": ""}
    try:
        while "text" in event:
            event = await events.get() | {"model": model.name, "version": model.version}
            yield orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE)
    finally:
        working.cancel()


async def _answer_small(served: Served, bodies: list[bytes]) -> list[bytes]:
    """All are queued before any is awaited. A task for each would cost more than a small model."""
    model, answers = served.model, [b""] * len(bodies)
    queued: list[tuple[int, list[tuple[Batch, float]], Options, asyncio.Future[None]]] = []
    for index, body in enumerate(bodies):
        try:
            records, options = _json_call(served, body)
            batches = list(model.batches(records))
            queued.append(
                (index, batches, options, served.submit(*batches[0], options, first=True))
            )
        except Exception as error:
            answers[index] = _refusal(error)
    try:
        for index, batches, options, first in queued:
            try:
                await first
                for costed in batches[1:]:
                    await served.submit(*costed, options, first=False)
                results = (result for batch, _ in batches for result in batch)
                answers[index] = b"200" + answer(model.name, model.version, results)
            except Exception as error:
                answers[index] = _refusal(error)
    finally:
        for *_, first in queued:
            first.cancel()
    return answers


def _refusal(error: Exception) -> bytes:
    problem = as_hexad_error(error)
    return b"%d%b" % (problem.status, orjson.dumps({"error": problem.to_json()}))


def _json_call(served: Served, body: bytes) -> Call:
    inputs, options = multipart.of_json(body)
    return listed_records(inputs), served.model.task.options.parse(options)
