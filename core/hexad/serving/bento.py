"""The one factory of BentoML services: each domain, and the gateway."""

from typing import Any, cast

import bentoml
from starlette.applications import Starlette


class _LeanService(bentoml.Service[Any]):  # type: ignore[misc]
    def to_asgi(self, is_main: bool = True) -> Any:
        # Its time-out cannot be switched off by configuration. It would end a genome's scan after
        # a minute, and with a longer limit it keeps a timer for every request until that is up.
        app = cast(Starlette, super().to_asgi(is_main))
        app.user_middleware.clear()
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
        http={"host": "127.0.0.1"},
    )(inner)
