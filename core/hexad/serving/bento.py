"""The one factory of BentoML services: each domain, and the gateway."""

import resource
from typing import Any

import bentoml
from starlette.applications import Starlette
from starlette.types import Receive, Scope, Send

from hexad.serving import logs, tracing

PROBES = ("/livez", "/readyz", "/healthz")


class _LeanService(bentoml.Service[Any]):  # type: ignore[misc]
    def to_asgi(self, is_main: bool = True) -> Any:
        """BentoML keeps the start-up, the shutdown and the probes; requests skip its middleware.

        Its time-out cannot be switched off. It would end a genome's scan after a minute, and
        with a longer limit it keeps a timer for every request until that is up.
        """
        logs.start(self.name)
        # Often it is 1,024, and then a full queue would leave none for the refusals.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most if most > 0 else 10_240, most))
        theirs, ours = super().to_asgi(is_main), tracing.traced(self.mount_apps[0][0], self.name)

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            is_theirs = scope["type"] == "lifespan" or scope["path"] in PROBES
            await (theirs if is_theirs else ours)(scope, receive, send)

        return app


def make_service(name: str, app: Starlette, extras: str) -> Any:
    """BentoML runs the worker; routes, batching and limits are the app's own.

    There is no `@bentoml.api`, so nothing here takes pickles or fetches URLs.
    """
    inner = bentoml.asgi_app(app)(type(name, (), {}))
    # The bento holds our source, and its image installs from there. BentoML runs a command after
    # making the environment only if a package was named before it.
    image = bentoml.images.Image(python_version="3.11", lock_python_packages=False)
    install = f'uv pip install --constraint src/constraints.txt "./src[{extras}]"'
    return bentoml.service(
        image=image.build_include(".").python_packages("orjson").run(install),
        name=f"hexad_{name}",
        service_class=_LeanService,
        workers=1,
        metrics={"enabled": False},
        logging={"access": {"enabled": False}},
        http={"host": "127.0.0.1"},
    )(inner)
