"""HTTP plumbing for the gateway and the services: errors, limits, and clients that leave."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import orjson
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute
from starlette.types import Lifespan, Message

from hexad.errors import BadInput, HexadError, Overloaded, TooLarge
from hexad.model import as_hexad_error

T = TypeVar("T")
WATCH_AFTER = 0.05  # seconds; quicker requests never pay for a watcher


def json_response(
    body: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """`body` may be JSON already."""
    if status in (429, 503):
        headers = {"retry-after": "1"}
    content = body if isinstance(body, bytes) else orjson.dumps(body)
    return Response(content, status, headers, "application/json")


def parse_object(text: bytes | str, what: str) -> dict[str, Any]:
    try:
        value = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise BadInput(f"{what} is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise BadInput(f"{what} must be a JSON object")
    return value


def make_app(
    routes: Sequence[BaseRoute],
    lifespan: Lifespan[Starlette],
    error_body: Callable[[Request, HexadError], Any] = lambda _, error: {"error": error.to_json()},
) -> Starlette:
    async def refuse(request: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            known = BadInput(error.detail)
            return json_response(error_body(request, known), error.status_code, error.headers)
        problem = (
            BadInput("the client left")
            if isinstance(error, ClientDisconnect)
            else as_hexad_error(error)
        )
        return json_response(error_body(request, problem), problem.status)

    handled = (HexadError, HTTPException, ClientDisconnect, Exception)
    return Starlette(
        routes=routes, lifespan=lifespan, exception_handlers=dict.fromkeys(handled, refuse)
    )


def too_large(limit: int) -> TooLarge:
    return TooLarge(
        f"the request is over {limit / 2**20:g} MB; gzip or split the input, "
        "score it locally, or raise HEXAD_MAX_BODY_MB on the server"
    )


def limited(request: Request, limit: int) -> Request:
    """The same request, refused as soon as its body is known to be over the limit."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large(limit)
    size = 0

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        if size > limit:
            raise too_large(limit)
        return message

    return Request(request.scope, receive)


class Slots:
    """Bounds how many large requests are held at once, since each takes memory or disk."""

    def __init__(self, count: int) -> None:
        self._free = count

    @contextmanager
    def take(self) -> Iterator[None]:
        if not self._free:
            raise Overloaded("too many large requests are under way; try again shortly")
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1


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
