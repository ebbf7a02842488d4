"""Pooled connections to one service."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp
import orjson

from hexad.errors import HexadError, Unavailable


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

    async def call(self, method: str, path: str, **request: Any) -> Reply:
        try:
            async with self._session.request(
                method, self._url + path, allow_redirects=False, **request
            ) as response:
                body = await response.read()
        except (aiohttp.ClientError, TimeoutError):
            raise Unavailable(
                f"the {self.name} service is not answering; try again shortly"
            ) from None
        if response.status != 200:
            raise error_in(body)
        return Reply(body, response.headers)

    async def catalog(self) -> dict[str, Any]:
        reply = await self.call("GET", "/models", timeout=aiohttp.ClientTimeout(total=10))
        catalog: dict[str, Any] = orjson.loads(reply.body)
        return catalog

    async def close(self) -> None:
        await self._session.close()
