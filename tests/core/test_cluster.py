"""A real Ray cluster of two nodes, on loopback."""

import json
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

from hexad.serving.processes import free_ports
from support import HEXAD, PLUGIN, add_toy, hexad, lines, until


def kill(node):
    with suppress(psutil.Error):
        for process in [psutil.Process(node.pid), *psutil.Process(node.pid).children(True)]:
            with suppress(psutil.Error):
                process.kill()
    node.wait()


@pytest.fixture
def cluster(tmp_path):
    ((host, port),) = free_ports([("127.0.0.1", 0)])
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
    with ExitStack() as stack:
        scratch = stack.enter_context(TemporaryDirectory())  # a socket's path must be short

        def node(*flags):
            command = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus", "1"]
            command += ["--object-store-memory", str(10**8), "--dashboard-agent-listen-port", "0"]
            # The nodes have neither the model nor the files.
            own = (
                os.environ | variables | {"HEXAD_HOME": f"{scratch}/none", "PYTHONUNBUFFERED": "1"}
            )
            started = subprocess.Popen([*command, *flags], env=own, stdout=subprocess.PIPE)
            stack.callback(kill, started)
            assert any(b"--block" in line for line in started.stdout)
            return started

        node("--head", "--port", str(port), "--include-dashboard=false", "--temp-dir", scratch)
        yield f"{host}:{port}", variables, node("--address", f"{host}:{port}")


def test_a_node_killed_in_mid_run_loses_no_record(cluster, home, tmp_path):
    address, variables, second = cluster
    add_toy(home, "toy-echo")
    add_toy(home, "toy-join")
    (folder := tmp_path / "in").mkdir()
    texts = [str(n) for n in range(64 * 16)]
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
