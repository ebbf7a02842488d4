"""Helpers that run Hexad as its users do."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from hexad.models.store import Manifest, Report, Store, new_version

ROOT = Path(__file__).resolve().parents[2]
HEXAD = str(Path(sys.executable).with_name("hexad"))
EXAMPLES = ROOT / "examples"
FOS_FILE = EXAMPLES / "fos.fa"
MEETINGS = ROOT / "examples" / "meetings"
FOS = "".join(FOS_FILE.read_text().splitlines()[1:])
# From the record's own annotation: introns at 1030-1782, 2035-2465 and 2574-2687.
FOS_SITES = [
    (at, "+", "donor" if n % 2 == 0 else "acceptor")
    for n, at in enumerate([1029, 1783, 2034, 2466, 2573, 2688])
]
PLUGIN = {"PYTHONPATH": str(ROOT / "tests" / "support" / "plugin")}


def hexad(*arguments, stdin=b"", **variables):
    done = subprocess.run(
        [HEXAD, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=os.environ | variables,
        timeout=600,
    )
    errors = done.stderr.decode()
    assert "Traceback" not in errors, errors
    return SimpleNamespace(status=done.returncode, out=done.stdout, err=errors)


def manual_commands(pages):
    """The lines of their shell blocks that need no file of the reader's own."""
    blocks = (x for page in pages for x in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S))
    typed = (x.partition("  #")[0].strip() for block in blocks for x in block.splitlines())
    return sorted({x for x in typed if re.match(r"hexad .* examples/|echo .*\| hexad ", x)})


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def called(result):
    return [(site["position"], site["strand"], site["kind"]) for site in result["sites"]]


def reverse_complement(sequence):
    return sequence.translate(str.maketrans("ACGT", "TGCA"))[::-1]


def manifest(name, task, score=1):
    report = Report(
        model=name,
        split="none",
        metrics={"x": score},
        baseline={"x": 0},
        baseline_method="none",
        headline="x",
    )
    return Manifest(name=name, version=new_version(), task=task, recipe=task, report=report)


def add_toy(home, name, task=None):
    return Store([home / "models"]).save(manifest(name, task or name), {})


@contextmanager
def started(command, log=None, **variables):
    """Runs a `hexad serve` command until it has printed its addresses."""
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=log, text=True, env=os.environ | variables
    )
    try:
        printed = []
        for line in process.stdout:
            printed.append(line)
            if line.startswith("  Services") or (
                line.startswith("  ") and "--no-gateway" in command
            ):
                break
        else:
            raise AssertionError(f"it did not start: {printed}")
        text = "".join(printed)
        grpc = re.search(r"gRPC +(\S+)", text)
        yield SimpleNamespace(
            process=process,
            printed=text,
            url=re.search(r"https?://\S+", text)[0],
            grpc=grpc and grpc[1],
        )
    finally:
        process.send_signal(signal.SIGINT)
        process.wait(30)


def until(ask, seconds=60):
    deadline = time.monotonic() + seconds
    while not (answer := ask()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return answer


def serving(*arguments, **variables):
    return started([HEXAD, "serve", *arguments, "--port", "0", "--grpc-port", "0"], **variables)
