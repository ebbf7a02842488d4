"""One key misbehaves in every way at once, while another makes small calls. All is on loopback.

python -m benchmarks.robustness.noisy_neighbor [--seconds 60] [--only MISHAP...] [SERVICE...]

It fails unless all the small calls succeed, their p99 stays within five times the idle one plus
0.5 s, and the memory of all the server's processes stays within twice its warm size. The inputs
are simulated. It serves every service, as `hexad serve` does, unless some are named.
"""

import argparse
import gzip
import multiprocessing
import os
import socket
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx
import numpy as np
import orjson
import psutil
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from benchmarks.common import EXAMPLES, HEXAD, Server, timed
from benchmarks.robustness.faults import check

MODEL = "/v1/models/splice-sites"
NOISY, QUIET = ({"authorization": f"Bearer {key}"} for key in ("noisy", "quiet"))
SMALL = {"inputs": [{"sequence": "CTTCAAGGTAGGAGAAGC"}]}


@cache
def bases(count: int) -> bytes:
    return np.random.default_rng(0).choice(np.frombuffer(b"ACGT", np.uint8), count).tobytes()


class Neighbor:
    """Each method is one mishap, and returns how the server took it."""

    def __init__(self, url: str, grpc: str, pid: int) -> None:
        self._url, self._grpc, self._server = httpx.URL(url), grpc, psutil.Process(pid)
        self._http = httpx.Client(base_url=url, headers=NOISY, timeout=60, trust_env=False)

    def _socket(self) -> socket.socket:
        return socket.create_connection((self._url.host, self._url.port), timeout=20)

    def _begin(self, path: str, length: int) -> socket.socket:
        lines = f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {length}"
        head = "\r\n".join([*lines, f"Authorization: {NOISY['authorization']}", "", ""])
        (connection := self._socket()).sendall(head.encode())
        return connection

    def endless_header(self) -> object:
        with self._socket() as connection:
            with suppress(ConnectionError):
                connection.sendall(b"GET / HTTP/1.1\r\nCookie: " + b"a" * 80_000_000)
            return connection.recv(12)[9:].decode()

    def stalled_uploads(self) -> object:
        with ExitStack() as stack:
            for _ in range(32):
                stack.enter_context(self._begin(f"{MODEL}/predict", 10**6)).sendall(b"{")
            time.sleep(8)
        time.sleep(20)  # or this key's other mishaps would all be refused at the door
        return "held"

    def silent_websockets(self) -> object:
        url = f"ws://{self._url.netloc.decode()}{MODEL}/session"
        with ExitStack() as stack:
            for _ in range(256):
                stack.enter_context(connect(url, additional_headers=NOISY, proxy=None))
            time.sleep(20)
        return "held"

    def long_record_and_leave(self) -> object:
        body = b'{"inputs": [{"sequence": "%b"}]}' % bases(20_000_000)
        return self._http.post(f"{MODEL}/predict", content=body, timeout=4).status_code

    def stopped_worker(self) -> object:
        files = {"files": ("long.fa", b">long\n" + bases(2_000_000))}
        job = self._http.post(f"{MODEL}/jobs", files=files).raise_for_status().headers["location"]
        while not (workers := self._workers()):
            time.sleep(0.1)
        workers[0].suspend()
        while not (found := self._http.get(job).json())["ended"]:
            time.sleep(0.5)
        return found["status"]

    def _workers(self) -> list[psutil.Process]:
        return [x for x in self._server.children(True) if "job_worker" in " ".join(x.cmdline())]

    def many_records_by_grpc(self) -> object:
        tensor = triton.InferInput("sequence", [200_000], "BYTES")
        tensor.set_data_from_numpy(np.array([b"CAAGGTAGGAGA"] * 200_000, object))
        with triton.InferenceServerClient(self._grpc) as client:
            return len(client.infer("splice-sites", [tensor], headers=NOISY).as_numpy("id"))

    def million_empty_records(self) -> object:
        body = b'{"inputs": [%b{}]}' % (b"{}," * 999_999)
        return self._http.post(f"{MODEL}/predict", content=body).status_code

    def gzips(self) -> object:
        files = [("files", (f"{n}.fa.gz", _sixty_megabytes())) for n in range(4)]
        return self._http.post(f"{MODEL}/predict", files=files).status_code

    def unread_answers(self) -> object:
        # An id comes back with its result, so this asks for 10 MB with little scoring.
        body = orjson.dumps({"inputs": [{"id": "x" * 10**4, "sequence": "ACGT" * 5}] * 1000})
        with ExitStack() as stack:
            for _ in range(6):
                stack.enter_context(self._begin(f"{MODEL}/predict", len(body))).sendall(body)
            time.sleep(20)
        return "held"

    def joined_vcfs(self) -> object:
        contigs = "".join(f"##contig=<ID=c{n},length=9>\n" for n in range(100_000))
        one = f"##fileformat=VCFv4.2\n{contigs}#CHROM\tPOS\tID\tREF\tALT\nFOS\t1030\t.\tG\tA\n"
        request = {
            "files": {"files": ("two.vcf", one * 2)},
            "data": {"options": '{"reference": "fos"}'},
        }
        return self._http.post("/v1/models/splice-variants/predict", **request).status_code


