"""HTTP plumbing for the gateway and the services: errors, limits, and clients that leave."""

import asyncio
import itertools
import os
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import Executor
from contextlib import (
    AbstractContextManager,
    ExitStack,
    aclosing,
    asynccontextmanager,
    suppress,
)
from contextvars import copy_context
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeVar

import orjson
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hexad.cancellation import Cancelled
from hexad.errors import BadInput, HexadError, NotFound, TooLarge
from hexad.models.loaded import as_hexad_error

T = TypeVar("T")
WATCH_AFTER = 0.05  # seconds; quicker requests never pay for a watcher
PIECE = 2**18  # bytes of a large body that are in memory at a time


def json_response(
    body: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """A JSON answer with the headers that its status calls for. `body` may be JSON already."""
    if status in (429, 503):
        headers = {"retry-after": "1"}
    elif status == 401:
        headers = {"www-authenticate": "Bearer"}
    content = body if isinstance(body, bytes) else orjson.dumps(body)
    return Response(content, status, headers, "application/json")


def parse_object(text: bytes | str, what: str) -> dict[str, Any]:
    """A JSON object. Raises `BadInput`, which calls it `what`, for anything else."""
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise BadInput(f"{what} is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise BadInput(f"{what} must be a JSON object")
    return value


class App(Starlette):
    """Starlette's routing, with every error answered in Hexad's shape."""

    def admit(self, scope: Scope) -> None:
        """Raise to turn a request away before any route sees it."""
        raise NotImplementedError

    def error_body(self, path: str, error: HexadError) -> Any:
        """The JSON that answers a request to `path` with this error."""
        return {"error": error.to_json()}

    def build_middleware_stack(self) -> ASGIApp:
        """One plain handler: the two stock layers cost a tenth of a small request's time."""

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            try:
                if scope["type"] != "lifespan":
                    self.admit(scope)
                await self.router(scope, receive, send)
            except ClientDisconnect:
                await Response(status_code=499)(scope, receive, send)
            except HTTPException as error:
                status, kind = error.status_code, NotFound if error.status_code == 404 else BadInput
                body = self.error_body(scope["path"], kind(error.detail))
                await json_response(body, status, error.headers)(scope, receive, send)
            except Exception as error:
                problem = as_hexad_error(error)
                body = self.error_body(scope["path"], problem)
                await json_response(body, problem.status)(scope, receive, send)
            finally:
                if "held" in scope:
                    scope["held"].close()

        return app


class Streamed(Response):
    """The status waits for the first chunk, so that an early failure is an ordinary error.

    The chunks are closed as soon as the client leaves. The body must have been read.
    """

    def __init__(self, chunks: AsyncGenerator[bytes], media_type: str) -> None:
        self._chunks, self.media_type = chunks, media_type
        self.init_headers({"cache-control": "no-cache", "x-accel-buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Send the chunks as they come."""

        async def relay() -> None:
            first = await anext(self._chunks)
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            await send({"type": "http.response.body", "body": first, "more_body": True})
            async for chunk in self._chunks:
                await send({"type": "http.response.body", "body": chunk, "more_body": True})

        async with aclosing(self._chunks):
            try:
                await while_connected(Request(scope, receive), relay())
            except ClientDisconnect:
                return
        await send({"type": "http.response.body"})


async def framed(
    events: AsyncGenerator[Any],
    frame: bytes,
    failure: Callable[[HexadError], Any],
    end: bytes = b"",
) -> AsyncGenerator[bytes]:
    """Each event as JSON in a frame. Once they have begun, a failure is the last event."""
    begun = False
    try:
        async with aclosing(events):
            async for event in events:
                begun = True
                yield frame % orjson.dumps(event)
        yield end
    except Exception as error:
        if not begun:
            raise
        yield frame % orjson.dumps(failure(as_hexad_error(error)))


def too_large(limit: int, setting: str = "HEXAD_MAX_BODY_MB") -> TooLarge:
    """The error of a request that is over `limit` bytes."""
    return TooLarge(
        f"the request is over {limit / 2**20:g} MB; gzip or split the input, "
        f"score it locally, or raise {setting} on the server"
    )


def limited(request: Request, limit: int, setting: str = "HEXAD_MAX_BODY_MB") -> Request:
    """The same request, refused as soon as its body is known to be over the limit."""
    if length := request.headers.get("content-length"):
        if int(length) > limit:
            raise too_large(limit, setting)
        return request  # the HTTP parser holds the body to that length
    size = 0

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise too_large(limit, setting)
        return message

    return Request(request.scope, receive)


@asynccontextmanager
async def in_thread(manager: AbstractContextManager[T]) -> AsyncIterator[T]:
    """For a block whose successful end waits for the disk."""
    with ExitStack() as stack:
        yield stack.enter_context(manager)
        await asyncio.to_thread(stack.pop_all().close)


async def run_to_end(
    threads: Executor, work: Callable[[], T], stop: Callable[[], object] = lambda: None
) -> T:
    """Return `work()`, run in a thread. If this is cancelled, it calls `stop` and waits for the
    thread all the same, so that whatever limits the work goes on counting it."""
    running = threads.submit(copy_context().run, work)
    try:
        return await asyncio.wrap_future(running)
    except asyncio.CancelledError:
        stop()
        with suppress(Exception, Cancelled):
            await asyncio.wrap_future(running)
        raise


def hold(request: Request, manager: AbstractContextManager[T]) -> T:
    """Enter a context that is left only when the request's answer has been sent."""
    return request.scope.setdefault("held", ExitStack()).enter_context(manager)


def spool() -> IO[bytes]:
    """A temporary file that stays in memory while it is small."""
    return SpooledTemporaryFile(PIECE)


def contents(file: IO[bytes]) -> bytes:
    """All of an open file."""
    file.seek(0)
    return file.read()


async def pieces(file: IO[bytes]) -> AsyncIterator[bytes]:
    """An open file from its start, for sending."""
    for at in itertools.count(0, PIECE):
        file.seek(at)
        if not (piece := file.read(PIECE)):
            return
        yield piece


async def spooled_body(request: Request) -> IO[bytes]:
    """The request's body in a spool, positioned at its end, which is held as `hold` does."""
    body = hold(request, spool())
    async for chunk in request.stream():
        body.write(chunk)
    return body


class Spooled(Response):
    """An open file as the answer. It is sent as fast as the client reads, and only then returns."""

    def __init__(self, file: IO[bytes], headers: Mapping[str, str]) -> None:
        self._file = file
        self.init_headers({**headers, "content-length": str(file.seek(0, os.SEEK_END))})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Send the file."""
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        async for piece in pieces(self._file):
            await send({"type": "http.response.body", "body": piece, "more_body": True})
        await send({"type": "http.response.body"})


async def while_connected(request: Request, work: Awaitable[T]) -> T:
    """Await `work`, cancelling it if the client leaves. The body must have been read."""
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task is not None
    watcher: asyncio.Task[None] | None = None

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        task.cancel()

    def start_watching() -> None:
        nonlocal watcher
        watcher = loop.create_task(watch())

    timer = loop.call_later(WATCH_AFTER, start_watching)
    try:
        return await work
    except asyncio.CancelledError:
        if watcher and watcher.done():
            task.uncancel()
            raise ClientDisconnect from None
        raise
    finally:
        timer.cancel()
        if watcher:
            watcher.cancel()
