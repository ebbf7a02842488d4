"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import hexad  # noqa: F401 (switches the libraries' telemetry off, for the peers too)
from hexad.serving.processes import free_ports

HERE = Path(__file__).resolve().parent
HEXAD = str(Path(sys.executable).with_name("hexad"))
PEERS = Path(os.environ.get("HEXAD_PEERS", HERE.parent / ".venv" / "peers"))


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


@contextmanager
def serving(service: str) -> Iterator[tuple[str, str]]:
    """The HTTP and gRPC addresses of a gateway before one service, with its models loaded."""
    (host, port), (_, grpc_port) = free_ports([("127.0.0.1", 0)] * 2)
    command = [HEXAD, "serve", service, "--preload"]
    command += ["--port", str(port), "--grpc-port", str(grpc_port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            yield f"http://{host}:{port}", f"{host}:{grpc_port}"
        finally:
            server.terminate()
