"""The replicas of one service: which there are, which are healthy, and which is next."""

import asyncio
import logging
import socket
import ssl
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

import aiohttp
from yarl import URL

from hexad.io import wire

PROBE_SECONDS, PROBE_TIMEOUT = 1, 5
LOST_SECONDS = 30  # of silence, after which the calls that a replica holds go to another
log = logging.getLogger(__name__)


class Replica:
    """One process of a service, with a pool of connections in `session`.

    It is `up` if it passed its last probe, and `lost` after a long silence. `load` counts calls.
    """

    def __init__(self, url: str, key: str, trust: ssl.SSLContext | bool) -> None:
        self.url, self._key, self._trust = url, key, trust
        self.load = self.turns = 0
        self.up, self.lost, self._heard = False, False, time.monotonic()
        self.session = self._connect()

    def _connect(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            # Idle connections are dropped before the service's five seconds would race us to it.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=3, ssl=self._trust),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=5),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("accept", "accept-encoding", "user-agent"),
            headers={wire.KEY_HEADER: self._key},
        )

    async def probe(self) -> None:
        """Ask for its health. If it is lost, the calls that it holds fail."""
        timeout = aiohttp.ClientTimeout(total=PROBE_TIMEOUT)
        try:
            async with self.session.get(
                f"{self.url}/health", timeout=timeout, allow_redirects=False
            ) as response:
                self.up, self.lost, self._heard = response.status == 200, False, time.monotonic()
        except TimeoutError:
            self.up = False
            if not self.lost and time.monotonic() > self._heard + LOST_SECONDS:
                self.lost, stale, self.session = True, self.session, self._connect()
                await stale.close()
        except aiohttp.ClientError:  # refused, so a call to it would fail at once too
            self.up, self.lost, self._heard = False, False, time.monotonic()


class Replicas:
    """The replicas that a service's `urls` lead to, in `known` by address.

    They are shown the service `key`, and their certificates are checked by `trust`.
    """

    def __init__(
        self, service: str, urls: Sequence[str], key: str, trust: ssl.SSLContext | bool
    ) -> None:
        self._service, self._urls = service, urls
        self._replica = partial(Replica, key=key, trust=trust)
        self.known: dict[str, Replica] = {url: self._replica(url) for url in urls}
        self._retired: list[Replica] = []

    @property
    def up(self) -> int:
        """How many are healthy."""
        return sum(replica.up for replica in self.known.values())

    def pick(self, tried: Collection[Replica] = ()) -> Replica | None:
        """The least loaded. One that seems down is the last resort, as it may just be back."""
        left = (x for x in self.known.values() if not x.lost and x not in tried)
        if best := min(left, key=lambda x: (not x.up, x.load, x.turns), default=None):
            best.turns = max(x.turns for x in self.known.values()) + 1
        return best

    async def watch(self) -> None:
        """Until cancelled, look the addresses up and probe them, every second."""
        before = None
        while True:
            await self._look_up()
            await self.probe()
            if before not in (None, self.up):
                level = logging.WARNING if self.up < (before or 0) else logging.INFO
                log.log(level, "%s has %d of %d up", self._service, self.up, len(self.known))
            before = self.up
            await asyncio.sleep(PROBE_SECONDS)

    async def probe(self) -> None:
        """Probe them all."""
        await asyncio.gather(*(replica.probe() for replica in self.known.values()))

    async def _look_up(self) -> None:
        urls = [x for found in await asyncio.gather(*map(_addresses, self._urls)) for x in found]
        self._retired += [x for url, x in self.known.items() if url not in urls]
        self.known = {url: self.known.get(url) or self._replica(url) for url in urls}
        for replica in list(self._retired):  # each may finish what it holds
            if replica.load:
                await replica.probe()
            else:
                self._retired.remove(replica)
                await replica.session.close()

    async def close(self) -> None:
        """Close every connection."""
        await asyncio.gather(*(x.session.close() for x in [*self.known.values(), *self._retired]))


async def _addresses(given: str) -> list[str]:
    """A name with several addresses, as Compose and Kubernetes give, is as many replicas."""
    url = URL(given)
    if url.scheme == "http":  # a certificate is for the name
        with suppress(OSError):
            loop = asyncio.get_running_loop()
            found = await loop.getaddrinfo(url.host, url.port, type=socket.SOCK_STREAM)
            hosts = {str(x[4][0]) for x in found if x[0] == socket.AF_INET}
            return [str(url.with_host(x)).rstrip("/") for x in sorted(hosts)] or [given]
    return [given]
