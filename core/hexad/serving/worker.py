"""The process that serves one BentoML service on a socket that its supervisor has opened.

`bentoml serve` has such a worker too, but in a private module. This one needs only `to_asgi`.
"""

import socket
import sys
from pkgutil import resolve_name

import uvicorn

from hexad.settings import settings


def main(service: str, descriptor: str, certificate: str = "", key: str = "") -> None:
    """Serve `service`, a "module:name", on a listening socket; with a certificate, over TLS."""
    config = uvicorn.Config(
        resolve_name(service).to_asgi(),
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,  # nothing goes by a client's address, and reading them takes time
        timeout_graceful_shutdown=settings().drain_seconds,
        ws_per_message_deflate=False,  # a few kilobytes could unpack to the largest message
        ssl_certfile=certificate or None,
        ssl_keyfile=key or None,
    )
    uvicorn.Server(config).run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    main(*sys.argv[1:])
