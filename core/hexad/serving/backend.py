"""A domain's service. It does all that needs a task: reading, checking, predicting and writing."""

import asyncio
import json
import logging
import shutil
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import asynccontextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson
from starlette.applications import Starlette
from starlette.datastructures import FormData, UploadFile
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket

from hexad.errors import BadInput, HexadError, unknown
from hexad.files import Source
from hexad.model import Batch, as_hexad_error
from hexad.records import as_record
from hexad.schema import Options
from hexad.serving import sessions, web, wire
from hexad.serving.bento import make_service
from hexad.serving.pool import Pool, Served, ServedStream
from hexad.settings import settings
from hexad.task import Record, Result
from hexad.writers import Failures, answer, find_writer

Call = tuple[Iterable[Record], Options]
log = logging.getLogger(__name__)


def domain_service(name: str) -> Any:
    return make_service(name, Backend(name).app)


class Backend:
    def __init__(self, service: str) -> None:
        self.config, self.pool = settings(), Pool(service)
        self.slots = web.Slots(self.config.large_requests)
        self.threads = ThreadPoolExecutor(self.config.large_requests)
        routes = [
            Route("/models/{model}/merged", self.merged, methods=["POST"]),
            Route("/models/{model}/predict", self.predict, methods=["POST"]),
            Route("/models/{model}/stream", self.stream, methods=["POST"]),
            Route("/models/{model}/ready", self.ready),
            Route("/models", self.catalog),
            WebSocketRoute("/models/{model}/session", self.session),
        ]
        self.app = web.App(routes=routes, lifespan=self.lifespan)

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        for name in self.pool.catalog()["cards"] if self.config.preload else ():
            try:
                await self.pool.get(name)
            except HexadError as error:
                log.error("%s was not loaded: %s", name, error)
        yield

    async def catalog(self, _: Request) -> Response:
        return web.json_response(await asyncio.to_thread(self.pool.catalog))

    async def ready(self, request: Request) -> Response:
        await self.pool.get(request.path_params["model"])
        return Response()

    async def merged(self, request: Request) -> Response:
        """Small JSON requests that the gateway packed together. Each answer follows its status."""
        bodies = wire.unpack(await web.limited(request, 2**24).body())
        served = await self.pool.get(request.path_params["model"])
        answers = asyncio.gather(*(_answer_small(served, body) for body in bodies))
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
            if not request.headers.get("content-type", "").lower().startswith("multipart/"):
                body = await request.body()
                return await self._in_thread(request, served, lambda _: _json_call(served, body))
            async with request.form(max_files=10_000) as form:
                return await self._in_thread(
                    request, served, lambda to: _files_call(served, form, to)
                )

    async def _in_thread(
        self, request: Request, served: Served, read: Callable[[Path], Call]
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
            with TemporaryDirectory(prefix="hexad-") as folder:
                writer.write(failures.watch(results(*read(Path(folder)))), out)
            headers = {
                wire.FAILED_HEADER: str(failures.count),
                wire.ERRORS_HEADER: json.dumps(failures.messages),  # escapes all but plain ASCII
            }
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


async def _answer_small(served: Served, body: bytes) -> bytes:
    model = served.model
    try:
        records, options = _json_call(served, body)
        results: Batch = []
        for batch, cost in model.batches(records):
            await served.predict(batch, cost, options, first=not results)
            results += batch
        return b"200" + answer(model.name, model.version, results)
    except Exception as error:
        problem = as_hexad_error(error)
        return b"%d%b" % (problem.status, orjson.dumps({"error": problem.to_json()}))


def _json_call(served: Served, body: bytes) -> Call:
    call = web.parse_object(body, "the body")
    inputs, options = call.pop("inputs", None), call.pop("options", None) or {}
    if call or not isinstance(inputs, list) or not inputs or not isinstance(options, dict):
        shape = '{"inputs": [one object or more], "options": {...}}'
        raise BadInput(f"the body must be {shape}" + (f", with no {min(call)!r}" if call else ""))
    records = (as_record(value, f"inputs[{index}]") for index, value in enumerate(inputs))
    return records, served.model.task.options.parse(options)


def _files_call(served: Served, form: FormData, folder: Path) -> Call:
    sources: list[Source] = []
    given: dict[str, Any] = {}
    for index, (field, value) in enumerate(form.multi_items()):
        if field == "options":
            text = value.file.read() if isinstance(value, UploadFile) else value
            given |= web.parse_object(text or "{}", "options")
        elif field != "files":
            raise BadInput(unknown("form field", field, ("files", "options")))
        elif not isinstance(value, UploadFile):
            raise BadInput("each of `files` needs a file name, as in curl -F files=@gene.fa")
        else:
            sources.append(Source.uploaded(value.filename or "", folder / str(index)))
            with sources[-1].path.open("wb") as copy:
                shutil.copyfileobj(value.file, copy)
    if not sources:
        raise BadInput("the form has no `files`")
    task = served.model.task
    options = task.options.parse(given)
    return task.read(sources, options), options
