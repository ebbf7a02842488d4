"""A real Ray cluster of two nodes, on loopback."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support import HEXAD, PLUGIN, add_toy, hexad, lines, until

NODES = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
shape = {"num_cpus": 1, "object_store_memory": 10**8, "include_dashboard": False}
nodes = [cluster.add_node(**shape) for _ in range(2)]
print(cluster.address, nodes[1].all_processes["raylet"][0].process.pid, flush=True)
sys.stdin.read()
"""


def kill(pid):
    with suppress(psutil.Error):
        for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


@pytest.fixture
def cluster(tmp_path):
    # Without this file, a head calls the clouds' metadata addresses.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    variables = PLUGIN | {
        "HOME": str(tmp_path),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_worker_niceness": "0",
    }
    own = os.environ | variables | {"HEXAD_HOME": str(tmp_path / "none")}  # they have no model
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", NODES], env=own, **pipes) as nodes:
        try:
            address, second = nodes.stdout.readline().split()
            yield address, variables, int(second)
        finally:
            kill(nodes.pid)


@pytest.mark.slow
def test_a_node_killed_in_mid_run_loses_no_record(cluster, home, tmp_path):
    address, variables, second = cluster
    add_toy(home, "toy-echo")
    add_toy(home, "toy-join")
    (folder := tmp_path / "in").mkdir()
    texts = [str(n) for n in range(64 * 12)]
    for name, some in (("a.jsonl", texts[:500]), ("b.jsonl", texts[500:])):
        (folder / name).write_text("".join(json.dumps({"text": x}) + "\n" for x in some))
    command = [HEXAD, "score", "toy-echo", folder, "--ray", address, "--set", "seconds=0.4"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | variables, **pipes) as run:
        until(lambda: list(home.glob("scoring/*.sqlite")) or run.poll() is not None, 120)
        kill(second)
        out, err = run.communicate(timeout=180)
    assert run.returncode == 0 and b"a worker was lost" in err, err
    assert [x["text"] for x in lines(out)] == texts

    files = sorted(folder.iterdir())
    hexad("score", "toy-join", *files, "--ray", address, "-o", f"{tmp_path}/out/", **variables)
    assert (tmp_path / "out" / "joined.bin").read_bytes() == b"".join(map(Path.read_bytes, files))
