"""What both clients share of HTTP: the address, the key, and failures put into words."""

import ssl
from os import PathLike
from pathlib import Path
from typing import Any

import httpx

from hexad.errors import BadInput, Unavailable
from hexad.io import tls
from hexad.settings import settings

DEFAULT_URL = "http://127.0.0.1:8000"


def http_settings(
    url: str | None, api_key: str | None, tls_ca: str | PathLike[str] | None
) -> dict[str, Any]:
    """The arguments of an httpx client, with the settings as defaults."""
    config = settings()
    url, key = url or config.url or DEFAULT_URL, api_key or config.api_key.get_secret_value()
    authority = tls_ca or config.tls_ca
    try:
        base = httpx.URL(url if "://" in url else f"{'https' if authority else 'http'}://{url}")
    except httpx.InvalidURL:
        base = httpx.URL()
    if base.scheme not in ("http", "https") or not base.host:
        raise BadInput(f"{url!r} is not a URL such as {DEFAULT_URL}")
    if not (key := key.strip()).isprintable() or not key.isascii():
        raise BadInput("the API key has characters that no key has; copy it again")
    # Reading the certificates takes longer than a small request, and plain HTTP needs none.
    verify: ssl.SSLContext | bool = base.scheme == "https" or ssl.SSLContext(
        ssl.PROTOCOL_TLS_CLIENT
    )
    if base.scheme == "https" and authority:
        verify = tls.trusting(Path(authority))
    return {
        "base_url": base,
        "headers": {"authorization": f"Bearer {key}"} if key else {},
        "timeout": httpx.Timeout(None, connect=10),
        "verify": verify,
    }


def connection_error(url: httpx.URL, error: httpx.HTTPError | None = None) -> Unavailable:
    """The error for a gateway that did not answer, or broke off."""
    place = f"{url.scheme}://{url.netloc.decode()}"
    cause = str(error or "") or "it hung up"
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        hint = "use a name that it is for, and give its authority with --tls-ca or HEXAD_TLS_CA"
        return Unavailable(f"the certificate of {place} is not trusted ({cause}); {hint}")
    how = "with TLS" if url.scheme == "https" else "without TLS"
    return Unavailable(f"no answer from {place} ({cause}); is `hexad serve` running there, {how}?")
