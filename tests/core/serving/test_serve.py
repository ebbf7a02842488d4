import signal
import socket

import httpx
import psutil
import pytest

from support import FOS_FILE, PLUGIN, add_toy, hexad, serving


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_everything_listens_on_loopback_and_stops_with_the_command(stop):
    with serving("splice", "hic", "--preload") as server:
        children = psutil.Process(server.process.pid).children(recursive=True)
        hosts = {c.laddr.ip for p in children for c in p.net_connections() if c.status == "LISTEN"}
        assert {host.removeprefix("::ffff:") for host in hosts} == {"127.0.0.1"}
        server.process.send_signal(stop)
        assert server.process.wait(30) == (0 if stop == signal.SIGINT else -stop)
        _, left = psutil.wait_procs(children, 10)
        assert [p for p in left if p.status() != psutil.STATUS_ZOMBIE] == []
    assert (
        "is `hexad serve` running"
        in hexad("score", "splice-sites", FOS_FILE, "--url", server.url).err
    )


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = hexad("serve", "--port", "0", "--grpc-port", port)
    assert done.status == 1 and f"cannot listen on 127.0.0.1:{port}" in done.err


def test_a_service_that_is_down_is_named_and_the_others_go_on(home):
    add_toy(home, "toy-echo")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        upstream = f"splice=http://127.0.0.1:{closed.getsockname()[1]}"
        with (
            serving("toy", "--upstreams", upstream, **PLUGIN) as server,
            httpx.Client(base_url=server.url) as http,
        ):
            body = {"inputs": [{"text": "a"}]}
            down = http.post("/v1/models/splice-sites/predict", json=body)
            assert down.status_code == 503 and "the splice service" in down.text
            assert http.post("/v1/models/toy-echo/predict", json=body).status_code == 200
            assert (
                "hexad train toy-rank" in http.post("/v1/models/toy-rank/predict", json=body).text
            )
            assert [http.get(f"/v2/health/{x}").status_code for x in ("live", "ready")] == [
                200,
                503,
            ]
