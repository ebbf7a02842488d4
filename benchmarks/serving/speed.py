"""Requests a second through the gateway, against BentoML, LitServe and MLServer.

python -m benchmarks.serving.speed [SERVER...]      needs `wrk` and `h2load`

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
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import grpc
import httpx
import numpy as np
import psutil
import torch
from tritonclient.grpc import service_pb2

from benchmarks.common import HERE, HEXAD, peer
from benchmarks.serving.generators import KEY, MODEL_INFER, Call, Measured, h2load, wrk
from hexad.models.store import Manifest, Report, Store, new_version
from hexad.serving.supervisor import free_ports
from hexad_training.common.export import export

SECONDS, ROUNDS = 1, 9
OWN, JSON, BINARY, GRPC = "own JSON", "/v2 JSON", "/v2 binary", "gRPC"
RIVALS = {OWN: (OWN, JSON), JSON: (JSON,), BINARY: (JSON,), GRPC: (GRPC,)}
X = np.random.default_rng(0).random(64).round(4).tolist()


class Setup(NamedTuple):
    name: str
    command: list[str | Path]
    calls: list[Call]
    variables: dict[str, str]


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


def open_inference(model: str, http: str, grpc_address: str) -> list[Call]:
    """The same tensor as JSON, over gRPC, and in the binary extension."""
    tensor, raw = {"name": "x", "datatype": "FP32", "shape": [1, 64]}, np.array(X, "<f4").tobytes()
    message = service_pb2.ModelInferRequest(
        model_name=model, inputs=[tensor], raw_input_contents=[raw]
    ).SerializeToString()
    binary = tensor | {"parameters": {"binary_data_size": len(raw)}}
    head = json.dumps({"inputs": [binary], "parameters": {"binary_data_output": True}}).encode()
    path, length = f"/v2/models/{model}/infer", ("inference-header-content-length", str(len(head)))
    framing = ("content-type", "application/grpc"), ("te", "trailers")
    return [
        Call(JSON, http, path, json.dumps({"inputs": [tensor | {"data": X}]}).encode()),
        Call(GRPC, grpc_address, MODEL_INFER, message, framing),
        Call(BINARY, http, path, head + raw, (length,)),
    ]


def setup_of(server: str, batched: int = 0, workers: int = 1) -> Setup:
    (host, port), (_, grpc_port) = free_ports([("127.0.0.1", 0)] * 2)
    addresses = f"{host}:{port}", f"{host}:{grpc_port}"

    def own(path: str, body: object) -> list[Call]:
        return [Call(OWN, addresses[0], path, json.dumps(body).encode())]

    if server == "hexad":
        command = [HEXAD, "serve", "tiny", "--port", str(port), "--grpc-port", str(grpc_port)]
        calls = own("/v1/models/random/predict", {"inputs": [{"x": X}]})
        calls += open_inference("random", *addresses)
        return Setup("hexad", command, calls, {"HEXAD_API_KEYS": KEY})
    # MLServer's workers do not start with a later uvloop.
    uvloop = "uvloop<0.22" if server == "mlserver" else "uvloop"
    tools = peer(server, server, "onnxruntime", uvloop, "httptools")
    name = f"{server}, {workers} worker(s), {'batched' if batched else 'unbatched'}"
    variables = {"TINY_BATCHED": str(batched), "TINY_WORKERS": str(workers)}
    if server == "bentoml":
        command = [tools / "bentoml", "serve", "peer_bentoml:Tiny", "--host", "127.0.0.1"]
        return Setup(name, [*command, "--port", str(port)], own("/predict", {"x": [X]}), variables)
    if server == "litserve":
        command = [tools / "python", HERE / "serving" / "peer_litserve.py", str(port)]
        return Setup(name, command, own("/predict", {"x": X}), variables)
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
    calls = open_inference("tiny", *addresses)[:2]  # it has no binary extension
    return Setup(name, [tools / "mlserver", "start", "."], calls, variables)


def setups(servers: list[str]) -> Iterator[Setup]:
    for server in servers:
        for way in [()] if server == "hexad" else product((0, 1), (1, 2)):
            yield setup_of(server, *way)


@contextmanager
def running(setup: Setup, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    shared = {
        "PYTHONPATH": str(HERE / "serving"),
        "TINY_ONNX": str(folder / "tiny.onnx"),
        "HEXAD_HOME": str(folder),
        "BENTOML_HOME": str(folder / "bentoml"),
    }
    with (folder / "log").open("a") as log:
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


def answer_to(call: Call) -> bytes:
    if call.protocol != GRPC:
        url = f"http://{call.address}{call.path}"
        answer = httpx.post(url, content=call.body, headers=call.headers, trust_env=False)
        return answer.raise_for_status().content
    with grpc.insecure_channel(call.address, [("grpc.enable_http_proxy", 0)]) as channel:
        key = [("authorization", call.headers["authorization"])]
        return channel.unary_unary(call.path)(call.body, metadata=key, timeout=5)


def checked_answer(call: Call, expected: list[float], folder: Path) -> bytes:
    for _ in range(120):
        with suppress(httpx.HTTPError, grpc.RpcError):
            answer = answer_to(call)
            numbers = [float(x) for x in re.findall(rb"-?\d\.\d{5,}", answer)]
            if not numbers:  # MLServer's gRPC has them as FP32
                raw = service_pb2.ModelInferResponse.FromString(answer).raw_output_contents
                numbers = np.frombuffer(raw[0], "<f4").tolist()
            np.testing.assert_allclose(numbers, expected, atol=1e-5)
            return answer
        time.sleep(0.5)
    raise SystemExit(f"{call.protocol} was not answered:\n{(folder / 'log').read_text()[-3000:]}")


def suspend(server: subprocess.Popen[bytes], stop: bool = True) -> None:
    """Stop or continue a server with its workers, since some peers poll when they are idle."""
    top = psutil.Process(server.pid)
    for process in (top, *top.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal.SIGSTOP if stop else signal.SIGCONT)


def in_turns(servers: list[str], folder: Path) -> dict[tuple[str, str], list[Measured]]:
    """Each round visits every server, so that a busy spell of the machine falls on all alike."""
    expected, loads, rounds = make_model(folder), [], defaultdict(list)
    with ExitStack() as stack:
        for setup in setups(servers):
            process = stack.enter_context(running(setup, folder))
            stack.callback(suspend, process, False)
            for call in setup.calls:
                size = len(checked_answer(call, expected, folder))
                load = partial(h2load, answer_bytes=size) if call.protocol == GRPC else wrk
                load(call, SECONDS, folder)
                loads.append((setup.name, process, call, load))
            suspend(process, setup.name != "hexad")  # it would take its stopped parts for hung
        for name, process, call, load in loads * ROUNDS:
            suspend(process, False)
            rounds[name, call.protocol].append(load(call, SECONDS, folder))
            suspend(process, name != "hexad")
    return rounds


def main(servers: list[str], folder: Path) -> None:
    # Without this file MLServer opens a metrics port; a variable cannot set it to null.
    (folder / "settings.json").write_text('{"metrics_endpoint": null}')
    results = dict[tuple[str, str], Measured]()
    for key, rounds in in_turns(servers, folder).items():
        rates, p99s, failed = zip(*rounds, strict=True)
        results[key] = found = Measured(median(rates), median(p99s), sum(failed))
        row = "{:36}{:11}{:8,.0f}/s  p99 {:6.1f} ms  {} failed  ({:,.0f} to {:,.0f})"
        print(row.format(*key, *found, min(rates), max(rates)))
    for protocol, rivals in RIVALS.items():
        peers = [x for (name, theirs), x in results.items() if name != "hexad" and theirs in rivals]
        if peers and (ours := results.get(("hexad", protocol))):
            ratio, quickest = ours.rate / max(x.rate for x in peers), min(x.p99 for x in peers)
            print(f"{protocol}: {ratio:.1f} times the best; p99 {ours.p99:.1f}, {quickest:.1f} ms")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(sys.argv[1:] or ["hexad", "bentoml", "litserve", "mlserver"], Path(scratch))
