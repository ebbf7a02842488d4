"""Load generators in C, so that they are not the bottleneck: wrk for HTTP, h2load for gRPC."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

CLIENTS = 32
KEY = "benchmark"  # every server is sent it, and Hexad checks it
MODEL_INFER = "/inference.GRPCInferenceService/ModelInfer"


class Call(NamedTuple):
    protocol: str
    address: str
    path: str
    body: bytes
    extra: tuple[tuple[str, str], ...] = (("content-type", "application/json"),)

    @property
    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {KEY}", **dict(self.extra)}


class Measured(NamedTuple):
    rate: float
    p99: float
    failed: int


def wrk(call: Call, seconds: int, folder: Path) -> Measured:
    (folder / "post.lua").write_text(f"""
        wrk.method, wrk.body = "POST", "{"".join(f"{chr(92)}{x}" for x in call.body)}"
        function done(s, latency)
            local e = s.errors
            local failed = e.connect + e.read + e.write + e.status + e.timeout
            print(s.requests / s.duration * 1e6, latency:percentile(99) / 1e3, failed)
        end""")
    command = ["wrk", "-t1", f"-c{CLIENTS}", f"-d{seconds}s", "-s", folder / "post.lua"]
    rate, p99, failed = _run(command, call).splitlines()[-1].split()
    return Measured(float(rate), float(p99), int(failed))


def h2load(call: Call, seconds: int, folder: Path, answer_bytes: int) -> Measured:
    """A failed call has HTTP status 200 too, but no message: so the answers' bytes are counted."""
    body, log = folder / "message", folder / "calls.tsv"
    body.write_bytes(b"\0" + len(call.body).to_bytes(4, "big") + call.body)
    log.unlink(missing_ok=True)
    command = ["h2load", f"-c{CLIENTS}", f"-D{seconds}", "-d", body, f"--log-file={log}"]
    (received,) = re.findall(r"\((\d+)\) data", _run(command, call))
    microseconds = np.loadtxt(log, usecols=2)
    failed = max(0, len(microseconds) - int(received) // (answer_bytes + 5))
    return Measured(len(microseconds) / seconds, np.percentile(microseconds, 99) / 1e3, failed)


def _run(command: list[str | Path], call: Call) -> str:
    headers = [word for pair in call.headers.items() for word in ("-H", ": ".join(pair))]
    url = f"http://{call.address}{call.path}"
    return subprocess.check_output([*command, *headers, url], text=True)
