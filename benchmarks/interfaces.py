"""The time of `splice-sites` through each interface, on one gene and on a 10 Mb record.

python benchmarks/interfaces.py GENES.fa.gz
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
from hexad.model import Model
from hexad.serving.processes import free_ports
from hexad.store import Store
from splice_speed import joined, write


def ways(path: Path, url: str, grpc: str) -> dict[str, Callable[[], object]]:
    sequence, task = joined(path), Model(Store().open("splice-sites")).task
    http, client = httpx.Client(base_url=url, timeout=60), triton.InferenceServerClient(grpc)
    route, content = "/v1/models/splice-sites/predict", path.read_bytes()
    tensor = triton.InferInput("sequence", [1], "BYTES")
    tensor.set_data_from_numpy(np.array([sequence], object))
    return {
        "in process": lambda: task.predict([task.input(sequence=sequence)], task.options(), int),
        "HTTP, JSON": lambda: http.post(
            route, json={"inputs": [{"sequence": sequence}]}
        ).raise_for_status(),
        "HTTP, file": lambda: http.post(
            route, files={"files": ("x.fa", content)}
        ).raise_for_status(),
        "gRPC": lambda: client.infer("splice-sites", [tensor]),
        "hexad score": lambda: timed(HEXAD, "score", "splice-sites", path),
        "hexad score --url": lambda: timed(HEXAD, "score", "splice-sites", path, "--url", url),
    }


def main(genes: Path, folder: Path) -> None:
    large = write(folder / "10.fa", joined(genes)[20_000_000:], 10_000_000)
    (host, port), (_, grpc_port) = free_ports([("127.0.0.1", 0)] * 2)
    command = [HEXAD, "serve", "--preload", "--port", str(port), "--grpc-port", str(grpc_port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            for path, times in ((HERE.parent / "examples" / "fos.fa", 21), (large, 3)):
                for name, run in ways(path, f"http://{host}:{port}", f"{host}:{grpc_port}").items():
                    seconds = median(repeat(run, number=1, repeat=times))
                    print(f"{path.name:8}{name:20}{seconds * 1000:9.1f} ms", flush=True)
        finally:
            server.terminate()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
