"""Requests a second through the gateway, against BentoML, LitServe and MLServer.

python -m benchmarks.serving.speed [SERVER...]      needs `wrk`

Every server runs the same small ONNX model for 32 clients on loopback. Each peer is tried with
and without batching and with one and two workers, with access logs and metrics off.
Hexad checks a key and its rate, and keeps its metrics.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import httpx
import numpy as np
import torch

from benchmarks.common import HERE, HEXAD, peer
from hexad.models.store import Manifest, Report, Store, new_version
from hexad.serving.supervisor import free_ports
from hexad_training.common.export import export

CLIENTS, SECONDS, ROUNDS = 32, 4, 5
KEY = "benchmark"  # every server is sent it, and Hexad checks it
X = np.random.default_rng(0).random(64).round(4).tolist()


class Setup(NamedTuple):
    name: str
    command: list[str | Path]
    path: str
    body: object
    variables: dict[str, str]


class Measured(NamedTuple):
    rate: float
    p99: float
    failed: int


def make_model(folder: Path) -> list[float]:
    """Saves the model for all the servers, and returns its answer to X."""
    torch.manual_seed(0)
    layers = torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 4)
    networks = torch.nn.ModuleDict({"tiny": torch.nn.Sequential(*layers)})
    files = export(networks, {"tiny": [np.array([X] * 4, np.float32)]})
    (folder / "tiny.onnx").write_bytes(files["tiny.onnx"])
    report = Report(
        model="random",
        split="untrained",
        metrics={},
        baseline={},
        baseline_method="none",
        headline="",
    )
    manifest = Manifest(
        name="random", version=new_version(), task="tiny", recipe="none", report=report
    )
    Store([folder / "models"]).save(manifest, files)
    return networks["tiny"](torch.tensor(X)).tolist()


def setups(server: str, port: int) -> Iterator[Setup]:
    if server == "hexad":
        command = [HEXAD, "serve", "tiny", "--port", str(port), "--grpc-port", "0"]
        body = {"inputs": [{"x": X}]}
        yield Setup("hexad", command, "/v1/models/random/predict", body, {"HEXAD_API_KEYS": KEY})
        return
    # MLServer's workers do not start with a later uvloop.
    uvloop = "uvloop<0.22" if server == "mlserver" else "uvloop"
    tools = peer(server, server, "onnxruntime", uvloop, "httptools")
    for batched, workers in product((0, 1), (1, 2)):
        name = f"{server}, {workers} worker(s), {'batched' if batched else 'unbatched'}"
        variables = {"TINY_BATCHED": str(batched), "TINY_WORKERS": str(workers)}
        if server == "bentoml":
            command = [tools / "bentoml", "serve", "peer_bentoml:Tiny", "--host", "127.0.0.1"]
            yield Setup(name, [*command, "--port", str(port)], "/predict", {"x": [X]}, variables)
        elif server == "litserve":
            command = [tools / "python", HERE / "serving" / "peer_litserve.py", str(port)]
            yield Setup(name, command, "/predict", {"x": X}, variables)
        else:
            ((_, grpc_port),) = free_ports([("127.0.0.1", 0)])
            settings = {
                "HOST": "127.0.0.1",
                "HTTP_PORT": port,
                "GRPC_PORT": grpc_port,
                "DEBUG": "false",
                "PARALLEL_WORKERS": 2 * (workers - 1),  # 0 runs the model in the server's process
                "MODEL_NAME": "tiny",
                "MODEL_IMPLEMENTATION": "peer_mlserver.Tiny",
                "MODEL_MAX_BATCH_SIZE": 32 * batched,
                "MODEL_MAX_BATCH_TIME": 0.002 * batched,
            }
            variables |= {f"MLSERVER_{key}": str(value) for key, value in settings.items()}
            body = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 64], "data": X}]}
            yield Setup(
                name, [tools / "mlserver", "start", "."], "/v2/models/tiny/infer", body, variables
            )


@contextmanager
def running(setup: Setup, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    shared = {
        "PYTHONPATH": str(HERE / "serving"),
        "TINY_ONNX": str(folder / "tiny.onnx"),
        "HEXAD_HOME": str(folder),
        "BENTOML_HOME": str(folder / "bentoml"),
    }
    with (folder / "log").open("w") as log:
        variables = os.environ | shared | setup.variables
        process = subprocess.Popen(
            setup.command, cwd=folder, env=variables, stdout=log, stderr=log, process_group=0
        )
    try:
        yield process
    finally:
        process.send_signal(signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def check_answer(url: str, setup: Setup, expected: list[float], folder: Path) -> None:
    for _ in range(120):
        with suppress(httpx.TransportError):
            headers = {"authorization": f"Bearer {KEY}"}
            response = httpx.post(url, json=setup.body, headers=headers, trust_env=False)
            if response.is_success:
                numbers = [float(n) for n in re.findall(r"-?\d\.\d{5,}", response.text)]
                np.testing.assert_allclose(numbers, expected, atol=1e-5)
                return
        time.sleep(0.5)
    raise SystemExit(f"{setup.name} did not answer:\n{(folder / 'log').read_text()[-3000:]}")


def load(url: str, setup: Setup, seconds: int, folder: Path) -> Measured:
    (folder / "post.lua").write_text(f"""
        wrk.method, wrk.body = "POST", [==[{json.dumps(setup.body)}]==]
        wrk.headers["Content-Type"] = "application/json"
        wrk.headers["Authorization"] = "Bearer {KEY}"
        function done(s, latency)
            local e = s.errors
            local failed = e.connect + e.read + e.write + e.status + e.timeout
            print(s.requests / s.duration * 1e6, latency:percentile(99) / 1e3, failed)
        end""")
    command = ["wrk", "-t1", f"-c{CLIENTS}", f"-d{seconds}s", "-s", folder / "post.lua", url]
    rate, p99, failed = subprocess.check_output(command, text=True).splitlines()[-1].split()
    return Measured(float(rate), float(p99), int(failed))


def main(servers: list[str], folder: Path) -> None:
    expected, results = make_model(folder), {}
    # Without this file MLServer opens a metrics port; a variable cannot set it to null.
    (folder / "settings.json").write_text('{"metrics_endpoint": null}')
    ((host, port),) = free_ports([("127.0.0.1", 0)])
    for setup in (setup for server in servers for setup in setups(server, port)):
        url = f"http://{host}:{port}{setup.path}"
        with running(setup, folder):
            check_answer(url, setup, expected, folder)
            load(url, setup, 2, folder)
            rates, p99s, failed = zip(
                *(load(url, setup, SECONDS, folder) for _ in range(ROUNDS)), strict=True
            )
        results[setup.name] = found = Measured(median(rates), median(p99s), sum(failed))
        row = "{:36}{:8,.0f}/s  p99 {:6.1f} ms  {} failed"
        print(row.format(setup.name, *found), flush=True)
    if (ours := results.pop("hexad", None)) and results:
        best, quickest = max(r.rate for r in results.values()), min(r.p99 for r in results.values())
        print(
            f"{ours.rate / best:.1f} times the best; p99 {ours.p99:.1f} against {quickest:.1f} ms"
        )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(sys.argv[1:] or ["hexad", "bentoml", "litserve", "mlserver"], Path(scratch))
