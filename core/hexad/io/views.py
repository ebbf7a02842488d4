"""A run's view: as JSON for the console, and as one HTML file with the console's own scripts."""

import gzip
import hashlib
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from functools import cache
from html import escape
from importlib.metadata import distribution
from pathlib import Path
from typing import IO, Any

import orjson

from hexad.pages import tag
from hexad.task import Result, Task
from hexad.view import View

AnyTask = type[Task[Any, Any, Any]]
Results = Iterable[Result[Any, Any]]
MEDIA_TYPE = "application/vnd.hexad.view+json"
STATIC = Path(__file__).with_name("static")
SCRIPTS = ("page.js", "table.js", "prose.js", "figure.js", "view.js", "file.js")
ROWS_WITHOUT_SCRIPTS = 200


def view_class(task: AnyTask) -> type[View]:
    """The task's own, or the default."""
    return task.view or View


@cache
def plotly() -> bytes:
    """The script that the plotly package ships, gzipped."""
    path = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return gzip.compress(Path(str(path)).read_bytes(), 6, mtime=0)


def _gathered(task: AnyTask, model: str, version: str, results: Results) -> dict[str, Any]:
    view = view_class(task)(task)
    for result in results:
        view.add(result)
    return {"model": model, "version": version, **view.to_json()}


def write_json(task: AnyTask, model: str, version: str, results: Results, out: IO[bytes]) -> None:
    """Write the view as the console takes it."""
    out.write(orjson.dumps(_gathered(task, model, version, results)))


def _without_scripts(view: dict[str, Any]) -> Iterator[str]:
    """What a mail program or a file preview shows."""
    yield tag("p", *(note["text"] for note in view["notes"]), *view["failures"])
    yield tag("p", *(f"{title}: {value}" for title, value in view["facts"]))
    yield from (figure.html for figure in view["figures"])
    for table in view["tables"]:
        rows = table["rows"][:ROWS_WITHOUT_SCRIPTS]
        yield tag("h2", f"{table['title']} ({len(rows):,} of {table['total']:,} rows)")
        yield f"<table><tr>{tag('th', *table['columns'])}</tr>"
        for row in rows:
            yield f"<tr>{tag('td', *('' if cell is None else str(cell) for cell in row))}</tr>"
        yield "</table>"


def write_html(task: AnyTask, model: str, version: str, results: Results, out: IO[bytes]) -> None:
    """Write the view as a page that needs no other file, and can reach no host."""
    view = _gathered(task, model, version, results)
    joined = "".join((STATIC / name).read_text() for name in SCRIPTS)
    script = re.sub(r"(?m)^import .*\n", "", joined)
    digest = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"script-src 'sha256-{digest}' blob:; img-src data: blob:; style-src 'unsafe-inline'"
    data = orjson.dumps(view).replace(b"<", rb"\u003c").decode()
    charts = plotly() if any(figure.traces for figure in view["figures"]) else b""
    page = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="content-security-policy" content="default-src 'none'; {policy}">
<title>{escape(model)} results</title>
<style>{(STATIC / "view.css").read_text()}</style>
<main class="file">
<header>{tag("h1", model)}{tag("p", version and f"Hexad's model of version {version}")}</header>
<noscript><div class="prose">{"".join(_without_scripts(view))}</div></noscript>
</main>
<script type="application/json" id="results">{data}</script>
<script type="application/gzip" id="plotly">{b64encode(charts).decode()}</script>
<script type="module">{script}</script>
</html>
"""
    out.write(page.encode(errors="replace"))
