"""A service's end of a job: it starts a worker, and relays bytes. The gateway keeps the state."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from hexad.io import wire
from hexad.runtime import cores
from hexad.serving import web
from hexad.serving.supervisor import thread_variables
from hexad.settings import settings

SPARE_SECONDS = 60  # that a worker waits for another job, since starting one can take seconds


class _Worker:
    def __init__(
        self, model: Path, process: asyncio.subprocess.Process, folder: TemporaryDirectory[str]
    ) -> None:
        assert process.stdin and process.stdout
        self.model, self._process, self._folder = model, process, folder
        self._input, self._output = process.stdin, process.stdout
        self.last_frame = b""

    @classmethod
    async def start(cls, model: Path) -> Self:
        folder = TemporaryDirectory(prefix="hexad-job-", ignore_cleanup_errors=True)
        threads = thread_variables(settings().job_threads or cores())
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "hexad.serving.job_worker", str(model)),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env=os.environ | threads | {"TMPDIR": folder.name},
            limit=2**20,
        )
        return cls(model, process, folder)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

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
                status = await self._process.wait()
                how = signal.Signals(-status).name if status < 0 else f"status {status}"
                self.last_frame, content = wire.CRASH, how.encode()
            yield wire.frame_head(self.last_frame, len(content)) + content

    async def stop(self) -> None:
        with suppress(ProcessLookupError):
            self._process.kill()
        self._input.close()
        await self._output.read()  # a full pipe would keep it from being waited for
        await self._process.wait()
        self._folder.cleanup()


class Workers:
    """One that has finished its job is kept as a spare for a while."""

    def __init__(self) -> None:
        self._spare: _Worker | None = None
        self._spare_until = 0.0

    def answer(self, model: Path, request: Request) -> ASGIApp:
        async def respond(scope: Scope, receive: Receive, send: Send) -> None:
            if (worker := self._spare) and worker.model == model and worker.alive:
                self._spare = None
            else:
                worker = await _Worker.start(model)
            try:
                await worker.give(request)
                await web.Streamed(worker.frames(), "application/octet-stream")(
                    scope, receive, send
                )
            finally:
                await (self._keep(worker) if worker.last_frame == wire.END else worker.stop())

        return respond

    async def _keep(self, worker: _Worker | None) -> None:
        former, self._spare = self._spare, worker
        self._spare_until = time.monotonic() + SPARE_SECONDS
        if former:
            await former.stop()

    async def tend(self) -> None:
        try:
            while True:
                await asyncio.sleep(1)
                if time.monotonic() > self._spare_until:
                    await self._keep(None)
        finally:
            await self._keep(None)
