"""The data plane: which service has a model, and the way there. The adapters hold no logic."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar
from urllib.parse import quote

import aiohttp
import orjson

from hexad.errors import BadInput, HexadError, NotFound, unknown
from hexad.io import tls, wire
from hexad.serving import handover, keys, metrics, shares, web
from hexad.serving.batcher import Batcher
from hexad.settings import Settings
from hexad.task import Kind
from hexad_gateway.upstream import Ask, Body, Reply, Upstream, error_in

Card = dict[str, Any]
T = TypeVar("T")
HOP_BYTES = 256 * 1024
HOP_SECONDS = 1  # of work; a hop's requests are answered together, when the last is done
QUICK_SECONDS = 0.005  # a hop so short is no more work for the service than for the gateway
HOPS = 2  # at once for a replica: one is computed while the next is on its way


class _Route(NamedTuple):
    card: Card
    upstream: Upstream


class DataPlane:
    """The models of all services, each named as NAME or NAME@VERSION.

    A request or an answer that is not small holds one of the `slots` until the answer is sent.
    """

    def __init__(self, config: Settings) -> None:
        self.config, self.slots = config, shares.Slots(config.large_requests)
        self._sessions = shares.Slots(config.sessions, "live sessions")
        self.turns = shares.Turns(config.queue_seconds)
        self._threads = ThreadPoolExecutor(config.large_requests)
        self.upstreams: dict[str, Upstream] = {}
        self._routes: dict[str, _Route] = {}
        self._problems: dict[str, HexadError] = {}
        self._down: list[HexadError] = []
        self._about: dict[str, dict[str, Any]] = {}  # by service, as last seen
        self._mergers: dict[tuple[Upstream, str, str, int], Batcher[bytes, bytes]] = {}
        # Callers that ask at the same time share one look at the services.
        self._looks = Batcher(self._look, budget=1, capacity=0, queue_timeout=config.queue_seconds)

    def open(self) -> None:
        """Connect to the services. It needs a running event loop."""
        key, named = keys.service_key(), self.config.upstream_urls
        trust = tls.trusting(self.config.tls_ca) if self.config.tls_ca else True
        self.upstreams = {name: Upstream(name, urls, key, trust) for name, urls in named.items()}

    async def close(self) -> None:
        """Disconnect from the services."""
        await asyncio.gather(*(upstream.close() for upstream in self.upstreams.values()))

    async def _look(self, callers: list[None]) -> list[None]:
        catalogs = await asyncio.gather(
            *(u.catalog() for u in self.upstreams.values()), return_exceptions=True
        )
        self._down, self._problems = [], {}
        for upstream, catalog in zip(self.upstreams.values(), catalogs, strict=True):
            if isinstance(catalog, HexadError):
                self._down.append(catalog)  # its routes stay, so that calls say who is down
                self._about.setdefault(upstream.name, {})["error"] = catalog.to_json()
            elif isinstance(catalog, BaseException):
                raise catalog
            else:
                self._about[upstream.name] = catalog.get("about", {})
                self._routes = {n: r for n, r in self._routes.items() if r.upstream is not upstream}
                self._routes |= {n: _Route(card, upstream) for n, card in catalog["cards"].items()}
                self._problems |= {
                    n: HexadError.from_json(e) for n, e in catalog["problems"].items()
                }
        return callers

    async def cards(self) -> list[Card]:
        """Every model's card, as the services give it now."""
        await self._looks.submit(None, 0, admitted=True)
        return [route.card for _, route in sorted(self._routes.items())]

    async def services(self) -> list[dict[str, Any]]:
        """Each service with its tasks, and each task with its models or with why it has none."""
        cards = await self.cards()

        def task(name: str, description: str) -> dict[str, Any]:
            models = [card["model"] for card in cards if card["task"] == name]
            error = problem.to_json() if (problem := self._problems.get(name)) else None
            return {"task": name, "description": description, "models": models, "error": error}

        return [
            {"service": name, "title": name, "description": "", "error": None, **about}
            | {"tasks": [task(*each) for each in about.get("tasks", {}).items()]}
            for name, about in self._about.items()
        ]

    async def ready(self) -> bool:
        """Whether every service has a healthy replica."""
        doubtful = [x.replicas for x in self.upstreams.values() if not x.replicas.up]
        await asyncio.gather(*(replicas.probe() for replicas in doubtful))
        return all(replicas.up for replicas in doubtful)

    def known_name(self, model: str) -> str:
        """The model's name if it is served, and else nothing."""
        return name if (name := model.partition("@")[0]) in self._routes else ""

    async def card(self, model: str, *, fresh: bool = False) -> Card:
        """A model's card, as last seen or `fresh`. Raises `NotFound`, or why it is not served."""
        if fresh:
            await self.cards()
        return (await self._route(model)).card

    async def model_ready(self, model: str) -> bool:
        """Whether its service can load the model."""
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
        """JSON in and out. A key's small requests that wait together make the hop together."""
        card, upstream = await self._route(model)
        if len(body) > wire.SMALL:
            with (await self.forward(model, BytesIO(body), "application/json", "json")).body as out:
                return web.contents(out)
        if card["kind"] == Kind.PER_RECORD:
            # A hop is answered as a whole, so it has one key's requests, and of one size class.
            route = upstream, model, shares.caller.get(), shares.size_class(len(body))
            if not (merger := self._mergers.get(route)):
                run = partial(_hop, *route[:3])
                merger = metrics.batcher(
                    run, card["model"], budget=HOP_BYTES, span=HOP_SECONDS, quick=QUICK_SECONDS
                )
                self._mergers[route] = merger
            merger.lanes = HOPS * (upstream.replicas.up or 1)
            answer = await merger.submit(body, len(body) + 4)
        else:
            (answer,) = await _hop(upstream, model, shares.caller.get(), [body])
        if not answer.startswith(b"200"):
            raise error_in(answer[3:])
        return answer[3:]

    async def stream(self, model: str, body: bytes) -> AsyncGenerator[dict[str, Any]]:
        """The events that `wire` describes. Close them, whether or not they are read to the end."""
        return (await self._route(model)).upstream.events(_path(model, "stream"), body)

    @asynccontextmanager
    async def session(self, model: str) -> AsyncIterator[Ask]:
        """A live session, as the function that sends a message and returns its answer."""
        upstream = (await self._route(model)).upstream
        with self._sessions.take():
            async with upstream.session(_path(model, "session")) as ask:
                yield ask

    async def check(self, model: str, options: dict[str, Any], form: str) -> dict[str, Any]:
        """What a job must keep of its model, if these options and this format suit it."""
        card, upstream = await self._route(model)
        body = orjson.dumps({"options": orjson.Fragment(_options_json(options)), "format": form})
        pinned = orjson.loads(await upstream.call("POST", _path(model, "check"), body))
        layout = {name: card[name] for name in ("writes", "rows", "rows_alone")}
        return pinned | layout | {"service": upstream.name}

    def job_frames(
        self, service: str, model: str, body: Body, headers: dict[str, str], quick: bool
    ) -> AsyncGenerator[tuple[bytes, bytes]]:
        """Send a job to a service, and return the frames that `wire` describes.

        A `quick` one may be run by the service's loaded model, in place of a worker.
        """
        if service not in self.upstreams:
            raise NotFound(f"this gateway has no {service} service")
        return self.upstreams[service].frames(_path(model, "job") + "?quick" * quick, body, headers)

    async def forward(self, model: str, body: IO[bytes], content_type: str, form: str) -> Reply:
        """Pass a request's body on as it came, and ask for the answer in a format."""
        headers = {"content-type": content_type}
        return await self._post(model, form, partial(web.pieces, body), headers=headers)

    async def columns(self, model: str, body: IO[bytes], content_type: str) -> bytes:
        """As JSON, the columns of the table in a form, as the model's service reads them."""
        upstream, headers = (await self._route(model)).upstream, {"content-type": content_type}
        data = partial(web.pieces, body)
        return await upstream.call("POST", _path(model, "columns"), data, headers=headers)

    async def upload(
        self, model: str, folder: Path, labels: Sequence[str], options: dict[str, Any], form: str
    ) -> Reply:
        """As `forward`, for the files 0, 1, ... of a folder, which have these `labels`."""
        files = [folder / str(number) for number in range(len(labels))]
        given = _options_json(options)

        def data() -> aiohttp.MultipartWriter:
            parts = aiohttp.MultipartWriter("form-data")
            parts.append(given).set_content_disposition("form-data", name="options")
            for label, path in zip(labels, files, strict=True):
                part = parts.append(web.file_pieces(path), wire.name_headers(label))
                part.set_content_disposition("form-data", name="files")
            return parts

        if offer := handover.offer(files):
            with suppress(handover.Declined):
                body = orjson.dumps({"labels": labels, "options": orjson.Fragment(given)})
                return await self._post(model, form, body, headers=offer)
        return await self._post(model, form, data)

    async def _post(self, model: str, form: str, data: Body, **request: Any) -> Reply:
        upstream, path = (await self._route(model)).upstream, _path(model, "predict")
        return await upstream.download(path, data, params={"format": form}, **request)

    async def convert(self, size: int, work: Callable[..., T], *arguments: Any) -> T:
        """Return `work(*arguments)`, which parses or encodes `size` bytes: in a thread if many."""
        if size <= wire.SMALL:
            return work(*arguments)
        return await web.run_to_end(self._threads, partial(work, *arguments))

    def turn(self, model: str, size: int) -> AbstractAsyncContextManager[None]:
        """For a request of `size` bytes that is parsed here. Only a few of a key's are at once."""
        if size <= wire.SMALL:
            return nullcontext()
        route, kind = self._routes.get(self.known_name(model)), shares.size_class(size)
        replicas = route.upstream.replicas.up if route else 1
        return self.turns.take(
            (self.known_name(model), kind), shares.AT_ONCE[kind] * (replicas or 1)
        )


def _options_json(options: dict[str, Any]) -> bytes:
    try:
        return orjson.dumps(options)
    except orjson.JSONEncodeError:
        raise BadInput("the options are nested too deeply") from None


def _path(model: str, action: str) -> str:
    return f"/models/{quote(model, safe='@')}/{action}"


async def _hop(upstream: Upstream, model: str, caller: str, bodies: list[bytes]) -> list[bytes]:
    shares.caller.set(caller)  # a batcher's lane begins with none
    return wire.unpack(await upstream.call("POST", _path(model, "merged"), wire.pack(bodies)))
