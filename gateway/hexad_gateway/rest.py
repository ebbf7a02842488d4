"""Hexad's own HTTP routes, under /v1."""

import os
from collections.abc import AsyncIterator
from tempfile import TemporaryFile
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute, request_response
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocket

from hexad.errors import HexadError
from hexad.io import wire
from hexad.models.store import version_time
from hexad.serving import sessions, web
from hexad_gateway.dataplane import Card, DataPlane

PASSED_ON = ("content-type", wire.FAILED_HEADER, wire.ERRORS_HEADER)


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


class _Predict:
    """A small JSON request is answered in bare ASGI, without Starlette's wrappers."""

    def __init__(self, plane: DataPlane, otherwise: ASGIApp) -> None:
        self._plane, self._otherwise = plane, otherwise
        self._most = min(wire.SMALL, plane.config.max_body)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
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
        work = self._plane.predict(scope["path_params"]["model"], body)
        answer = await web.while_connected(Request(scope, receive), work)
        about = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
        await send({"type": "http.response.start", "status": 200, "headers": about})
        return await send({"type": "http.response.body", "body": answer})


def routes(plane: DataPlane) -> list[BaseRoute]:
    async def predict(request: Request) -> Response:
        model, form = request.path_params["model"], request.query_params.get("format")
        content_type = request.headers.get("content-type", "application/json")
        request = web.limited(request, plane.config.max_body)
        await plane.card(model)  # refuse an unknown model before the upload, not after
        # On disk, so that the gateway's memory does not grow with what it is sent.
        with plane.slots.take(), TemporaryFile() as body:
            async for chunk in request.stream():
                body.write(chunk)
            body.flush()

            async def pieces() -> AsyncIterator[bytes]:
                for at in range(0, body.tell(), 2**20):
                    yield os.pread(body.fileno(), 2**20, at)

            reply = await web.while_connected(
                request, plane.forward(model, pieces, content_type, form or "json")
            )
        return Response(reply.body, headers={name: reply.headers[name] for name in PASSED_ON})

    async def stream(request: Request) -> Response:
        body = await web.limited(request, wire.LARGEST_STREAMED).body()
        events = await plane.stream(request.path_params["model"], body)
        return web.Streamed(web.framed(events, b"%b\n", _error_line), "application/jsonl")

    async def session(socket: WebSocket) -> None:
        await socket.accept()
        try:
            async with plane.session(socket.path_params["model"]) as ask:
                await sessions.converse(socket, ask)
        except HexadError as error:
            await sessions.refuse(socket, error)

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
            _Predict(plane, request_response(predict)),
            methods=["POST"],
        ),
        Route("/v1/models/{model}/stream", stream, methods=["POST"]),
        WebSocketRoute("/v1/models/{model}/session", session),
        Route("/v1/models", models),
        Route("/v1/models/{model}", model),
    ]
