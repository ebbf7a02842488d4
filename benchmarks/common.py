"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import hexad  # noqa: F401 (switches the libraries' telemetry off, for the peers too)
from hexad.serving.supervisor import free_ports

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent / "examples"
DATA = Path(os.environ.get("HEXAD_DATA") or HERE.parents[1] / "shared" / "data").absolute()
HEXAD = str(Path(sys.executable).with_name("hexad"))
PEERS = Path(os.environ.get("HEXAD_PEERS", HERE.parent / ".venv" / "peers"))


def arguments() -> list[str]:
    """The command's words. One with a slash that names nothing here is a glob under HEXAD_DATA."""

    def found(word: str) -> list[str]:
        if "/" not in word or os.path.isabs(word) or os.path.exists(word):
            return [word]
        if not (paths := sorted(DATA.glob(word))):
            raise SystemExit(f"{word} is neither here nor in HEXAD_DATA, {DATA}; see docs/data.md")
        return list(map(str, paths))

    return [path for word in sys.argv[1:] for path in found(word)]


def peer(name: str, *requirements: str) -> Path:
    """The `bin` of an environment of its own, since the peers' dependencies clash."""
    folder = PEERS / name
    if not (folder / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin" / "python", "-m", "pip", "install", "--quiet"]
        subprocess.run([*pip, *requirements], check=True)
        (folder / "installed").touch()
    return folder / "bin"


def timed(*command: str | Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of a command."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def parts(server: Any, word: str = "") -> list[psutil.Process]:
    """The children of a server's `process` that have that word in their commands."""
    found = []
    for child in psutil.Process(server.process.pid).children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * (word in " ".join(child.cmdline()))
    return found


class Server:
    """`hexad serve` with its models loaded, on ports that it keeps when it is started again."""

    def __init__(self, *arguments: str, **variables: str) -> None:
        (host, port), (_, grpc_port) = free_ports([("127.0.0.1", 0)] * 2)
        self.url, self.grpc = f"http://{host}:{port}", f"{host}:{grpc_port}"
        self._command = [HEXAD, "serve", *arguments, "--preload"]
        self._command += ["--port", str(port), "--grpc-port", str(grpc_port)]
        self._variables = os.environ | variables

    def start(self) -> None:
        self.process = subprocess.Popen(self._command, stdout=subprocess.PIPE, env=self._variables)
        if b"ready" not in self.process.stdout.readline():
            raise SystemExit("the server did not start")

    def parts(self, word: str = "") -> list[psutil.Process]:
        return parts(self, word)

    def __enter__(self) -> "Server":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()


@contextmanager
def serving(service: str) -> Iterator[tuple[str, str]]:
    with Server(service) as server:
        yield server.url, server.grpc


def simulated_genes(path: Path, megabases: float, seed: int = 0) -> Path:
    """Records of 50,000 random bases, each with a copy of FOS to find."""
    random = np.random.default_rng(seed)
    fos = "".join((EXAMPLES / "fos.fa").read_text().splitlines()[1:])
    with path.open("w") as out:
        for number in range(int(20 * megabases)):
            bases = random.choice(np.frombuffer(b"ACGT", np.uint8), 50_000 - len(fos))
            out.write(f">r{number}\n{bases.tobytes().decode()}{fos}\n")
    return path
