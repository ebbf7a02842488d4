"""Hexad: published methods for genomes, brain signals and language, as tools and as services."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hexad.client.asynchronous import AsyncClient
    from hexad.client.blocking import Client
    from hexad.client.local import load
    from hexad.client.results import Results
    from hexad.errors import HexadError

__all__ = ["AsyncClient", "Client", "HexadError", "Results", "load"]
_MODULES = {
    "AsyncClient": "client.asynchronous",
    "Client": "client.blocking",
    "HexadError": "errors",
    "Results": "client.results",
    "load": "client.local",
}

# These libraries report usage unless told otherwise, and read the setting when they are imported.
for _name in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
    os.environ.setdefault(_name, "1")
os.environ.setdefault("BENTOML_DO_NOT_TRACK", "true")


def __getattr__(name: str) -> Any:
    """On first use, so that `hexad --help` imports none of them."""
    if name not in _MODULES:
        raise AttributeError(f"module 'hexad' has no attribute {name!r}")
    return getattr(import_module(f"hexad.{_MODULES[name]}"), name)
