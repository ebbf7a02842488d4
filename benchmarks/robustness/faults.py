"""Kill processes and fill the disk, and check that nothing is lost. The input is simulated.

python -m benchmarks.robustness.faults [kills] [replica] [disk]

The last needs Linux's `unshare`, to make a small disk of its own.
"""

import os
import random
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import psutil

import hexad
from benchmarks.common import HEXAD, Server, simulated_genes
from hexad_splice.sites.task import SpliceSites

MODEL = "splice-sites"
UNSHARE = ("unshare", "--user", "--map-root-user", "--mount")
VICTIMS = {"service": "hexad_splice.", "gateway": "hexad_gateway.", "worker": "job_worker"}


def score(genes: Path, out: Path, *flags: str) -> subprocess.Popen[bytes]:
    command = [HEXAD, "score", MODEL, genes, "-o", out, *flags]
    return subprocess.Popen(command, stderr=subprocess.PIPE)


def reference(folder: Path, megabases: float) -> tuple[Path, bytes]:
    genes, out = simulated_genes(folder / "genes.fa", megabases), folder / "expected.jsonl"
    assert score(genes, out).wait() == 0
    return genes, out.read_bytes()


def check(holds: bool, what: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {what}")


def kills(folder: Path, count: int = 50, megabases: float = 9, longest: float = 4) -> str:
    genes, expected = reference(folder, megabases)
    rng, out = random.Random(0), folder / "out" / "sites.jsonl"
    order = [[*VICTIMS, "server", "command"][n % 5] for n in range(count)]
    rng.shuffle(order)
    with Server("splice") as server, hexad.Client(server.url) as client:
        jobs: list[str] = []
        for victim in order:
            if victim == "command":
                command = score(genes, out)
                time.sleep(rng.uniform(0.2, longest))
                command.kill()
                command.wait()
                check(not out.exists() or out.read_bytes() == expected, "a partial output")
                out.unlink(missing_ok=True)
                continue
            while not jobs or client.job(jobs[-1]).ended or not server.parts(VICTIMS["worker"]):
                with suppress(hexad.HexadError):  # a job that is refused was never accepted
                    if not jobs or client.job(jobs[-1]).ended:
                        jobs.append(client.submit(MODEL, genes).id)
                time.sleep(0.05)
            time.sleep(rng.uniform(0, longest))
            doomed = server.parts(VICTIMS.get(victim, ""))
            for process in [server.process] * (victim == "server") + doomed:
                with suppress(psutil.Error):
                    process.kill()
            if victim == "server":
                server.process.wait()
                psutil.wait_procs(doomed, 1)
                server.start()
            while victim == "gateway" and not _answers(server.url):
                time.sleep(0.05)
        for job in jobs:
            client.save(job, folder / "job.jsonl")
            check((folder / "job.jsonl").read_bytes() == expected, f"job {job} differs")
    check(score(genes, out).wait() == 0 and out.read_bytes() == expected, "the command differs")
    check(os.listdir(out.parent) == [out.name], "a draft was left")
    return f"{dict(Counter(order))}: {len(jobs)} jobs and the command gave the expected bytes"


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/v2/health/live", verify=False).is_success
    return False


def replica(_: Path, count: int = 6, clients: int = 16) -> str:
    statuses, going = Counter[int](), True
    small = {"inputs": [SpliceSites.example]}
    large = {"inputs": [SpliceSites.example] * 100}

    def ask(number: int) -> None:
        while going:
            answer = http.post(f"/v1/models/{MODEL}/predict", json=small if number % 4 else large)
            statuses[answer.status_code] += 1

    def up() -> bool:
        return 'hexad_replicas_up{of="splice",replica="",service="gateway"} 2' in (
            http.get("/metrics").text
        )

    with (
        Server("splice", "--replicas", "2") as server,
        httpx.Client(base_url=server.url, timeout=60) as http,
        ThreadPoolExecutor(clients) as pool,
    ):
        asking = [pool.submit(ask, number) for number in range(clients)]
        try:
            for _ in range(count):
                while not up():
                    time.sleep(0.2)
                time.sleep(0.5)
                min(server.parts(VICTIMS["service"]), key=psutil.Process.create_time).kill()
                time.sleep(1)
        finally:
            going = False
        for one in asking:
            one.result()
    check(set(statuses) == {200}, f"requests failed: {statuses}")
    return f"one of two replicas killed {count} times; all {statuses[200]:,} requests succeeded"


def can_mount() -> bool:
    return subprocess.run([*UNSHARE, "true"], capture_output=True).returncode == 0


def disk(folder: Path, megabases: float = 40) -> str:
    (small := folder / "small").mkdir()
    script = 'mount -t tmpfs -o size=400m small "$1" && shift && exec "$@"'
    inner = [sys.executable, "-m", __spec__.name, "--on", small, str(megabases)]
    command = [*UNSHARE, "sh", "-c", script, "-", small]
    return subprocess.run([*command, *inner], check=True, stdout=subprocess.PIPE).stdout.decode()


def _fill(path: Path) -> None:
    with suppress(OSError), path.open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(2**20))


def _on_a_small_disk(small: Path, megabases: float) -> str:
    genes, expected = reference(small.parent, megabases)
    os.environ |= {"HEXAD_HOME": str(small / "home")}
    filler, out = small / "filler", small / "out.jsonl"
    with Server("splice") as server, hexad.Client(server.url) as client:
        job = client.submit(MODEL, genes).id
        while client.job(job).status == "queued":
            time.sleep(0.02)
        _fill(filler)
        refused = httpx.post(f"{server.url}/v1/models/{MODEL}/jobs", files={"files": expected})
        check(refused.status_code == 503 and "full" in refused.text, f"it said {refused.text}")
        check(bool(client.predict(MODEL, SpliceSites.example)[0].sites), "predict stopped")
        _fill(filler)
        command = score(genes, out)
        check(command.wait() == 1 and b"No space" in command.stderr.read(), "no clear error")
        check(not out.exists() and client.job(job).status != "failed", "a partial output")
        filler.unlink()
        client.save(job, small / "job.jsonl")
    check((small / "job.jsonl").read_bytes() == expected, "the job differs")
    check(score(genes, out).wait() == 0 and out.read_bytes() == expected, "the command differs")
    return "a full disk refused a new job and the command; with room again, both gave the bytes"


if __name__ == "__main__":
    if sys.argv[1:2] == ["--on"]:
        print(_on_a_small_disk(Path(sys.argv[2]), float(sys.argv[3])), end="")
        sys.exit()
    for name in sys.argv[1:] or ["kills", "replica", "disk"]:
        with TemporaryDirectory() as scratch:
            os.environ["HEXAD_HOME"] = f"{scratch}/home"
            run = {"kills": kills, "replica": replica, "disk": disk}[name]
            print(f"{name}: {run(Path(scratch))}", flush=True)
