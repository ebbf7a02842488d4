"""Calls to one service, over pooled connections to its replicas."""

import asyncio
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import IO, Any, NamedTuple

import aiohttp
import orjson

from hexad.errors import HexadError, TooLarge, Unauthorized, Unavailable
from hexad.io import wire
from hexad.io.wire import LARGEST_CHUNK
from hexad.serving import logs, shares, tracing, web
from hexad_gateway.replicas import Replica, Replicas

MOST_DROPS = 2  # a call that kills its replica must not go on to kill them all
Body = bytes | Callable[[], Any] | None  # what is used up in sending is made anew for each try
Ask = Callable[[bytes], Awaitable[bytes]]


class Reply(NamedTuple):
    """A service's answer of any size. Whoever asked for it closes the `body`, a temporary file."""

    body: IO[bytes]
    headers: Mapping[str, str]


def error_in(body: bytes) -> HexadError:
    """The error that a service answered with."""
    try:
        return HexadError.from_json(orjson.loads(body)["error"])
    except (ValueError, KeyError, TypeError):
        return Unavailable("a service gave an answer that is not Hexad's; check HEXAD_UPSTREAMS")


def _headers(given: dict[str, str]) -> dict[str, str]:
    if request_id := logs.request_id.get():
        given[wire.ID_HEADER] = request_id
    if caller := shares.caller.get():
        given[wire.CALLER_HEADER] = caller
    tracing.pass_on(given)
    return given


class Upstream:
    """The service `name`. Its methods raise its errors, or `Unavailable` if no replica answers."""

    def __init__(
        self, name: str, urls: Sequence[str], key: str, trust: ssl.SSLContext | bool
    ) -> None:
        self.name, self.replicas = name, Replicas(name, urls, key, trust)
        self._watching = asyncio.create_task(self.replicas.watch())

    @asynccontextmanager
    async def _request(
        self,
        method: str,
        path: str,
        data: Body = None,
        *,
        read: Callable[[aiohttp.ClientResponse], Awaitable[object]] | None = None,
        **request: Any,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """Until an answer begins, or has been `read`, a call that fails goes to another replica."""
        tried: list[Replica] = []
        dropped, headers = 0, _headers(request.pop("headers", {}))
        while dropped < MOST_DROPS and (replica := self.replicas.pick(tried)):
            tried.append(replica)
            replica.load += 1
            answered = False
            try:
                async with replica.session.request(
                    method,
                    replica.url + path,
                    data=data() if callable(data) else data,
                    headers=headers,
                    allow_redirects=False,
                    **request,
                ) as response:
                    if response.status == wire.UNREADY:
                        replica.up = False
                        continue
                    if response.status != 200:
                        raise self._refusal(response.status, await response.read())
                    if read:
                        await read(response)
                    answered = True
                    yield response
                    return
            except (aiohttp.ClientError, TimeoutError, asyncio.IncompleteReadError) as error:
                replica.up = False
                if answered:
                    break
                dropped += not isinstance(error, aiohttp.ClientConnectorError)
            finally:
                replica.load -= 1
        raise self._silent()

    def _refusal(self, status: int, body: bytes) -> HexadError:
        if status != Unauthorized.status:
            return error_in(body)
        return Unavailable(
            f"the {self.name} service refuses the gateway; give both the same HEXAD_SERVICE_KEY"
        )

    def _silent(self) -> Unavailable:
        return Unavailable(f"the {self.name} service is not answering; try again shortly")

    async def call(self, method: str, path: str, data: Body = None, **request: Any) -> bytes:
        """The body of a short answer."""
        read = aiohttp.ClientResponse.read
        async with self._request(method, path, data, read=read, **request) as response:
            return await response.read()

    async def download(self, path: str, data: Body, **request: Any) -> Reply:
        """Post `data`, and take the answer at the service's pace, however slow our client is."""

        async def save(response: aiohttp.ClientResponse) -> None:
            body.seek(0)
            body.truncate()  # of an earlier try
            async for chunk in response.content.iter_any():
                body.write(chunk)

        with ExitStack() as unless_done:
            body = unless_done.enter_context(web.spool())
            async with self._request("POST", path, data, read=save, **request) as response:
                unless_done.pop_all()
                return Reply(body, response.headers)

    async def frames(
        self, path: str, data: Body, headers: dict[str, str]
    ) -> AsyncGenerator[tuple[bytes, bytes]]:
        """The kinds and contents of a job's frames. The caller stops at the last one."""
        async with self._request("POST", path, data, headers=headers) as response:
            while True:
                yield await wire.read_frame(response.content.readexactly)

    async def events(self, path: str, body: bytes) -> AsyncGenerator[dict[str, Any]]:
        """A stream's events, up to its results. Closing it early stops the work."""
        async with self._request("POST", path, body) as response:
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
        replica, socket = await self._socket(path)
        replica.load += 1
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
            replica.load -= 1
            listening.cancel()
            await socket.close()

    async def _socket(self, path: str) -> tuple[Replica, aiohttp.ClientWebSocketResponse]:
        tried: list[Replica] = []
        while replica := self.replicas.pick(tried):
            tried.append(replica)
            with suppress(aiohttp.ClientError, TimeoutError):
                url = replica.url + path
                return replica, await replica.session.ws_connect(
                    url, headers=_headers({}), max_msg_size=0, heartbeat=10
                )
        raise self._silent()

    async def catalog(self) -> dict[str, Any]:
        """The `cards` of its models, and the `problems` of those that it cannot serve."""
        timeout = aiohttp.ClientTimeout(total=10)
        return orjson.loads(await self.call("GET", "/models", timeout=timeout))

    async def metrics(self) -> dict[tuple[str, str], bytes]:
        """Each healthy replica's metrics, by service and address."""
        pages, timeout = {}, aiohttp.ClientTimeout(total=3)
        for url, replica in self.replicas.known.items():
            with suppress(aiohttp.ClientError, TimeoutError):  # `hexad_replicas_up` tells of it
                if replica.up:
                    async with replica.session.get(f"{url}/metrics", timeout=timeout) as response:
                        pages[self.name, url.partition("://")[2]] = await response.read()
        return pages

    async def close(self) -> None:
        """Stop probing, and close every connection."""
        self._watching.cancel()
        await self.replicas.close()
