"""The gateway as a BentoML service, with the gRPC server on the same event loop."""

import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from starlette.applications import Starlette

from hexad.errors import HexadError
from hexad.serving import web
from hexad.serving.bento import make_service
from hexad.settings import settings
from hexad_gateway import completions, inference_grpc, inference_http, openapi, rest
from hexad_gateway.plane import Plane

plane = Plane(settings())


@asynccontextmanager
async def _lifespan(_: Starlette) -> AsyncIterator[None]:
    plane.open()
    server = await inference_grpc.start_server(plane)
    gc.collect()
    gc.freeze()
    yield
    await server.stop(grace=3)
    await plane.close()


class _App(web.App):
    def error_body(self, path: str, error: HexadError) -> Any:
        """The Open Inference Protocol's errors are plain strings, and OpenAI's have a `type`."""
        if path in completions.PATHS:
            return completions.error_body(error)
        return {"error": str(error) if path.startswith("/v2") else error.to_json()}


_routes = [
    x for adapter in (rest, inference_http, completions, openapi) for x in adapter.routes(plane)
]
service = make_service("gateway", _App(routes=_routes, lifespan=_lifespan))
