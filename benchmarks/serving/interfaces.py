"""Every task through every interface, on a small input and a large one.

python -m benchmarks.serving.interfaces [TASK...] [--peers]

HEXAD_DATA holds the data sets of docs/data.md, and docs/figures.md explains the columns.
--peers then runs each task's comparison with an outside tool.
"""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from glob import glob
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from timeit import repeat
from typing import Any

import httpx
from grpc import insecure_channel
from tritonclient.grpc import service_pb2, service_pb2_grpc

import hexad
from benchmarks.common import DATA, HEXAD, Server, timed
from benchmarks.serving import workloads
from hexad.io import wire
from hexad.models import registry
from hexad.runtime.device import FAKE_GPU

COLUMNS = ("Python", "HTTP", "gRPC", "Client", "`--url`", "`hexad score`", "MB", "Growth", "Torch")
# These have no network to compare.
WITHOUT_TORCH = ("hic-tads", "hic-changes", "eeg-motor", "eeg-finger", "eeg-seizure")
MODELS = {"rst-complete": "rst-complete-small"}  # the default is timed by generation.speed


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """In a process of its own, since a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def seconds(run: Callable[[], object], times: int) -> float:
    return median(repeat(run, number=1, repeat=times))


def in_python(model: str, options: dict[str, str], *inputs: list[Path]) -> list[float]:
    loaded = hexad.load(model)
    assert not loaded.predict(inputs[0], **options).failed
    runs = (partial(loaded.predict, paths, **options) for paths in inputs)
    return [seconds(run, 3 if n == 0 else 1) for n, run in enumerate(runs)]


def on_torch(model: str, options: dict[str, str], *inputs: list[Path]) -> float:
    import hexad.models.loaded

    os.environ["HEXAD_HALF"], hexad.models.loaded.choose_device = "0", lambda _: FAKE_GPU
    loaded = hexad.load(model)
    return [seconds(partial(loaded.predict, paths, **options), 1) for paths in inputs][-1]


def in_pieces(model: str, paths: list[Path], options: dict[str, str]) -> Iterator[Any]:
    """The requests of a gRPC stream that sends the files."""
    tensors = [{"name": x, "datatype": "BYTES", "shape": [1]} for x in ("file_name", "file")]
    parameters = {name: {"string_param": value} for name, value in options.items()}
    for path in paths:
        with path.open("rb") as file:
            while piece := file.read(2**20):
                more = file.tell() < path.stat().st_size or path is not paths[-1]
                yield service_pb2.ModelInferRequest(
                    model_name=model,
                    inputs=tensors,
                    raw_input_contents=[wire.pack([path.name.encode()]), wire.pack([piece])],
                    parameters=parameters | {"more": {"bool_param": more}},
                )


def remote_ways(server: Server, model: str, options: dict[str, str]) -> list[Callable[..., Any]]:
    http = httpx.Client(timeout=600)
    channel = insecure_channel(server.grpc, [("grpc.max_receive_message_length", -1)])
    grpc = service_pb2_grpc.GRPCInferenceServiceStub(channel)
    client, flags = hexad.Client(server.url), [f"--set={k}={v}" for k, v in options.items()]

    def by_http(paths: list[Path]) -> None:
        files = [("files", (path.name, path.open("rb"))) for path in paths]
        url, data = f"{server.url}/v1/models/{model}/predict", {"options": json.dumps(options)}
        http.post(url, files=files, data=data).raise_for_status().json()

    def by_grpc(paths: list[Path]) -> None:
        (answer,) = grpc.ModelStreamInfer(in_pieces(model, paths, options))
        assert not answer.error_message, answer.error_message

    return [
        by_http,
        by_grpc,
        lambda paths: client.predict(model, paths, **options),
        lambda paths: timed(HEXAD, "score", model, *paths, *flags, "--url", server.url),
    ]


def prepare(task: str, data: Path, new: Callable[[], Path]) -> tuple[str, dict[str, str]]:
    """The model and the options. Two tasks ship no model, so one is trained."""
    if task == "splice-variants":
        genes = workloads.GENES.format(data)
        timed(HEXAD, "references", "add", "lrg", f"{genes}.fa.gz", f"{genes}.gtf.gz")
        return task, {"reference": "lrg"}
    if task in ("eeg-finger", "eeg-seizure"):
        paths = apart(workloads.large, task, data, folder := new(), 2.4 if "seiz" in task else 0.1)
        timed(HEXAD, "train", task, *([folder] if "seiz" in task else paths), "--name", task[4:])
        return task[4:], {}
    return MODELS.get(task, task), {}


def measure(task: str, data: Path, scratch: str) -> list[str]:
    def new() -> Path:
        return Path(mkdtemp(dir=scratch))

    model, options = prepare(task, data, new)
    small = apart(workloads.small, task, data, new())
    tenth, large = (apart(workloads.large, task, data, new(), share) for share in (0.1, 1))
    own_small, own_tenth, own_large = apart(in_python, model, options, small, tenth, large)
    pairs = [(own_small, own_large)]
    with Server(registry.service_of(task)) as server:
        for way in remote_ways(server, model, options):
            pairs.append((seconds(partial(way, small), 3), seconds(partial(way, large), 1)))
    flags = [f"--set={name}={value}" for name, value in options.items()]
    times, peaks = zip(
        *(apart(timed, HEXAD, "score", model, *x, *flags) for x in (small, large)), strict=True
    )
    cells = [f"{a:.2g}, {b:.1f}" for a, b in [*pairs, times]]
    cells += [f"{max(peaks):.0f}", f"{own_large / own_tenth:.1f}"]
    if task in WITHOUT_TORCH:
        return [*cells, ""]
    return [*cells, f"{apart(on_torch, model, options, small, tenth) / own_tenth:.1f}"]


def main(data: Path, tasks: list[str], peers: bool) -> None:
    print("| Task |", " | ".join(COLUMNS), "|\n|---" + "|---" * len(COLUMNS) + "|")
    for task in tasks:
        with TemporaryDirectory() as scratch:
            os.environ["HEXAD_HOME"] = scratch
            cells = [f"`{MODELS.get(task, task)}`", *measure(task, data, scratch)]
            print("|", " | ".join(cells), "|", flush=True)
    for task in filter(workloads.PEERS.get, tasks if peers else []):
        script, *words = shlex.split(workloads.PEERS[task].replace("{}", shlex.quote(str(data))))
        print(f"\n{task}", flush=True)
        arguments = (x for word in words for x in sorted(glob(word)) or [word])
        subprocess.run([sys.executable, "-m", f"benchmarks.{script}", *arguments], check=True)


if __name__ == "__main__":
    named = [word for word in sys.argv[1:] if word != "--peers"]
    main(DATA, named or registry.names("tasks"), "--peers" in sys.argv)
