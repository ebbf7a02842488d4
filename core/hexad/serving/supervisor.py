"""Run the services and the gateway as child processes, and restart any that dies or hangs."""

import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import httpx

from hexad.errors import Unavailable
from hexad.models import registry
from hexad.serving.lifeline import stop_with_parent
from hexad.settings import settings

WORKER = "hexad.serving.worker"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
PROBE_SECONDS, HUNG_SECONDS = 5, 60
LONGEST_PAUSE = 30  # seconds between starts of a child that never gets ready
log = logging.getLogger(__name__)


def thread_variables(threads: int) -> dict[str, str]:
    """The variables that give a child so many threads, but for those that the operator set."""
    names = [x for x in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS") if x not in os.environ]
    return dict.fromkeys(["HEXAD_THREADS", *names], str(threads))


def _listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=2048)


def address(host: str, port: int) -> str:
    """HOST:PORT, with an IPv6 address in brackets."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def url(host: str, port: int, tls_files: Sequence[str] = ()) -> str:
    """The URL of a server, which speaks HTTPS if it has `tls_files`."""
    return f"{'https' if tls_files else 'http'}://{address(host, port)}"


def free_ports(wanted: Sequence[tuple[str, int]]) -> list[tuple[str, int]]:
    """Check that each host and port can be listened on. Names become addresses, and 0 a port."""
    found = []
    with ExitStack() as stack:
        for host, port in wanted:
            try:
                listener = stack.enter_context(_listener(host, port))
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


@dataclass
class _Child:
    group: registry.Group
    name: str
    host: str
    port: int
    variables: Mapping[str, str]
    tls_files: Sequence[str]
    folder: Path
    process: subprocess.Popen[bytes] | None = None
    answered: float | None = None  # when it last did, since it was started
    due: float = 0  # of its next probe, or of its next start
    pause: float = 0

    def start(self) -> None:
        # Python imports from the working folder, and BentoML wipes parts of its home: use new ones.
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        own = dict.fromkeys(("BENTOML_HOME", "TMPDIR"), str(self.folder))
        command = [sys.executable, "-m", WORKER, registry.entry(self.group, self.name).value]
        # Only the child keeps the socket, so that callers are refused the moment it dies.
        with _listener(self.host, self.port) as listener:
            self.process = subprocess.Popen(
                [*command, str(listener.fileno()), *self.tls_files],
                cwd=self.folder,
                env={**os.environ, "HEXAD_HOME": str(settings().home), **own, **self.variables},
                stdin=subprocess.DEVNULL,
                pass_fds=[listener.fileno()],
                process_group=0,  # Ctrl-C reaches only us, and we stop them in order
                preexec_fn=stop_with_parent,
            )
        self.answered = None

    def probe(self, client: httpx.Client) -> None:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        with suppress(httpx.TransportError):
            if client.get(f"{url(host, self.port, self.tls_files)}/readyz").is_success:
                self.answered, self.pause = time.monotonic(), 0
        self.due = time.monotonic() + (PROBE_SECONDS if self.answered else 0)

    def kill(self) -> None:
        """With the workers of its jobs."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None

    def check(self, client: httpx.Client) -> None:
        if self.process and (status := self.process.poll()) is not None:
            self._retire(f"stopped with status {status}")
        elif time.monotonic() < self.due:
            return
        elif self.process:
            self.probe(client)
            if self.answered and time.monotonic() > self.answered + HUNG_SECONDS:
                self._retire(f"has not answered for {HUNG_SECONDS} s")
        else:
            try:
                self.start()
            except OSError as error:
                self._retire(f"could not start ({error.strerror})")

    def _retire(self, why: str) -> None:
        self.kill()
        log.warning("%s %s; it starts again in %g s", self.name, why, self.pause)
        self.due = time.monotonic() + self.pause
        self.pause = min(LONGEST_PAUSE, 2 * self.pause or 0.25)


class Supervisor:
    """Runs the children. Leaving its `with` block stops them, the gateway first."""

    def __init__(self) -> None:
        self._children: list[_Child] = []
        self._scratch = TemporaryDirectory(prefix="hexad-serve-")
        # It asks our own children for their health by address, and sends them nothing secret.
        self._client = httpx.Client(trust_env=False, timeout=0.5, verify=False)

    def start(
        self,
        group: registry.Group,
        name: str,
        host: str,
        port: int,
        variables: Mapping[str, str],
        tls_files: Sequence[str] = (),
    ) -> None:
        """Start the entry point `name` of a `group`, with more `variables` in its environment."""
        folder = Path(self._scratch.name, str(len(self._children)))
        self._children.append(_Child(group, name, host, port, variables, tls_files, folder))
        self._children[-1].start()

    def wait_until_ready(self) -> None:
        """Wait for every child. One that exits now is set up wrongly, so that raises."""
        while waiting := [child for child in self._children if not child.answered]:
            for child in waiting:
                if child.process and (status := child.process.poll()) is not None:
                    raise Unavailable(f"{child.name} stopped with status {status}; see above")
            waiting[0].probe(self._client)
            time.sleep(0.02)

    def monitor(self) -> None:
        """Restart any child that dies or hangs, until a signal interrupts this."""
        while True:
            for child in self._children:
                child.check(self._client)
            time.sleep(0.1)

    def __enter__(self) -> Self:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # scripts start us ignoring it
        return self

    def __exit__(self, *_: object) -> None:
        deadline = time.monotonic() + settings().drain_seconds + 3

        def hurry(*_: object) -> None:
            nonlocal deadline
            deadline = 0

        for number in STOP_SIGNALS:
            signal.signal(number, hurry if number == signal.SIGINT else signal.SIG_IGN)
        # The gateway goes first, so that requests under way can still finish.
        for group in ("gateways", "services"):
            stopping = [x.process for x in self._children if x.group == group and x.process]
            for process in stopping:
                process.terminate()
            while time.monotonic() < deadline and any(x.poll() is None for x in stopping):
                time.sleep(0.02)
        for child in self._children:
            child.kill()
        self._scratch.cleanup()
