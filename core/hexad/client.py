"""Score files on a running gateway."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import IO, Any
from urllib.parse import quote

import httpx
import orjson

from hexad.errors import BadInput, HexadError, Unavailable
from hexad.files import Source
from hexad.serving.wire import ERRORS_HEADER, FAILED_HEADER
from hexad.writers import Failures


def score_files(
    url: str,
    model: str,
    sources: Sequence[Source],
    options: Mapping[str, Any],
    form: str,
    out: IO[bytes],
) -> Failures:
    """The service reads and writes the files, with the same code as a local run."""
    base = url if "://" in url else f"http://{url}"
    try:
        with ExitStack() as stack:
            files = [("files", (s.label, stack.enter_context(s.path.open("rb")))) for s in sources]
            request = httpx.stream(
                "POST",
                f"{base.rstrip('/')}/v1/models/{quote(model, safe='@')}/predict",
                params={"format": form},
                data={"options": orjson.dumps(options).decode()},
                files=files,
                timeout=httpx.Timeout(None, connect=10),
            )
            response = stack.enter_context(request)
            if response.status_code != 200 or FAILED_HEADER not in response.headers:
                raise _refusal(url, response)
            for chunk in response.iter_bytes():
                out.write(chunk)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise BadInput(f"{url!r} is not a URL such as http://127.0.0.1:8000") from None
    except httpx.HTTPError as error:
        raise Unavailable(
            f"no answer from {url} ({error}); is `hexad serve` running there?"
        ) from None
    return Failures(
        int(response.headers[FAILED_HEADER]), orjson.loads(response.headers[ERRORS_HEADER])
    )


def _refusal(url: str, response: httpx.Response) -> HexadError:
    try:
        return HexadError.from_json(orjson.loads(response.read())["error"])
    except (ValueError, KeyError, TypeError):
        return Unavailable(
            f"{url} answered {response.status_code}, but not as a Hexad gateway does"
        )
