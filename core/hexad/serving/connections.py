"""Limits on a connection, which uvicorn lacks: the size of headers, and clients that stall.

These classes extend uvicorn's own, so pyproject.toml holds it to the minor version that is tested.
"""

import asyncio
from functools import cache
from typing import Any, cast

import orjson
import uvicorn.config
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from hexad.errors import HexadError, TimedOut, TooLarge
from hexad.settings import settings

HEADER_BYTES = 32 * 1024  # with the request line; a browser sends localhost everyone's cookies
TICKS, HEADER_TICKS = 12, 4  # in HEXAD_IDLE_SECONDS; and those in which the headers must arrive
LINGER_SECONDS = 1  # closing with input unread resets the connection, perhaps before it is answered


def install() -> None:
    """Make these uvicorn's defaults, so that they also hold under `bentoml serve`."""
    uvicorn.config.HTTP_PROTOCOLS["auto"] = f"{__name__}:HttpProtocol"
    uvicorn.config.WS_PROTOCOLS["auto"] = f"{__name__}:WebSocketProtocol"


@cache
def _tick_seconds() -> float:
    return settings().idle_seconds / TICKS


class _JoinedHead:
    """A response's transport that sends its head with the first of its body.

    uvicorn writes them apart, and that second packet costs a tenth of a small request's time.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head = transport, b""
        self.close, self.is_closing = transport.close, transport.is_closing

    def write(self, data: bytes) -> None:
        if self._head:
            self._transport.writelines([self._head, data])
            self.write = self._transport.write  # type: ignore[method-assign]
        else:
            self._head = data


class HttpProtocol(HttpToolsProtocol):
    """HTTP/1.1 that refuses long headers, and drops a client that stops sending or reading.

    Time is counted in ticks of the event loop, so that a pause of the server's is not the client's.
    """

    _in_headers = True  # or before them, as against in a body
    _unparsed = 0  # bytes since the last thing that the parser handed on
    _silent = _blocked = 0  # ticks for which we have waited to read, and to write
    _unsent = 0  # bytes, at the last tick
    _refused = False
    _upgraded: Any = None  # the WebSocket's protocol, which has taken the transport over

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Start the ticks."""
        super().connection_made(transport)
        self._timer = self.loop.call_later(_tick_seconds(), self._tick)

    def connection_lost(self, exc: Exception | None) -> None:
        """End the ticks."""
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        """Parse it, but no more than HEADER_BYTES of headers or trailers."""
        if self._refused:
            return
        room, rest = HEADER_BYTES - self._unparsed, b""
        if not (self._in_headers and self._unparsed):  # headers have a deadline from their start
            self._silent = 0
        if self._in_headers and len(data) > room:
            data, rest = data[:room], data[room:]
        self._unparsed += len(data)
        super().data_received(data)
        if self._upgraded or self.transport.is_closing():
            return
        if self._unparsed >= HEADER_BYTES:
            self._refuse(431, TooLarge(f"the request's headers are over {HEADER_BYTES >> 10} KB"))
        elif rest:
            self.data_received(rest)

    def on_headers_complete(self) -> None:
        """The parser's callback."""
        self._in_headers, self._unparsed, self._silent = False, 0, 0
        super().on_headers_complete()
        # Such a response always has a body, and nothing before its head.
        is_plain = not (self.expect_100_continue or self.parser.should_upgrade())
        if is_plain and self.scope["method"] == "POST":
            self.cycle.transport = cast(asyncio.Transport, _JoinedHead(self.transport))

    def on_body(self, body: bytes) -> None:
        """The parser's callback."""
        self._unparsed = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        """The parser's callback."""
        self._in_headers, self._unparsed = True, 0
        super().on_message_complete()

    def handle_websocket_upgrade(self) -> None:
        """From now on the ticks only watch for a client that does not read."""
        super().handle_websocket_upgrade()
        self._upgraded = self.transport.get_protocol()

    def resume_writing(self) -> None:
        """The client has read."""
        self._blocked = 0
        super().resume_writing()

    def shutdown(self) -> None:
        """The server is stopping. TLS would wait for an idle client to answer the close."""
        super().shutdown()
        if self.scheme == "https" and self.transport.is_closing():
            self.loop.call_later(LINGER_SECONDS, self.transport.abort)

    def _tick(self) -> None:
        if self._upgraded and self._upgraded.disconnected:
            return
        before, self._unsent = self._unsent, self.transport.get_write_buffer_size()
        self._blocked = self._blocked + 1 if 0 < self._unsent == before else 0
        if self._blocked >= TICKS:
            self.transport.abort()
            return
        self._timer = self.loop.call_later(_tick_seconds(), self._tick)
        self._silent = self._silent + 1 if self._awaits_client() else 0
        if not self._in_headers:
            if self._silent > TICKS:
                seconds = f"{TICKS * _tick_seconds():g} s"
                self._refuse(408, TimedOut(f"nothing of the request's body came for {seconds}"))
        elif self._unparsed or not self.cycle:
            if self._silent > HEADER_TICKS:
                self._refuse(408, TimedOut("the request's headers did not come in time"))
        elif self._silent * _tick_seconds() > 2 * self.timeout_keep_alive:
            self.transport.close()  # the end of a refused body has cancelled uvicorn's own timer

    def _awaits_client(self) -> bool:
        if self._upgraded or self._refused or self._unsent or self.flow.read_paused:
            return False
        if self.cycle and not self.cycle.response_complete:
            return not (self._in_headers or self.cycle.waiting_for_100_continue)
        return True

    def _refuse(self, status: int, error: HexadError) -> None:
        self._refused, cycle = True, self.cycle
        is_between = self._in_headers and (not cycle or cycle.response_complete)
        if is_between or not (self._in_headers or cycle.response_started):
            body = orjson.dumps({"error": error.to_json()})
            head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n"
            self.transport.write(STATUS_LINE[status] + head % len(body) + b"\r\n" + body)
        if cycle:
            cycle.disconnected = True
            cycle.message_event.set()
        self.flow.pause_reading()
        self.loop.call_later(LINGER_SECONDS, self.transport.abort)


class WebSocketProtocol(WebSocketsSansIOProtocol):
    """Discards the rest of a message that it refuses, so that its sender gets the close code."""

    _failed_at: float | None = None

    def data_received(self, data: bytes) -> None:
        """Parse it, or after a failure drop it and wait a little longer for the end."""
        if self._failed_at is None:
            super().data_received(data)
        elif self.loop.time() < self._failed_at + self.close_timeout:
            self._linger()

    def handle_parser_exception(self) -> None:
        """Send the close frame, such as 1009 for a message that is too large."""
        assert self.conn.close_sent
        self.queue.put_nowait({"type": "websocket.disconnect", "code": self.conn.close_sent.code})
        self.transport.write(b"".join(self.conn.data_to_send()))
        self.close_sent, self._failed_at = True, self.loop.time()
        self.stop_keepalive()
        self._linger()

    def _linger(self) -> None:
        if self.close_timer:
            self.close_timer.cancel()
        self.close_timer = self.loop.call_later(LINGER_SECONDS, self.transport.close)
