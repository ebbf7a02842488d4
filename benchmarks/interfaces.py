"""The time of a task through each interface, on a small input and a large one.

python benchmarks/interfaces.py splice-sites GENES.fa.gz      one gene, and a 10 Mb record
python benchmarks/interfaces.py meeting-minutes CALL.vtt      a stand-up, and that transcript
python benchmarks/interfaces.py rst-parse BOOK.txt            two paragraphs, and that text
python benchmarks/interfaces.py rst-complete PROMPTS.jsonl    a record, and those; rst-relation too
python benchmarks/interfaces.py text-classify TEXTS.jsonl     a record, and those
python benchmarks/interfaces.py text-audit ROWS.jsonl         200 simulated rows, and those
"""

import csv
import json
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from timeit import repeat

import httpx
import numpy as np
import tritonclient.grpc as triton

from common import HERE, HEXAD, serving, timed
from hexad import registry
from hexad.model import Model
from hexad.store import Store
from splice_speed import joined, write

EXAMPLES = HERE.parent / "examples"


def records(model: str, path: Path) -> list[dict[str, str]]:
    if model == "splice-sites":
        return [{"sequence": joined(path)}]
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text().splitlines()]
    if path.suffix == ".csv":
        return list(csv.DictReader(path.open()))
    return [{"text" if model == "rst-parse" else "transcript": path.read_text()}]


def ways(model: str, path: Path, url: str, grpc: str) -> dict[str, Callable[[], object]]:
    task, inputs = Model(Store().open(model)).task, records(model, path)
    http, client = httpx.Client(base_url=url, timeout=600), triton.InferenceServerClient(grpc)
    route, content = f"/v1/models/{model}/predict", path.read_bytes()
    tensors = [triton.InferInput(field, [len(inputs)], "BYTES") for field in inputs[0]]
    for tensor in tensors:
        tensor.set_data_from_numpy(np.array([x[tensor.name()] for x in inputs], object))
    return {
        "in process": lambda: task.predict([task.input(**x) for x in inputs], task.options(), int),
        "HTTP, JSON": lambda: http.post(route, json={"inputs": inputs}).raise_for_status(),
        "HTTP, file": lambda: http.post(
            route, files={"files": (path.name, content)}
        ).raise_for_status(),
        "gRPC": lambda: client.infer(model, tensors),
        "hexad score": lambda: timed(HEXAD, "score", model, path),
        "hexad score --url": lambda: timed(HEXAD, "score", model, path, "--url", url),
    }


def main(model: str, given: Path, folder: Path) -> None:
    if model == "splice-sites":
        large = write(folder / "10.fa", joined(given)[20_000_000:], 10_000_000)
        inputs = ((EXAMPLES / "fos.fa", 21), (large, 3))
    elif model == "rst-parse":
        inputs = ((EXAMPLES / "discourse" / "launch.txt", 3), (given, 1))
    elif model == "text-audit":
        inputs = ((EXAMPLES / "text" / "diners.csv", 3), (given, 1))
    elif model.startswith(("rst-", "text-")):
        (folder / "one.jsonl").write_text(json.dumps(registry.load_task(model).example))
        inputs = ((folder / "one.jsonl", 3), (given, 1))
    else:
        inputs = ((EXAMPLES / "meetings" / "standup.vtt", 3), (given, 3))
    with serving(registry.service_of(model)) as (url, grpc):
        for path, times in inputs:
            for name, run in ways(model, path, url, grpc).items():
                seconds = median(repeat(run, number=1, repeat=times))
                print(f"{path.name:14}{name:20}{seconds * 1000:9.1f} ms", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(sys.argv[2]), Path(scratch))
