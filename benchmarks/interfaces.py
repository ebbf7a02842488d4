"""The time of a task through each interface, on a small input and a large one.

python benchmarks/interfaces.py splice-sites GENES.fa.gz      one gene, and a 10 Mb record
python benchmarks/interfaces.py splice-variants A.vcf G.fa    six variants of FOS, and that VCF
python benchmarks/interfaces.py splice-window ROWS.jsonl      a record, and those; exon-class too
python benchmarks/interfaces.py meeting-minutes CALL.vtt      a stand-up, and that transcript
python benchmarks/interfaces.py rst-parse BOOK.txt            two paragraphs, and that text
python benchmarks/interfaces.py rst-complete PROMPTS.jsonl    a record, and those; rst-relation too
python benchmarks/interfaces.py text-classify TEXTS.jsonl     a record, and those
python benchmarks/interfaces.py text-audit ROWS.jsonl         200 simulated rows, and those
python benchmarks/interfaces.py hic-tads MAP.cool             200 bins, and that map
python benchmarks/interfaces.py hic-forecast A.cool B.cool    three maps of 200 bins, and those
python benchmarks/interfaces.py eeg-motor EPOCHS.npz...       a run of 12 trials, and those
"""

import csv
import json
import os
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


def file_ways(
    model: str, paths: list[Path], url: str, grpc: str
) -> dict[str, Callable[[], object]]:
    """For a task whose record is a file, or several."""
    http, client = httpx.Client(base_url=url, timeout=600), triton.InferenceServerClient(grpc)
    files = [(path.name, path.read_bytes()) for path in paths]
    tensors = [triton.InferInput(name, [len(files)], "BYTES") for name in ("file_name", "file")]
    for tensor, column in zip(tensors, zip(*files, strict=True), strict=True):
        tensor.set_data_from_numpy(np.array(column, object))
    # `main` registers each VCF's genome under that file's name.
    options = {"reference": paths[0].name} if model == "splice-variants" else {}
    data, flags = {"options": json.dumps(options)}, [f"--set={k}={v}" for k, v in options.items()]
    route, form = f"/v1/models/{model}/predict", [("files", file) for file in files]
    return {
        "HTTP, file": lambda: http.post(route, files=form, data=data).raise_for_status(),
        "gRPC, file": lambda: client.infer(model, tensors, parameters=options),
        "hexad score": lambda: timed(HEXAD, "score", model, *paths, *flags),
        "hexad score --url": lambda: timed(HEXAD, "score", model, *paths, *flags, "--url", url),
    }


def main(model: str, paths: list[Path], folder: Path) -> None:
    given = paths[0]
    if model == "splice-sites":
        large = write(folder / "10.fa", joined(given)[20_000_000:], 10_000_000)
        inputs = ((EXAMPLES / "fos.fa", 21), (large, 3))
    elif model == "splice-variants":
        os.environ["HEXAD_HOME"] = str(folder)
        timed(HEXAD, "references", "add", "fos.vcf", EXAMPLES / "fos.fa")
        timed(HEXAD, "references", "add", given.name, *paths[1:])
        inputs = (([EXAMPLES / "splice" / "fos.vcf"], 5), ([given], 1))
    elif model.startswith("hic-"):
        days = sorted((EXAMPLES / "hic").glob("*.cool"))
        inputs = ((days if model == "hic-forecast" else days[:1], 5), (paths, 1))
    elif model == "eeg-motor":
        inputs = (([EXAMPLES / "eeg" / "hands.edf"], 5), (paths, 3))
    elif model == "rst-parse":
        inputs = ((EXAMPLES / "discourse" / "launch.txt", 3), (given, 1))
    elif model == "text-audit":
        inputs = ((EXAMPLES / "text" / "diners.csv", 3), (given, 1))
    elif model.startswith(("rst-", "text-", "splice-window", "exon-")):
        (folder / "one.jsonl").write_text(json.dumps(registry.load_task(model).example))
        inputs = ((folder / "one.jsonl", 3), (given, 1))
    else:
        inputs = ((EXAMPLES / "meetings" / "standup.vtt", 3), (given, 3))
    with serving(registry.service_of(model)) as (url, grpc):
        for path, times in inputs:
            way, label = (file_ways, path[-1]) if isinstance(path, list) else (ways, path)
            for name, run in way(model, path, url, grpc).items():
                seconds = median(repeat(run, number=1, repeat=times))
                print(f"{label.name:20}{name:20}{seconds * 1000:9.1f} ms", flush=True)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(sys.argv[1], list(map(Path, sys.argv[2:])), Path(scratch))
