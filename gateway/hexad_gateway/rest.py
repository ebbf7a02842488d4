"""Hexad's own HTTP routes, under /v1."""

from collections.abc import Awaitable, Callable, Mapping
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute, request_response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket

from hexad.errors import HexadError
from hexad.io import wire
from hexad.models.store import version_time
from hexad.serving import handover, multipart, sessions, web
from hexad_gateway.dataplane import Card, DataPlane

Answer = tuple[bytes, Mapping[str, str]]  # a body and its headers
PASSED_ON = ("content-type", wire.FAILED_HEADER, wire.ERRORS_HEADER)
JSON = {"content-type": "application/json"}


def _error_line(error: HexadError) -> Any:
    return {"error": error.to_json()}


def _listed(card: Card) -> dict[str, Any]:
    """A card with the fields that OpenAI's clients look for."""
    return {
        "id": card["model"],
        "object": "model",
        "created": version_time(card["version"]),
        "owned_by": "hexad",
        **card,
    }


def _is_within(request: Request, size: int) -> bool:
    return int(request.scope["named"].get(b"content-length", size + 1)) <= size


async def read_body(plane: DataPlane, request: Request, limit: int) -> IO[bytes]:
    """A body of at most `limit` bytes, positioned at its end. Unless small, it takes a slot."""
    if _is_within(request, min(limit, wire.SMALL)):
        (body := BytesIO()).write(await request.body())
        return body
    request = web.limited(request, limit)
    web.hold(request, plane.slots.take())
    return await web.spooled_body(request)


def large_answer(
    plane: DataPlane, request: Request, content: bytes, headers: Mapping[str, str]
) -> Response:
    """An answer that waits on disk for its reader. If it is very large, it holds a slot too."""
    if len(content) > wire.LARGE_ANSWER and "held" not in request.scope:
        web.hold(request, plane.slots.take())
    (file := web.hold(request, web.spool())).write(content)
    return web.Spooled(file, headers)


class SmallRequests:
    """Gives small bodies to `answer` in bare ASGI, without Starlette's wrappers."""

    def __init__(
        self,
        plane: DataPlane,
        answer: Callable[[Scope, bytes], Awaitable[Answer]],
        otherwise: ASGIApp,
    ) -> None:
        self._plane, self._answer, self._otherwise = plane, answer, otherwise
        self._most = min(wire.SMALL, plane.config.max_body)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a request, or pass it on if it is not small."""
        headers, body = scope["named"], b""
        if (
            scope["query_string"]
            or not 0 < (length := int(headers.get(b"content-length", 0))) <= self._most
            or headers.get(b"content-type", b"").lower().startswith(b"multipart/")
        ):
            return await self._otherwise(scope, receive, send)
        while len(body) < length:
            if (message := await receive())["type"] == "http.disconnect":
                raise ClientDisconnect
            body += message["body"]
        request = Request(scope, receive)
        answer, headers = await web.while_connected(request, self._answer(scope, body))
        if len(answer) > web.PIECE:
            response = large_answer(self._plane, request, answer, headers)
            del answer
            return await response(scope, receive, send)
        about = [(name.encode(), value.encode()) for name, value in headers.items()]
        about.append((b"content-length", b"%d" % len(answer)))
        await send({"type": "http.response.start", "status": 200, "headers": about})
        return await send({"type": "http.response.body", "body": answer})


def routes(plane: DataPlane) -> list[BaseRoute]:
    """Cards, `predict`, streams and live sessions."""

    async def small(scope: Scope, body: bytes) -> Answer:
        return await plane.predict(scope["path_params"]["model"], body), JSON

    async def predict(request: Request) -> Response:
        model, form = request.path_params["model"], request.query_params.get("format")
        content_type = request.headers.get("content-type", "application/json")
        request = web.limited(request, plane.config.max_body)
        await plane.card(model)  # refuse an unknown model before the upload, not after
        web.hold(request, plane.slots.take())
        if multipart.is_form(request) and not _is_within(request, handover.SMALL):
            folder = Path(web.hold(request, TemporaryDirectory(prefix="hexad-")))
            sources, options = await multipart.of_form(request, folder)
            labels = [source.upload_name for source in sources]
            work = plane.upload(model, folder, labels, options, form or "json")
        else:
            body = await web.spooled_body(request)
            work = plane.forward(model, body, content_type, form or "json")
        reply = await web.while_connected(request, work)
        headers = {name: reply.headers[name] for name in PASSED_ON}
        return web.Spooled(web.hold(request, reply.body), headers)

    async def stream(request: Request) -> Response:
        body = await read_body(plane, request, wire.LARGEST_STREAMED)
        events = await plane.stream(request.path_params["model"], web.contents(body))
        return web.Streamed(web.framed(events, b"%b\n", _error_line), "application/jsonl")

    async def session(socket: WebSocket) -> None:
        await socket.accept()
        try:
            async with plane.session(socket.path_params["model"]) as ask:
                await sessions.converse(socket, ask, plane.config.idle_seconds)
        except HexadError as error:
            await sessions.refuse(socket, error)

    async def columns(request: Request) -> Response:
        model, kind = request.path_params["model"], request.headers.get("content-type", "")
        await plane.card(model)
        body = await read_body(plane, request, plane.config.max_body)
        return web.json_response(await plane.columns(model, body, kind))

    async def services(_: Request) -> Response:
        return web.json_response({"object": "list", "data": await plane.services()})

    async def models(_: Request) -> Response:
        return web.json_response(
            {"object": "list", "data": [_listed(c) for c in await plane.cards()]}
        )

    async def model(request: Request) -> Response:
        return web.json_response(
            _listed(await plane.card(request.path_params["model"], fresh=True))
        )

    return [
        Route(
            "/v1/models/{model}/predict",
            SmallRequests(plane, small, request_response(predict)),
            methods=["POST"],
        ),
        Route("/v1/models/{model}/stream", stream, methods=["POST"]),
        WebSocketRoute("/v1/models/{model}/session", session),
        Route("/v1/models/{model}/columns", columns, methods=["POST"]),
        Route("/v1/services", services),
        Route("/v1/models", models),
        Route("/v1/models/{model}", model),
    ]
