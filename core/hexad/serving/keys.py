"""The secrets that Hexad makes for itself, and where it may listen without any."""

import ipaddress
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

from hexad.errors import Unavailable
from hexad.settings import settings


def new_key() -> str:
    """A random key."""
    return secrets.token_hex(24)


def kept_key(path: Path, variable: str) -> tuple[str, bool]:
    """The key in a file that only its owner reads, and whether it was made just now."""
    made = False
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
                print(new_key(), file=draft, flush=True)
                path.hardlink_to(draft.name)  # of several that start together, the first wins
                made = True
        if key := path.read_text().strip():
            return key, made
        cause = "it is empty"
    except OSError as error:
        cause = error.strerror or str(error)
    raise Unavailable(f"{path} cannot be used ({cause}); set {variable} instead")


def service_key() -> str:
    """What a gateway shows to its services. Parts that share HEXAD_HOME agree on it untold."""
    config = settings()
    given = config.service_key.get_secret_value()
    return given or kept_key(config.home / "service-key", "HEXAD_SERVICE_KEY")[0]


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach a host name or an address."""
    with suppress(ValueError):
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    return host == "localhost"
