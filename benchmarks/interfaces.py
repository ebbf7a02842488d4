"""The time of a task through each interface, on a small input and a large one.

python benchmarks/interfaces.py splice-sites GENES.fa.gz      one gene, and a 10 Mb record
python benchmarks/interfaces.py meeting-minutes CALL.vtt      a stand-up, and that transcript
"""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

import httpx
import numpy as np
import tritonclient.grpc as triton

from common import HERE, HEXAD, timed
from hexad import registry
from hexad.model import Model
from hexad.serving.processes import free_ports
from hexad.store import Store
from splice_speed import joined, write

EXAMPLES = HERE.parent / "examples"


def ways(model: str, path: Path, url: str, grpc: str) -> dict[str, Callable[[], object]]:
    field, value = (
        ("sequence", joined(path)) if model == "splice-sites" else ("transcript", path.read_text())
    )
    task = Model(Store().open(model)).task
    http, client = httpx.Client(base_url=url, timeout=60), triton.InferenceServerClient(grpc)
    route, content = f"/v1/models/{model}/predict", path.read_bytes()
    tensor = triton.InferInput(field, [1], "BYTES")
    tensor.set_data_from_numpy(np.array([value], object))
    return {
        "in process": lambda: task.predict([task.input(**{field: value})], task.options(), int),
        "HTTP, JSON": lambda: http.post(
            route, json={"inputs": [{field: value}]}
        ).raise_for_status(),
        "HTTP, file": lambda: http.post(
            route, files={"files": (path.name, content)}
        ).raise_for_status(),
        "gRPC": lambda: client.infer(model, [tensor]),
        "hexad score": lambda: timed(HEXAD, "score", model, path),
        "hexad score --url": lambda: timed(HEXAD, "score", model, path, "--url", url),
    }


def main(model: str, given: Path, folder: Path) -> None:
    if model == "splice-sites":
        large = write(folder / "10.fa", joined(given)[20_000_000:], 10_000_000)
        inputs = ((EXAMPLES / "fos.fa", 21), (large, 3))
    else:
        inputs = ((EXAMPLES / "meetings" / "standup.vtt", 3), (given, 3))
    (host, port), (_, grpc_port) = free_ports([("127.0.0.1", 0)] * 2)
    command = [HEXAD, "serve", registry.service_of(model), "--preload"]
    command += ["--port", str(port), "--grpc-port", str(grpc_port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            for path, times in inputs:
                found = ways(model, path, f"http://{host}:{port}", f"{host}:{grpc_port}")
                for name, run in found.items():
                    seconds = median(repeat(run, number=1, repeat=times))
                    print(f"{path.name:14}{name:20}{seconds * 1000:9.1f} ms", flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(sys.argv[2]), Path(scratch))
