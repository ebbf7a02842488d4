import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from benchmarks.common import Server, parts
from benchmarks.robustness import api_fuzz, faults, load
from support import PLUGIN, add_toy, serving


def test_no_request_fails_when_one_of_two_replicas_is_killed(tmp_path):
    assert "requests succeeded" in faults.replica(tmp_path, count=1, clients=4)


def test_sigterm_lets_a_call_under_way_finish(home):
    add_toy(home, "toy-echo")
    body = {"inputs": [{"text": "a"}], "options": {"seconds": 1.5}}
    with serving("toy", "--preload", **PLUGIN) as server, ThreadPoolExecutor(1) as pool:
        with httpx.Client(base_url=server.url, timeout=30) as http:
            http.get("/v1/models")
            call = pool.submit(http.post, "/v1/models/toy-echo/predict", json=body)
            time.sleep(0.5)
            children = parts(server, "")
            server.process.terminate()
            assert call.result().status_code == 200
        assert server.process.wait(30) == 0 and not any(x.is_running() for x in children)


def test_too_much_traffic_is_refused_with_429_and_the_rest_is_served(home):
    add_toy(home, "toy-rank")
    body = {"inputs": [{"text": "a"}], "options": {"seconds": 0.02}}
    with Server("toy", HEXAD_BACKLOG_SECONDS="1", **PLUGIN) as server:
        found = asyncio.run(load.overload(server, "toy-rank", lambda: body, seconds=2))
    assert set(found.statuses) == {200, 429}


def test_schemathesis_finds_no_server_error(server, tmp_path):
    paths = "splice-sites/predict|/v1/jobs|/infer|/completions"
    flags = "--include-path-regex", paths, "--phases", "examples,fuzzing"
    assert api_fuzz.fuzz(server.url, tmp_path, 10, *flags) == 0
