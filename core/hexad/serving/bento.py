"""The one factory of BentoML services: each domain, and the gateway."""

from typing import Any

import bentoml
from starlette.applications import Starlette
from starlette.types import Receive, Scope, Send

PROBES = ("/livez", "/readyz", "/healthz")


class _LeanService(bentoml.Service[Any]):  # type: ignore[misc]
    def to_asgi(self, is_main: bool = True) -> Any:
        """BentoML keeps the start-up, the shutdown and the probes; requests skip its middleware.

        Its time-out cannot be switched off. It would end a genome's scan after a minute, and
        with a longer limit it keeps a timer for every request until that is up.
        """
        theirs, ours = super().to_asgi(is_main), self.mount_apps[0][0]

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            is_theirs = scope["type"] == "lifespan" or scope["path"] in PROBES
            await (theirs if is_theirs else ours)(scope, receive, send)

        return app


def make_service(name: str, app: Starlette) -> Any:
    """BentoML runs and restarts the worker; routes, batching and limits are the app's own.

    There is no `@bentoml.api`, so nothing here takes pickles or fetches URLs.
    """
    inner = bentoml.asgi_app(app)(type(name, (), {}))
    return bentoml.service(
        name=f"hexad_{name}",
        service_class=_LeanService,
        workers=1,
        metrics={"enabled": False},
        logging={"access": {"enabled": False}},
        http={"host": "127.0.0.1"},
    )(inner)
