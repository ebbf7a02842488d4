"""What every HTML result shares. Only `tag` puts users' text into one."""

from html import escape

from hexad.progress import printable

MEDIA_TYPE = "text/html; charset=utf-8"


def top(title: str, style: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>:root{{color-scheme:light dark}}
body{{font:16px/1.5 system-ui,sans-serif;max-width:64rem;margin:1.5rem auto;padding:0 1rem}}
{style}</style>
"""


def tag(name: str, *texts: str) -> str:
    """An element for each text that is not empty, or for each cell."""
    kept = (text for text in texts if text or name in ("td", "th"))
    return "".join(f"<{name}>{escape(printable(' '.join(x.split())))}</{name}>" for x in kept)
