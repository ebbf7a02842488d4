"""What results for people to read share. Only `tag` puts users' text into HTML."""

import textwrap
from html import escape

from hexad.progress import printable

WIDTH = 96  # of plain text


def top(title: str, style: str) -> str:
    """The start of an HTML page. `title` and the CSS in `style` are ours, and not escaped."""
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>:root{{color-scheme:light dark}}
body{{font:16px/1.5 system-ui,sans-serif;max-width:64rem;margin:1.5rem auto;padding:0 1rem}}
{style}</style>
"""


def body(page: str) -> str:
    """A page without what `top` put at its start."""
    return page.partition("</style>")[2] or page


def tag(name: str, *texts: str) -> str:
    """The element `name` around each of the `texts`, escaped. Only a cell may be empty."""
    kept = (text for text in texts if text or name in ("td", "th"))
    return "".join(f"<{name}>{escape(printable(' '.join(x.split())))}</{name}>" for x in kept)


def wrapped(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """Lines for a terminal, indented by `first` and then by `rest`, which is otherwise the same."""
    rest = first if rest is None else rest
    return textwrap.wrap(printable(text), WIDTH, initial_indent=first, subsequent_indent=rest)