MISHAPS = [name for name in vars(Neighbor) if not name.startswith("_")]


@cache
def _sixty_megabytes() -> bytes:
    return gzip.compress(b">n\n" + b"N" * 60_000_000)


def misbehave(where: tuple[str, str, int], names: list[str], outcomes: Any) -> None:
    neighbor = Neighbor(*where)

    def repeat(name: str) -> None:
        while True:
            try:
                outcome = getattr(neighbor, name)()
            except InferenceServerException as error:
                outcome = error.status()
            except (httpx.HTTPError, OSError, WebSocketException, psutil.Error) as error:
                outcome = type(error).__name__
            outcomes.put(f"{name}: {outcome}")
            time.sleep(1)

    list(ThreadPoolExecutor(len(names)).map(repeat, names))


class Calls(NamedTuple):
    statuses: Counter[int]
    p99: float  # seconds
    megabytes: float  # the server's peak


def megabytes(server: Server) -> float:
    total = 0
    for process in [psutil.Process(server.process.pid), *server.parts()]:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 1e6


def small_calls(server: Server, seconds: float) -> Calls:
    """By turns as JSON and as an upload, which needs one of the places for large requests."""
    ends, took, statuses = time.monotonic() + seconds, list[float](), Counter[int]()
    upload = {"files": ("short.fa", f">short\n{SMALL['inputs'][0]['sequence']}\n")}

    def peak(measure: Callable[[], float]) -> float:
        most = measure()
        while time.monotonic() < ends:
            time.sleep(0.2)
            most = max(most, measure())
        return most

    with (
        httpx.Client(base_url=server.url, headers=QUIET, timeout=60, trust_env=False) as http,
        ThreadPoolExecutor(1) as pool,
    ):
        memory = pool.submit(peak, lambda: megabytes(server))
        while (began := time.monotonic()) < ends:
            request = {"files": upload} if len(took) % 2 else {"json": SMALL}
            statuses[http.post(f"{MODEL}/predict", **request).status_code] += 1
            took.append(time.monotonic() - began)
            time.sleep(0.05)
    return Calls(statuses, float(np.percentile(took, 99)), memory.result())


def run(services: list[str], names: list[str], seconds: float) -> None:
    timed(HEXAD, "references", "add", "fos", EXAMPLES / "fos.fa")
    context = multiprocessing.get_context("spawn")  # so that its work delays no measurement
    with Server(*services, HEXAD_API_KEYS="noisy,quiet") as server:
        idle, outcomes = small_calls(server, seconds / 6), context.SimpleQueue()
        where = server.url, server.grpc, server.process.pid
        (neighbor := context.Process(target=misbehave, args=(where, names, outcomes))).start()
        try:
            busy, seen = small_calls(server, seconds), Counter[str]()
            while not outcomes.empty():
                seen[outcomes.get()] += 1
        finally:
            neighbor.kill()
    print(*(f"  {outcome} ({count} times)" for outcome, count in sorted(seen.items())), sep="\n")
    for name, calls in (("idle", idle), ("beside it", busy)):
        p99, memory = f"p99 {1000 * calls.p99:,.0f} ms", f"{calls.megabytes:,.0f} MB"
        print(f"{name}: statuses {dict(calls.statuses)}, {p99}, {memory}")
    check(set(busy.statuses) == {200}, "small calls failed")
    check(busy.p99 <= 5 * idle.p99 + 0.5, "small calls were held up")
    check(busy.megabytes <= 2 * idle.megabytes, "memory more than doubled")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("services", nargs="*")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--only", nargs="+", choices=MISHAPS, default=MISHAPS, metavar="MISHAP")
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        os.environ["HEXAD_HOME"] = scratch
        run(given.services, given.only, given.seconds)
