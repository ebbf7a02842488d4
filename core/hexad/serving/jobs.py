"""A service's end of a job: it starts a worker, and relays bytes. The gateway keeps the state."""

import asyncio
import itertools
import os
import signal
import sys
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Self

import psutil
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from hexad import references
from hexad.io import wire
from hexad.runtime import cores
from hexad.serving import handover, health, web
from hexad.serving.supervisor import thread_variables
from hexad.settings import settings

SPARE_SECONDS = 60  # that a worker waits for another job, since starting one can take seconds
SWEEP_SECONDS = 3600
FROZEN_SHARE = 1 / 4  # of HEXAD_HUNG_SECONDS, for which a worker may show no sign of life


class _Worker:
    def __init__(
        self, model: str, process: asyncio.subprocess.Process, folder: TemporaryDirectory[str]
    ) -> None:
        assert process.stdin and process.stdout
        self.model, self._process, self._folder = model, process, folder
        self._input, self._output = process.stdin, process.stdout
        self.last_frame = b""
        self._signs: object = None
        self._frozen, self._killed = 0, False  # for how many seconds, and whether for that

    @classmethod
    async def start(cls, model: str) -> Self:
        folder = TemporaryDirectory(prefix="hexad-job-", ignore_cleanup_errors=True)
        threads = thread_variables(settings().job_threads or cores())
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "hexad.serving.job_worker", model),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | threads | {"TMPDIR": folder.name},
            limit=2**20,
        )
        return cls(model, process, folder)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    def check(self, most_seconds: float) -> None:
        """Call it every second. A live worker touches its folder, or else it uses the processor."""
        with suppress(psutil.Error, OSError):
            used = psutil.Process(self._process.pid).cpu_times()
            before, self._signs = self._signs, (used, os.stat(self._folder.name).st_mtime_ns)
            self._frozen = self._frozen + 1 if self._signs == before else 0
            if self._frozen > most_seconds:
                self._killed = True
                self._process.kill()

    async def give(self, request: Request) -> None:
        self.last_frame = b""
        async for chunk in request.stream():
            with suppress(ConnectionError, RuntimeError):  # its last frame will say why
                self._input.write(chunk)
                await self._input.drain()

    async def frames(self) -> AsyncGenerator[bytes]:
        while self.last_frame not in (wire.END, wire.ERROR, wire.CRASH):
            try:
                self.last_frame, content = await wire.read_frame(self._output.readexactly)
            except asyncio.IncompleteReadError:
                self.last_frame, content = wire.CRASH, self._cause(await self._process.wait())
            yield wire.frame_head(self.last_frame, len(content)) + content

    def _cause(self, status: int) -> bytes:
        if self._killed or status == health.EXIT_STATUS:
            return b"it hung, or its device failed"
        how = signal.Signals(-status).name if status < 0 else f"status {status}"
        return f"{how}; is memory short?".encode()

    async def stop(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        self._input.close()
        await self._output.read()  # a full pipe would keep it from being waited for
        await self._process.wait()
        self._folder.cleanup()


class Workers:
    """The processes that run a service's jobs. One that has finished is a spare for a while."""

    def __init__(self) -> None:
        self._busy: set[_Worker] = set()
        self._spare: _Worker | None = None
        self._spare_until = 0.0

    def answer(self, model: str, request: Request) -> ASGIApp:
        """The response that runs the job in `request` with NAME@VERSION, as `wire` describes."""
        handover.accept(request.headers)

        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            if (worker := self._spare) and worker.model == model and worker.alive:
                self._spare = None
            else:
                worker = await _Worker.start(model)
            self._busy.add(worker)
            try:
                await worker.give(request)
                await web.Streamed(worker.frames(), "application/octet-stream")(
                    scope, receive, send
                )
            finally:
                self._busy.remove(worker)
                await (self._keep(worker) if worker.last_frame == wire.END else worker.stop())

        return respond

    async def _keep(self, worker: _Worker | None) -> None:
        former, self._spare = self._spare, worker
        self._spare_until = time.monotonic() + SPARE_SECONDS
        if former:
            await former.stop()

    async def monitor(self) -> None:
        """Until cancelled: kill frozen workers, end the spare, and delete what no job needs."""
        frozen_seconds = max(2, settings().hung_seconds * FROZEN_SHARE)
        try:
            for second in itertools.count():
                await asyncio.sleep(1)
                for worker in self._busy:
                    worker.check(frozen_seconds)
                if time.monotonic() > self._spare_until:
                    await self._keep(None)
                if second % SWEEP_SECONDS == 0:
                    await asyncio.to_thread(references.sweep)
        finally:
            await self._keep(None)
