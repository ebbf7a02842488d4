"""A replica that can no longer compute says so, and is replaced."""

import errno
import shutil
from contextlib import suppress

import httpx
import pytest

from benchmarks.common import parts
from benchmarks.robustness import faults
from hexad.models.loaded import as_hexad_error
from support import HEXAD, PLUGIN, add_toy, started, until


def predict(http, text):
    return http.post("/v1/models/toy-wait/predict", json={"inputs": [{"text": text}]})


def is_well(http):
    return "under_way" in predict(http, "a").text


@pytest.mark.parametrize("fault", ["hang", "device", "break"])
def test_a_broken_model_makes_its_replica_unready_until_it_is_restarted(two_keys, fault):
    until(lambda: is_well(two_keys.b))
    (replica,) = parts(two_keys, "hexad_toy.service")
    (port,) = {x.laddr.port for x in replica.net_connections() if x.status == "LISTEN"}

    def is_unready():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/readyz", verify=False).status_code == 503
        return True

    with suppress(httpx.ReadTimeout):
        body = {"inputs": [{"text": fault}]}
        two_keys.a.post("/v1/models/toy-wait/predict", json=body, timeout=3)
    until(is_unready)
    until(lambda: not replica.is_running() and is_well(two_keys.b))
    until(lambda: two_keys.b.get("/v2/health/ready").is_success)


def test_a_record_that_crashes_a_sound_model_restarts_nothing(two_keys):
    assert predict(two_keys.a, "crash").json()["results"][0]["error"]["code"] == "internal"
    assert is_well(two_keys.a)


def test_a_read_only_home_refuses_jobs_plainly_and_still_predicts(home):
    if not shutil.which("unshare") or not faults.can_mount():
        pytest.skip("needs Linux's user namespaces, to mount a folder read-only")
    add_toy(home, "toy-wait")
    script = 'mount --bind "$1" "$1" && mount -o remount,bind,ro "$1" && shift && exec "$@"'
    command = [*faults.UNSHARE, "sh", "-c", script, "-", home, HEXAD, "serve", "toy"]
    with (
        started([*command, "--port", "0", "--grpc-port", "0"], **PLUGIN) as server,
        httpx.Client(base_url=server.url, timeout=60) as http,
    ):
        refused = http.post("/v1/models/toy-wait/jobs", json={"inputs": [{"text": "a"}]})
        assert refused.status_code == 503 and "HEXAD_HOME is read-only" in refused.text
        assert is_well(http)


def test_another_users_home_is_told_from_other_refusals(home):
    def status(path):
        return as_hexad_error(PermissionError(errno.EACCES, "Permission denied", path)).status

    assert (status(home / "jobs"), status("/elsewhere/file")) == (503, 500)
