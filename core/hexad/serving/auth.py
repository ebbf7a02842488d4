"""Who may call: keys and their rates, and the checks that keep web pages from a local server."""

import hashlib
import ipaddress
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from hexad.errors import BadInput, Forbidden, Overloaded, Unauthorized
from hexad.serving import shares
from hexad.serving.keys import is_loopback
from hexad.settings import Settings, split_commas

NOBODY = ""  # the owner of every job on a server without keys


@dataclass(slots=True)
class _TokenBucket:
    """A key's rate limit, which holds one second's calls."""

    owner: str
    rate: float
    left: float = 0
    at: float = -1e9

    def take(self) -> None:
        now = time.monotonic()
        self.left, self.at = min(max(self.rate, 1), self.left + (now - self.at) * self.rate), now
        if self.left < 1:
            raise Overloaded(f"this key may make {self.rate:g} calls a second; slow down")
        self.left -= 1


def _digest(key: bytes) -> bytes:
    """Keys are looked up by it, so that the time taken says nothing of them."""
    return hashlib.sha256(key).digest()


def _name_in(authority: bytes) -> str:
    with suppress(ValueError):
        return (urlsplit(f"//{authority.decode()}").hostname or "?").removesuffix(".")
    return "?"


def _cannot_be_rebound(name: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_address(name))
    return name.rpartition(".")[2] == "localhost"


class Auth:
    """A server's keys and hosts. It `is_shared` if it has several keys.

    `check_route(reached_at, host, origin)` raises `Forbidden` for a request that came to that
    address with those headers, if a web page could have sent it or the server has no keys for it.
    """

    def __init__(self, config: Settings) -> None:
        self._keys: dict[bytes, _TokenBucket] = {}
        for entry in split_commas(config.api_keys.get_secret_value()):
            key, _, rate = entry.rpartition(":")
            if not (key and rate.isdecimal()):
                key, rate = entry, ""
            digest = _digest(key.encode())
            self._keys[digest] = _TokenBucket(digest[:16].hex(), float(rate or config.rate_limit))
        self.is_shared = len(self._keys) > 1
        if not self._keys and not is_loopback(config.host):
            raise BadInput(f"a gateway on {config.host} needs HEXAD_API_KEYS")
        self._hosts = {_name_in(host.encode()) for host in split_commas(config.allowed_hosts)}
        # On a network it has names that we cannot know, and there the key is the guard.
        self._any_host = not self._hosts and not is_loopback(config.host)
        self.check_route = lru_cache(256)(self._check_route)  # a refusal is not remembered

    def _check_route(self, reached_at: str, host: bytes | None, origin: bytes | None) -> None:
        if not self._keys and not is_loopback(reached_at):  # as under `bentoml serve`
            raise Forbidden("this server has no HEXAD_API_KEYS, so it answers only on loopback")
        # A page can have its own name resolve to us, but cannot hide that name.
        name = _name_in(host) if host else "localhost"
        if not (self._any_host or name in self._hosts or _cannot_be_rebound(name)):
            raise Forbidden("this server is not known by that name; add it to HEXAD_ALLOWED_HOSTS")
        if origin is not None:
            page = origin.partition(b"://")[2]
            if page != host and _name_in(page) not in self._hosts:
                raise Forbidden("a web page of another origin may not call this server")

    def _find(self, authorization: bytes) -> _TokenBucket | None:
        scheme, _, key = authorization.partition(b" ")
        return self._keys.get(_digest(key.strip())) if scheme.lower() == b"bearer" else None

    def refuses(self, authorization: bytes) -> bool:
        """Whether `owner` would raise `Unauthorized`. It counts against no key."""
        return bool(self._keys) and not self._find(authorization)

    def owner(self, authorization: bytes) -> str:
        """The id of the key in an Authorization header. The call counts against that key."""
        if not self._keys:
            return NOBODY
        if not (found := self._find(authorization)):
            raise Unauthorized(
                "this server needs one of its keys: set HEXAD_API_KEY, "
                "or send the header Authorization: Bearer KEY"
            )
        found.take()
        if self.is_shared:
            shares.caller.set(found.owner)
        return found.owner
