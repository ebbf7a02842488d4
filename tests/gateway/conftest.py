import httpx
import pytest

from support import PLUGIN, add_toy, serving


@pytest.fixture(scope="session")
def two_keys(tmp_path_factory):
    """The toy service, shared by the clients `a` and `b`, with limits low enough to reach."""
    home = tmp_path_factory.mktemp("two_keys")
    for name in ("toy-echo", "toy-wait", "toy-join", "toy-spell"):
        add_toy(home, name)
    variables = {
        "HEXAD_HOME": str(home),
        "HEXAD_API_KEYS": "a,b",
        "HEXAD_LARGE_REQUESTS": "4",
        "HEXAD_SESSIONS": "4",
        "HEXAD_MAX_RECORDS": "200000",
        "HEXAD_IDLE_SECONDS": "6",
        "HEXAD_HUNG_SECONDS": "8",
    }

    def client(key):
        headers = {"authorization": f"Bearer {key}"}
        return httpx.Client(base_url=server.url, headers=headers, timeout=120)

    with serving("toy", **variables, **PLUGIN) as server, client("a") as a, client("b") as b:
        server.home, server.a, server.b = home, a, b
        yield server
