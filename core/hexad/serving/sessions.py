"""A service's end of a live session: a WebSocket on which every message gets one answer."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import orjson
from pydantic import ValidationError
from starlette.websockets import WebSocket, WebSocketDisconnect

from hexad.cancellation import Computation
from hexad.errors import BadInput
from hexad.models.loaded import Model, as_hexad_error
from hexad.schema import explain
from hexad.serving import web
from hexad.serving.health import watchdog
from hexad.task import SessionTask

IDLE_SECONDS = 600


async def converse(
    socket: WebSocket, answer: Callable[[bytes], Awaitable[bytes]], seconds: float = IDLE_SECONDS
) -> None:
    """Answer each message until the client leaves. The first must come within `seconds`.

    An error is the last message, as the stream has lost its place.
    """
    with suppress(WebSocketDisconnect, RuntimeError):
        try:
            while True:
                try:
                    message = await asyncio.wait_for(socket.receive(), seconds)
                except TimeoutError:
                    raise BadInput(f"the session was silent for {seconds:g} s") from None
                seconds = IDLE_SECONDS
                if message["type"] == "websocket.disconnect":
                    return
                reply = await answer(message.get("bytes") or (message.get("text") or "").encode())
                await socket.send_text(reply.decode())
        except WebSocketDisconnect:
            raise
        except Exception as error:
            await refuse(socket, error)


async def refuse(socket: WebSocket, error: Exception) -> None:
    """End a session with an error."""
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.send_text(orjson.dumps({"error": as_hexad_error(error).to_json()}).decode())
        await socket.close(1008)


class Session:
    """The state of one live session of a model."""

    def __init__(self, model: Model) -> None:
        if not isinstance(model.task, SessionTask):
            raise BadInput(f"{model.name} has no live sessions")
        self._task, self._about = model.task, {"model": model.name, "version": model.version}
        self._answer: Callable[[Any], Any] | None = None

    def answer(self, message: bytes) -> bytes:
        """A message has the task's input fields, and the first may have `options` too."""
        fields = web.parse_object(message, "a message")
        given = fields.pop("options", None) or {}
        if not isinstance(given, dict) or (given and self._answer):
            raise BadInput("`options` is an object, in the first message only")
        try:
            chunk = self._task.input.model_validate(fields)
        except ValidationError as error:
            raise BadInput(explain(error)) from None
        self._answer = self._answer or self._task.open(chunk, self._task.options.parse(given))
        output = watchdog.run(Computation(), self._about["model"], self._answer, chunk)
        return orjson.dumps(self._about | output.model_dump())
