"""The gateway as a BentoML service, with the gRPC server and the jobs on the same event loop."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hexad.errors import HexadError
from hexad.io import wire
from hexad.serving import memory, web
from hexad.serving.auth import Auth
from hexad.serving.bento import make_service
from hexad.settings import settings
from hexad_gateway import openai, openapi, rest, telemetry
from hexad_gateway.console import routes as console
from hexad_gateway.dataplane import DataPlane
from hexad_gateway.jobs import routes as job_routes
from hexad_gateway.jobs.runner import Runner
from hexad_gateway.jobs.store import JobStore
from hexad_gateway.oip import grpc, http

OPEN_PATHS = ("/", "/docs", *openapi.OPEN)
ID_HEADER = wire.ID_HEADER.encode()
ADDED = [(b"x-content-type-options", b"nosniff")]

config = settings()
plane, access, jobs = DataPlane(config), Auth(config), JobStore(config)
runner = Runner(plane, jobs, access.is_shared)


@asynccontextmanager
async def _lifespan(_: Starlette) -> AsyncIterator[None]:
    plane.open()
    server = await grpc.start_server(plane, access)
    tasks = [*map(asyncio.create_task, (runner.run(), memory.keep_trimmed()))]
    gc.collect()
    gc.freeze()
    yield
    for task in tasks:
        task.cancel()
    await asyncio.gather(asyncio.wait(tasks), server.stop(grace=config.drain_seconds))
    await plane.close()


async def _metrics(_: Request) -> Response:
    page = await telemetry.page(plane, await asyncio.to_thread(jobs.counts))
    return Response(page, media_type="text/plain; version=0.0.4; charset=utf-8")


class _App(web.App):
    def admit(self, scope: Scope) -> None:
        headers, path = scope["named"], scope["path"]
        access.check_route(scope["server"][0], headers.get(b"host"), headers.get(b"origin"))
        if path not in OPEN_PATHS and not path.startswith(console.PREFIX):
            scope["owner"] = access.owner(headers.get(b"authorization", b""))

    def error_body(self, path: str, error: HexadError) -> Any:
        """The Open Inference Protocol's errors are plain strings, and OpenAI's have a `type`."""
        if path in openai.PATHS:
            return openai.error_body(error)
        return {"error": str(error) if path.startswith("/v2") else error.to_json()}

    def build_middleware_stack(self) -> ASGIApp:
        inner = super().build_middleware_stack()

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] == "lifespan":
                return await inner(scope, receive, send)
            headers = scope["named"] = dict(scope["headers"])
            request_id, began = telemetry.begin(headers.get(ID_HEADER, b"").decode("latin-1"))
            status = 101 if scope["type"] == "websocket" else 499

            def sending(message: Message) -> Any:
                nonlocal status
                if "status" in message:
                    status, added = message["status"], (ID_HEADER, request_id.encode())
                    message["headers"] = [*message["headers"], added, *ADDED]
                return send(message)

            await inner(scope, receive, sending)
            route, model = scope.get("route"), scope.get("path_params", {}).get("model", "")
            return telemetry.end(plane, route.path if route else "", model, status, began)

        return app


_routes = [
    *(x for adapter in (rest, http, openai) for x in adapter.routes(plane)),
    *job_routes.routes(plane, jobs, runner),
    *openapi.routes(plane),
    *console.routes(),
    Route("/metrics", _metrics),
]
# Routes are tried in turn, so those that take thousands of calls a second come first.
_routes.sort(key=lambda x: not isinstance(getattr(x, "endpoint", None), rest.SmallRequests))
service = make_service("gateway", _App(routes=_routes, lifespan=_lifespan), "serve")
