"""The web console and the API's page: static files, which hold no data and so need no key."""

from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from hexad.io import views
from hexad.models import registry

FOLDER = Path(__file__).with_name("static")
PREFIX = "/console/"
SWAGGER = "_internal/server/static_content"  # in BentoML, which has an upper bound for its sake
# No script but our own files can run, and nothing can be sent to another host.
POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'"
)
FRESH = {"cache-control": "no-cache"}  # or after an upgrade old scripts would mix with new ones


class _Scripts(StaticFiles):
    def file_response(self, *arguments: Any, **named: Any) -> Response:
        (response := super().file_response(*arguments, **named)).headers.update(FRESH)
        return response


def _plotly(_: Request) -> Response:
    headers = {"content-encoding": "gzip", "cache-control": "max-age=86400"}
    return Response(views.plotly(), headers=headers, media_type="text/javascript")


def routes() -> list[BaseRoute]:
    """The pages, and the files that they load."""
    page = {"content-security-policy": POLICY, "x-frame-options": "DENY", **FRESH}
    # Swagger UI comes from the copy inside BentoML, so that nothing needs an outside host.
    swagger = StaticFiles(packages=[("bentoml", SWAGGER)])
    examples = StaticFiles(directory=registry.examples())
    return [
        Route("/", lambda _: FileResponse(FOLDER / "index.html", headers=page)),
        Route("/docs", lambda _: RedirectResponse("console/api.html")),
        Mount(f"{PREFIX}swagger", swagger),
        Mount(f"{PREFIX}examples", examples),
        Route(f"{PREFIX}plotly.js", _plotly),
        Mount(f"{PREFIX}view", _Scripts(directory=views.STATIC)),
        Mount(PREFIX, _Scripts(directory=FOLDER)),
    ]
