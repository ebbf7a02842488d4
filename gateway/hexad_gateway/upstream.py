"""Pooled connections to one service."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import aiohttp
import orjson

from hexad.errors import HexadError, TooLarge, Unavailable
from hexad.serving.wire import LARGEST_CHUNK

Ask = Callable[[bytes], Awaitable[bytes]]


class Reply(NamedTuple):
    body: bytes
    headers: Mapping[str, str]


def error_in(body: bytes) -> HexadError:
    try:
        return HexadError.from_json(orjson.loads(body)["error"])
    except (ValueError, KeyError, TypeError):
        return Unavailable("a service gave an answer that is not Hexad's; check HEXAD_UPSTREAMS")


class Upstream:
    def __init__(self, name: str, url: str) -> None:
        self.name, self._url = name, url
        self._session = aiohttp.ClientSession(
            # Idle connections are dropped before the service's five seconds would race us to it.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=5),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("accept", "accept-encoding", "user-agent"),
        )

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, **request: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._session.request(
                method, self._url + path, allow_redirects=False, **request
            ) as response:
                if response.status != 200:
                    raise error_in(await response.read())
                yield response
        except (aiohttp.ClientError, TimeoutError):
            raise self._silent() from None

    def _silent(self) -> Unavailable:
        return Unavailable(f"the {self.name} service is not answering; try again shortly")

    async def call(self, method: str, path: str, **request: Any) -> Reply:
        async with self._request(method, path, **request) as response:
            return Reply(await response.read(), response.headers)

    async def events(self, path: str, body: bytes) -> AsyncGenerator[dict[str, Any]]:
        """Up to the one with the results. Closing it early hangs up, which stops the work."""
        async with self._request("POST", path, data=body) as response:
            rest, event = b"", {}
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    if "error" in (event := orjson.loads(line)):
                        raise error_in(line)
                    yield event
        if "results" not in event:
            raise self._silent()

    @asynccontextmanager
    async def session(self, path: str) -> AsyncIterator[Ask]:
        """What sends a message and waits for its answer. Leaving the block ends the session."""
        try:
            socket = await self._session.ws_connect(self._url + path, max_msg_size=0, heartbeat=10)
        except (aiohttp.ClientError, TimeoutError):
            raise self._silent() from None
        answers: asyncio.Queue[bytes] = asyncio.Queue()

        async def listen() -> None:  # all the time, since pings are answered only meanwhile
            async for message in socket:
                if message.type is aiohttp.WSMsgType.TEXT:
                    answers.put_nowait(message.data.encode())
            answers.put_nowait(orjson.dumps({"error": self._silent().to_json()}))

        async def ask(message: bytes) -> bytes:
            if len(message) > LARGEST_CHUNK:
                raise TooLarge(
                    f"a chunk is over {LARGEST_CHUNK >> 20} MB as JSON; send shorter ones"
                )
            with suppress(aiohttp.ClientError, ConnectionError):  # the last answer says why
                await socket.send_bytes(message)
            if (answer := await answers.get()).startswith(b'{"error"'):
                raise error_in(answer)
            return answer

        listening = asyncio.create_task(listen())
        try:
            yield ask
        finally:
            listening.cancel()
            await socket.close()

    async def catalog(self) -> dict[str, Any]:
        reply = await self.call("GET", "/models", timeout=aiohttp.ClientTimeout(total=10))
        catalog: dict[str, Any] = orjson.loads(reply.body)
        return catalog

    async def close(self) -> None:
        await self._session.close()
