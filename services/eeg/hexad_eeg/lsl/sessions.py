"""A model's live session, in this process or on a gateway, as a function of JSON messages."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import quote

import orjson

from hexad.errors import BadInput, HexadError, Unavailable, needs

Ask = Callable[[Mapping[str, Any]], dict[str, Any]]


def _json(message: Mapping[str, Any]) -> bytes:
    return orjson.dumps(message, option=orjson.OPT_SERIALIZE_NUMPY)  # NaN becomes null


@contextmanager
def here(name: str) -> Iterator[Ask]:
    """Load the model now. The first message has the options."""
    from hexad.models.loaded import Model
    from hexad.models.store import Store
    from hexad_eeg.inputs import Signal

    task, answer = Model(Store().open(name)).task, None
    if task.input is not Signal:
        raise BadInput(f"{name} is not a model of EEG")

    def ask(message: Mapping[str, Any]) -> dict[str, Any]:
        nonlocal answer
        chunk = Signal.model_validate_json(_json(message))
        answer = answer or task.open(chunk, task.options.parse(message["options"]))  # type: ignore[attr-defined]
        return answer(chunk).model_dump()

    yield ask


@contextmanager
def there(name: str, url: str) -> Iterator[Ask]:
    """Connect at the first message, since a gateway waits only so long for it."""
    from hexad.client.connection import http_settings

    with needs("eeg"):
        from websockets.exceptions import InvalidStatus, WebSocketException
        from websockets.sync.client import connect

    settings, socket = http_settings(url, None, None), None
    base, verify = settings["base_url"], settings["verify"]
    address = f"ws{str(base).removeprefix('http').rstrip('/')}/v1/models/{quote(name)}/session"
    tls = verify if base.scheme == "https" and verify is not True else None

    def ask(message: Mapping[str, Any]) -> dict[str, Any]:
        nonlocal socket
        try:
            socket = socket or stack.enter_context(
                connect(address, ssl=tls, additional_headers=settings["headers"], compression=None)
            )
            socket.send(_json(message))
            answer = orjson.loads(socket.recv())
        except InvalidStatus as error:
            status = error.response.status_code
            raise Unavailable(
                f"{url} refused the session ({status}); check HEXAD_API_KEY"
            ) from None
        except (OSError, WebSocketException) as error:
            raise Unavailable(
                f"no answer from {url} ({error}); is `hexad serve` running?"
            ) from None
        if "error" in answer:
            raise HexadError.from_json(answer["error"])
        return answer

    with ExitStack() as stack:
        yield ask
