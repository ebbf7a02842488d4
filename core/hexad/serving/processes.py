"""Run BentoML servers as child processes."""

import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import httpx

from hexad import registry
from hexad.errors import Unavailable
from hexad.settings import settings

STOP_SECONDS = 8  # within the ten that Docker waits before it kills
PR_SET_PDEATHSIG = 1
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def free_ports(wanted: Sequence[tuple[str, int]]) -> list[tuple[str, int]]:
    """Check that each host and port can be listened on. Names become addresses, and 0 a port."""
    found = []
    with ExitStack() as stack:
        for host, port in wanted:
            try:
                family = socket.AF_INET6 if ":" in host else socket.AF_INET
                listener = stack.enter_context(socket.create_server((host, port), family=family))
            except OSError as error:
                cause = (
                    os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
                )
                raise Unavailable(
                    f"cannot listen on {address(host, port)} ({cause}); "
                    "change --host, --port or --grpc-port"
                ) from None
            found.append(listener.getsockname()[:2])
    return found


def _stop_with_parent() -> None:
    """Have Linux send SIGTERM to a child if we are killed outright."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


class _Child(NamedTuple):
    name: str
    url: str
    process: subprocess.Popen[bytes]


class Processes:
    def __init__(self) -> None:
        self._children: list[_Child] = []
        self._scratch = TemporaryDirectory(prefix="hexad-serve-")

    def start(
        self,
        group: registry.Group,
        name: str,
        host: str,
        port: int,
        variables: Mapping[str, str] = {},
    ) -> None:
        # BentoML imports from its working folder and wipes parts of its home: give it new ones.
        folder = Path(self._scratch.name, name)
        folder.mkdir()
        command = [sys.executable, "-m", "bentoml", "serve", registry.entry(group, name).value]
        command += ["--host", host, "--port", str(port), "--quiet"]
        own = {"BENTOML_HOME": str(folder / "home"), "HEXAD_HOME": str(settings().home)}
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, **own, **variables},
            stdin=subprocess.DEVNULL,
            process_group=0,  # Ctrl-C reaches only us, and we stop them in order
            preexec_fn=_stop_with_parent,
        )
        reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self._children.append(_Child(name, f"http://{address(reachable, port)}", process))

    def check(self) -> None:
        for name, _, process in self._children:
            if process.poll() is not None:
                raise Unavailable(f"{name} stopped with status {process.returncode}; see above")

    def wait_until_ready(self) -> None:
        with httpx.Client(trust_env=False, timeout=1) as client:
            for child in self._children:
                while True:
                    self.check()
                    with suppress(httpx.TransportError):
                        if client.get(f"{child.url}/readyz").is_success:
                            break
                    time.sleep(0.1)

    def __enter__(self) -> Self:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # scripts start us ignoring it
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signal.signal(signal.SIGHUP, signal.default_int_handler)
        return self

    def __exit__(self, *_: object) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not leave them running
        deadline = time.monotonic() + STOP_SECONDS
        # The gateway goes first, so that requests under way can still finish.
        for child in reversed(self._children):
            child.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(max(deadline - time.monotonic(), 0))
            with suppress(ProcessLookupError):
                os.killpg(child.process.pid, signal.SIGKILL)
        self._scratch.cleanup()
