"""The one factory of BentoML services: each domain, and the gateway."""

import resource
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import bentoml
import orjson
from starlette.applications import Starlette
from starlette.types import Message, Receive, Scope, Send

from hexad.serving import connections, logs, tracing
from hexad.serving.health import watchdog
from hexad.settings import settings

Predict = Callable[[bytes], Awaitable[bytes]]  # the JSON of a call to `predict`, and of its answer
PROBES = ("/livez", "/readyz", "/healthz")
PAGES = ("/", "/schema.json", "/docs.json")  # which describe the API, and hold no data
ASSETS = "/static_content/"
# BentoML's page would load Google Tag Manager.
POLICY = (
    b"content-security-policy",
    b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:",
)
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


def _with_policy(send: Send) -> Send:
    async def sending(message: Message) -> None:
        if "headers" in message:
            message["headers"] = [*message["headers"], POLICY]
        await send(message)

    return sending


def _api(answer: Predict) -> Any:
    async def predict(
        self: object,
        model: str,
        inputs: list[dict[str, Any]],
        options: dict[str, Any] | None = None,
    ) -> dict[str, Any]:
        """Score `inputs` with one of this service's models, named as NAME or NAME@VERSION.

        The answer has `model`, `version` and `results`, one for each input.
        """
        call = {"model": model, "inputs": inputs, "options": options}
        return orjson.loads(await answer(orjson.dumps(call)))

    return bentoml.api(predict)


def make_service(name: str, app: Starlette, extras: str, predict: Predict | None = None) -> Any:
    """A BentoML service that serves `app`, and whose image installs Hexad with these `extras`.

    Routes, batching and limits are the app's own. With `predict`, the service has an API of that
    name, which BentoML describes to its clients and on its page. The app must answer `/predict`
    too: BentoML's handler would take pickles, and parse a body of any size before any key is seen.
    """

    class DirectService(bentoml.Service[Any]):  # type: ignore[misc]
        def to_asgi(self, *arguments: Any, **named: Any) -> Any:
            """BentoML keeps start-up, shutdown, probes and pages; requests skip its middleware.

            Its time-out cannot be switched off. It would end a genome's scan after a minute, and
            with a longer limit it keeps a timer for every request until that is up.
            """
            logs.start(self.name)
            raise_open_file_limit()
            connections.install()
            sys.setswitchinterval(SWITCH_SECONDS)
            theirs, ours = super().to_asgi(*arguments, **named), tracing.traced(app, self.name)

            async def route(scope: Scope, receive: Receive, send: Send) -> None:
                if scope["type"] == "lifespan" or (path := scope["path"]) in PROBES:
                    await theirs(scope, receive, send)
                elif predict and (path in PAGES or path.startswith(ASSETS)):
                    await theirs(scope, receive, _with_policy(send))
                else:
                    await ours(scope, receive, send)

            return route

    async def is_fit(_: object) -> bool:
        return not watchdog.failure

    members = {"__is_ready__": is_fit, "__is_alive__": is_fit}
    if predict:
        members["predict"] = _api(predict)
    inner = bentoml.asgi_app(app)(type(name, (), members))
    # The bento holds our source, and its image installs from there. BentoML runs a command after
    # making the environment only if a package was named before it.
    image = bentoml.images.Image(python_version="3.11", lock_python_packages=False)
    torch = "" if settings().device == "cuda" else "--torch-backend cpu "
    install = f'uv pip install {torch}--constraint src/constraints.txt "./src[{extras}]"'
    return bentoml.service(
        image=image.build_include(".").python_packages("orjson").run(install),
        name=f"hexad_{name}",
        service_class=DirectService,
        workers=1,
        metrics={"enabled": False},
        logging={"access": {"enabled": False}},
        http={"host": "127.0.0.1"},
    )(inner)
