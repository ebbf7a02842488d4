"""The data plane: which service has a model, and the way there. The adapters hold no logic."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

import aiohttp
import orjson

from hexad.errors import BadInput, HexadError, NotFound, unknown
from hexad.io import wire
from hexad.serving import keys, metrics
from hexad.serving.batcher import Batcher
from hexad.serving.web import Slots
from hexad.settings import Settings
from hexad.task import Kind
from hexad_gateway.upstream import Ask, Body, Reply, Upstream, error_in

Card = dict[str, Any]
HOP_BYTES = 256 * 1024
HOP_SECONDS = 1  # of work; a hop's requests are answered together, when the last is done
HOPS = 2  # at once for a replica: one is computed while the next is on its way


class _Route(NamedTuple):
    card: Card
    upstream: Upstream


class DataPlane:
    """A model is named as NAME or NAME@VERSION."""

    def __init__(self, config: Settings) -> None:
        self.config, self.slots = config, Slots(config.large_requests)
        self._sessions = Slots(config.sessions, "live sessions")
        self.upstreams: dict[str, Upstream] = {}
        self._routes: dict[str, _Route] = {}
        self._problems: dict[str, HexadError] = {}
        self._down: list[HexadError] = []
        self._mergers: dict[tuple[Upstream, str], Batcher[bytes, bytes]] = {}
        # Callers that ask at the same time share one look at the services.
        self._looks = Batcher(self._look, budget=1, capacity=0, queue_timeout=config.queue_seconds)

    def open(self) -> None:
        key, named = keys.service_key(), self.config.upstream_urls
        self.upstreams = {name: Upstream(name, urls, key) for name, urls in named.items()}

    async def close(self) -> None:
        await asyncio.gather(*(upstream.close() for upstream in self.upstreams.values()))

    async def _look(self, callers: list[None]) -> list[None]:
        catalogs = await asyncio.gather(
            *(u.catalog() for u in self.upstreams.values()), return_exceptions=True
        )
        self._down, self._problems = [], {}
        for upstream, catalog in zip(self.upstreams.values(), catalogs, strict=True):
            if isinstance(catalog, HexadError):
                self._down.append(catalog)  # its routes stay, so that calls say who is down
            elif isinstance(catalog, BaseException):
                raise catalog
            else:
                self._routes = {n: r for n, r in self._routes.items() if r.upstream is not upstream}
                self._routes |= {n: _Route(card, upstream) for n, card in catalog["cards"].items()}
                self._problems |= {
                    n: HexadError.from_json(e) for n, e in catalog["problems"].items()
                }
        return callers

    async def cards(self) -> list[Card]:
        await self._looks.submit(None, 0, admitted=True)
        return [route.card for _, route in sorted(self._routes.items())]

    async def ready(self) -> bool:
        doubtful = [x.replicas for x in self.upstreams.values() if not x.replicas.up]
        await asyncio.gather(*(replicas.probe() for replicas in doubtful))
        return all(replicas.up for replicas in doubtful)

    def known_name(self, model: str) -> str:
        return name if (name := model.partition("@")[0]) in self._routes else ""

    async def card(self, model: str, *, fresh: bool = False) -> Card:
        if fresh:
            await self.cards()
        return (await self._route(model)).card

    async def model_ready(self, model: str) -> bool:
        try:
            await (await self._route(model)).upstream.call("GET", _path(model, "ready"))
        except NotFound:
            raise
        except HexadError:
            return False
        return True

    async def _route(self, model: str) -> _Route:
        name, _, version = model.partition("@")
        route = self._routes.get(name)
        if not route or (version and version not in route.card["versions"]):
            await self.cards()  # it may have been trained a moment ago
            if not (route := self._routes.get(name)):
                missing = NotFound(unknown("model", name, self._routes))
                raise self._problems.get(name) or next(iter(self._down), missing)
            if version and version not in route.card["versions"]:
                raise NotFound(unknown(f"version of {name}", version, route.card["versions"]))
        return route

    async def predict(self, model: str, body: bytes) -> bytes:
        """JSON in and out. Small requests that wait together make the hop together."""
        card, upstream = await self._route(model)
        if len(body) > wire.SMALL:
            return (await self.forward(model, body, "application/json", "json")).body
        if card["kind"] == Kind.PER_RECORD:
            if not (merger := self._mergers.get((upstream, model))):
                run = partial(_hop, upstream, model)
                merger = metrics.batcher(run, card["model"], budget=HOP_BYTES, span=HOP_SECONDS)
                self._mergers[upstream, model] = merger
            merger.lanes = HOPS * (upstream.replicas.up or 1)
            answer = await merger.submit(body, len(body) + 4)
        else:
            (answer,) = await _hop(upstream, model, [body])
        if not answer.startswith(b"200"):
            raise error_in(answer[3:])
        return answer[3:]

    async def stream(self, model: str, body: bytes) -> AsyncGenerator[dict[str, Any]]:
        """The events that `wire` describes. Close them, whether or not they are read to the end."""
        return (await self._route(model)).upstream.events(_path(model, "stream"), body)

    @asynccontextmanager
    async def session(self, model: str) -> AsyncIterator[Ask]:
        upstream = (await self._route(model)).upstream
        with self._sessions.take():
            async with upstream.session(_path(model, "session")) as ask:
                yield ask

    async def check(self, model: str, options: dict[str, Any], form: str) -> dict[str, Any]:
        """What a job must keep of its model, if these options and this format suit it."""
        card, upstream = await self._route(model)
        try:
            body = orjson.dumps({"options": options, "format": form})
        except orjson.JSONEncodeError:
            raise BadInput("the options are nested too deeply") from None
        names = orjson.loads((await upstream.call("POST", _path(model, "check"), body)).body)
        return names | {"service": upstream.name, "writes": card["writes"]}

    def job_frames(
        self, service: str, model: str, body: Body
    ) -> AsyncGenerator[tuple[bytes, bytes]]:
        if service not in self.upstreams:
            raise NotFound(f"this gateway has no {service} service")
        return self.upstreams[service].frames(_path(model, "job"), body)

    async def forward(self, model: str, body: Body, content_type: str, form: str) -> Reply:
        """Pass a request on as it came, and ask for the answer in a format."""
        return await self._post(model, form, data=body, headers={"content-type": content_type})

    async def upload(
        self, model: str, files: Sequence[tuple[str, bytes]], options: bytes, form: str
    ) -> Reply:
        def data() -> aiohttp.FormData:
            fields = aiohttp.FormData({"options": options.decode()}, quote_fields=False)
            for name, content in files:
                fields.add_field("files", content, filename=name)
            return fields

        return await self._post(model, form, data=data)

    async def _post(self, model: str, form: str, **request: Any) -> Reply:
        upstream = (await self._route(model)).upstream
        return await upstream.call(
            "POST", _path(model, "predict"), params={"format": form}, **request
        )


def _path(model: str, action: str) -> str:
    return f"/models/{quote(model, safe='@')}/{action}"


async def _hop(upstream: Upstream, model: str, bodies: list[bytes]) -> list[bytes]:
    reply = await upstream.call("POST", _path(model, "merged"), data=wire.pack(bodies))
    return wire.unpack(reply.body)
