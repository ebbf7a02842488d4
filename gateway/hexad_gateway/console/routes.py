"""The web console and the API's page: static files, which hold no data and so need no key."""

from pathlib import Path

from starlette.responses import FileResponse, RedirectResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from hexad.models import registry

FOLDER = Path(__file__).with_name("static")
PREFIX = "/console/"
SWAGGER = "_internal/server/static_content"  # in BentoML, which has an upper bound for its sake
# The views that services write inherit it, so no script but our own files can run.
POLICY = (
    "default-src 'self'; img-src 'self' blob: data:; frame-src blob:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'"
)


def routes() -> list[BaseRoute]:
    """The pages, and the files that they load."""
    page = {"content-security-policy": POLICY, "x-frame-options": "DENY"}
    # Swagger UI comes from the copy inside BentoML, so that nothing needs an outside host.
    swagger = StaticFiles(packages=[("bentoml", SWAGGER)])
    examples = StaticFiles(directory=registry.examples())
    return [
        Route("/", lambda _: FileResponse(FOLDER / "index.html", headers=page)),
        Route("/docs", lambda _: RedirectResponse("console/api.html")),
        Mount(f"{PREFIX}swagger", swagger),
        Mount(f"{PREFIX}examples", examples),
        Mount(PREFIX, StaticFiles(directory=FOLDER)),
    ]
