"""The one factory of BentoML services: each domain, and the gateway."""

import resource
import sys
from contextlib import suppress
from typing import Any

import bentoml
from starlette.applications import Starlette
from starlette.types import Receive, Scope, Send

from hexad.serving import connections, logs, tracing
from hexad.serving.health import watchdog

PROBES = ("/livez", "/readyz", "/healthz")
OPEN_FILES = (2**20, 10_240)  # what to ask for, and what macOS grants whatever its hard limit says
# A short call takes the interpreter's lock hundreds of times. While a thread reads a large request,
# each time costs this long, which is 5 ms by default.
SWITCH_SECONDS = 0.0005


def raise_open_file_limit() -> None:
    """Often it is 1,024, and then a full queue would leave no descriptor for the refusals."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in OPEN_FILES:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            if soft != resource.RLIM_INFINITY and soft < allowed:
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            return


def make_service(name: str, app: Starlette, extras: str) -> Any:
    """A BentoML service that serves `app`, and whose image installs Hexad with these `extras`.

    Routes, batching and limits are the app's own. There is no `@bentoml.api`, so nothing here
    takes pickles or fetches URLs.
    """

    class DirectService(bentoml.Service[Any]):  # type: ignore[misc]
        def to_asgi(self, *arguments: Any, **named: Any) -> Any:
            """BentoML keeps start-up, shutdown and the probes; requests skip its middleware.

            Its time-out cannot be switched off. It would end a genome's scan after a minute, and
            with a longer limit it keeps a timer for every request until that is up.
            """
            logs.start(self.name)
            raise_open_file_limit()
            connections.install()
            sys.setswitchinterval(SWITCH_SECONDS)
            theirs, ours = super().to_asgi(*arguments, **named), tracing.traced(app, self.name)

            async def route(scope: Scope, receive: Receive, send: Send) -> None:
                is_theirs = scope["type"] == "lifespan" or scope["path"] in PROBES
                await (theirs if is_theirs else ours)(scope, receive, send)

            return route

    async def is_fit(_: object) -> bool:
        return not watchdog.failure

    inner = bentoml.asgi_app(app)(type(name, (), {"__is_ready__": is_fit, "__is_alive__": is_fit}))
    # The bento holds our source, and its image installs from there. BentoML runs a command after
    # making the environment only if a package was named before it.
    image = bentoml.images.Image(python_version="3.11", lock_python_packages=False)
    install = f'uv pip install --constraint src/constraints.txt "./src[{extras}]"'
    return bentoml.service(
        image=image.build_include(".").python_packages("orjson").run(install),
        name=f"hexad_{name}",
        service_class=DirectService,
        workers=1,
        metrics={"enabled": False},
        logging={"access": {"enabled": False}},
        http={"host": "127.0.0.1"},
    )(inner)
