"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from pathlib import Path

import hexad  # noqa: F401 (switches the libraries' telemetry off, for the peers too)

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
