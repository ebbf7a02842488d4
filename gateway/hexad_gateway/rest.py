"""Hexad's own HTTP routes, under /v1."""

import os
from collections.abc import AsyncIterator
from tempfile import TemporaryFile
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket

from hexad.errors import HexadError
from hexad.serving import sessions, web, wire
from hexad.store import version_time
from hexad_gateway.plane import Card, Plane

PASSED_ON = ("content-type", wire.FAILED_HEADER, wire.ERRORS_HEADER)
LARGEST_STREAMED = 2**22  # bytes of a request


def _error_line(error: HexadError) -> Any:
    return {"error": error.to_json()}


def is_small(request: Request) -> bool:
    length = request.headers.get("content-length")
    return length is not None and int(length) <= wire.SMALL


def _listed(card: Card) -> dict[str, Any]:
    """A card with the fields that OpenAI's clients look for."""
    return {
        "id": card["model"],
        "object": "model",
        "created": version_time(card["version"]),
        "owned_by": "hexad",
        **card,
    }


def routes(plane: Plane) -> list[BaseRoute]:
    async def predict(request: Request) -> Response:
        model = request.path_params["model"]
        form = request.query_params.get("format") if request.scope["query_string"] else None
        content_type = request.headers.get("content-type", "application/json")
        request = web.limited(request, plane.config.max_body)
        if is_small(request) and not form and not content_type.lower().startswith("multipart/"):
            answer = plane.predict(model, await request.body())
            return web.json_response(await web.while_connected(request, answer))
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
        body = await web.limited(request, LARGEST_STREAMED).body()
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
        Route("/v1/models/{model}/predict", predict, methods=["POST"]),
        Route("/v1/models/{model}/stream", stream, methods=["POST"]),
        WebSocketRoute("/v1/models/{model}/session", session),
        Route("/v1/models", models),
        Route("/v1/models/{model}", model),
    ]
