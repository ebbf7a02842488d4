"""Check every neural task on a GPU against the CPU, and time a batch against one at a time.

    python -m benchmarks.gpu.check [CASE...] [--device cpu] [--offline]

It runs from a bare checkout, with Torch, transformers and the core's own dependencies.
Exit status: 0 if all agree, 1 if one differs or fails, 2 if one could not run. See docs/gpu.md.
"""

import argparse
import gc
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]
sys.path[:0] = map(str, [ROOT / "core", *sorted(ROOT.glob("services/*/"))])

from benchmarks.gpu.cases import CASES, Answer, Case, Run
from benchmarks.gpu.models import Models
from hexad.errors import HexadError
from hexad.runtime import device as devices
from hexad.runtime.cuda import choose_device

TARGET = 10  # times as fast
TOLERANCE = 0.01
CLOSE_CALLS = 0.25  # the share of requests that may differ, where a near tie changes the answer
AGREES, DIFFERS, CANNOT_RUN = 0, 1, 2


@contextmanager
def precision(name: str) -> Iterator[None]:
    """For the networks that would run in half precision."""
    usual, devices.HALF = devices.HALF, name
    try:
        yield
    finally:
        devices.HALF = usual


def distance(one: Answer, other: Answer) -> float:
    gaps = [abs(one.get(key, 0) - other.get(key, 0)) for key in one.keys() | other.keys()]
    return max((gap if gap == gap else float("inf") for gap in gaps), default=0)  # NaN is far


def compare(expected: list[Answer], found: list[Answer], *, chooses: bool) -> tuple[bool, str]:
    """Whether the device's answers are the CPU's, and the figures that say so."""
    if not (spread := max(distance(expected[0], other) for other in expected)):
        return False, "the CPU gave every request the same answer, which proves nothing"
    # Random weights can answer all requests much alike, and then a wrong row would pass.
    tolerance = min(TOLERANCE, spread / 4)
    drifts = [distance(*pair) for pair in zip(expected, found, strict=True)]
    close = [drift for drift in drifts if drift <= tolerance]
    agrees = len(close) >= len(drifts) * (1 - CLOSE_CALLS * chooses)
    drift = max(close if agrees else drifts)
    return agrees, f"{len(close)} of {len(drifts)} within {tolerance:.1g}, drift {drift:.1e}"


def check(case: Case, models: Models, device: str, given: argparse.Namespace) -> tuple[bool, str]:
    requests = case.requests(max(given.requests or case.count, given.compared))
    compared = requests[: given.compared]

    def load(where: str) -> Run:
        gc.collect()  # the networks that were loaded before
        return case.load(models, where)

    def against_cpu(run: Run) -> tuple[bool, str]:
        return compare(expected, run(requests)[: len(compared)], chooses=case.chooses)

    with precision("float32"):
        run = load(devices.FAKE_GPU)
        expected = [run([request])[0] for request in compared]
        del run
        # Half precision tips too many near ties to judge choices by; other cases judge it.
        twice = case.chooses and given.precision != "float32"
        exact = against_cpu(load(device)) if twice else None
    with precision(given.precision):
        agrees, words = against_cpu(run := load(device))  # it also warms the batch up
        if exact:
            agrees, words = exact[0], f"{exact[1]} in float32 ({words} in {given.precision})"
        if given.no_timing:
            return agrees, words
        alone = requests[: 4 * given.compared]
        run(alone[:1])
        # Answers come back as arrays, so the device has finished when a call returns.
        start = time.perf_counter()
        for request in alone:
            run([request])
        middle = time.perf_counter()
        run(requests)
        end = time.perf_counter()
    single, batched = len(alone) / (middle - start), len(requests) / (end - middle)
    short = f", short of {TARGET}" * (device == "cuda" and batched < TARGET * single)
    rates = f"{single:,.1f}/s alone, {batched:,.1f}/s in a batch of {len(requests):,}"
    return agrees, f"{words}; {rates}: {batched / single:.1f} times{short}"


def report(name: str, models: Models, device: str, given: argparse.Namespace) -> int:
    models.notes.clear()
    try:
        agrees, words = check(CASES[name], models, device, given)
        status, verdict = (AGREES, "agrees") if agrees else (DIFFERS, "DIFFERS")
    except ModuleNotFoundError as error:
        status, verdict, words = CANNOT_RUN, "CANNOT RUN", f"it needs {error.name}"
    except Exception as error:  # the other cases still run
        traceback.print_exc()
        status, verdict, words = DIFFERS, "FAILED", f"{type(error).__name__}: {error}"
    weights = f" [{'; '.join(sorted(models.notes))}]" * bool(models.notes)
    print(f"{name:17}{verdict}: {words}{weights}", flush=True)
    return status


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=f"default: all of {', '.join(CASES)}")
    add("--device", choices=("cuda", "cpu"), default="cuda", help="cpu runs the GPU's code there")
    add("--offline", action="store_true", help="use seeded random weights for the hub's")
    add("--precision", choices=("float16", "bfloat16", "float32"), default=devices.HALF)
    add("--requests", type=int, help="in a batch; default: enough of each case to fill a GPU")
    add("--compared", type=int, default=8, help="of those, against the CPU; default: 8")
    add("--no-timing", action="store_true")
    given = parser.parse_args()
    if unknown := [name for name in given.cases if name not in CASES]:
        parser.error(f"unknown case {unknown[0]!r}; the known ones are: {', '.join(CASES)}")
    if given.compared < 2:
        parser.error("--compared must be 2 or more")
    if given.device == "cpu" and not given.requests:
        given.requests = given.compared
    return given


def main() -> int:
    given = arguments()
    try:
        device = choose_device("cuda") if given.device == "cuda" else devices.FAKE_GPU
        import torch
    except (HexadError, ModuleNotFoundError) as error:
        print(f"CANNOT RUN: {error}")
        return CANNOT_RUN
    where = torch.cuda.get_device_name() if device == "cuda" else "the CPU, in place of a GPU"
    print(f"Torch {torch.__version__} on {where}; half precision is {given.precision}.")
    print("Each batch is compared with Torch on the CPU in float32, one request at a time.")
    with TemporaryDirectory(prefix="hexad-") as folder:
        models = Models(ROOT, Path(folder), offline=given.offline)
        statuses = {report(name, models, device, given) for name in given.cases or CASES}
    return DIFFERS if DIFFERS in statuses else max(statuses)


if __name__ == "__main__":
    sys.exit(main())
