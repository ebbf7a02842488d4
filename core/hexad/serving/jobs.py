"""A service's end of a job: it starts a worker, and relays bytes. The gateway keeps the state."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from hexad.runtime import cores
from hexad.serving import web, wire
from hexad.serving.processes import thread_variables
from hexad.settings import settings


def answer(model: Path, request: Request) -> ASGIApp:
    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        with TemporaryDirectory(prefix="hexad-job-") as folder:
            worker = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "hexad.serving.worker", str(model), folder),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=os.environ
                | thread_variables(settings().job_threads or cores())
                | {"TMPDIR": folder},
                limit=2**20,
            )
            assert worker.stdin and worker.stdout
            try:
                async for chunk in request.stream():
                    with suppress(ConnectionError, RuntimeError):  # its last frame will say why
                        worker.stdin.write(chunk)
                        await worker.stdin.drain()
                frames = _frames(worker, worker.stdout)
                await web.Streamed(frames, "application/octet-stream")(scope, receive, send)
            finally:
                with suppress(ProcessLookupError):
                    worker.kill()
                worker.stdin.close()
                await worker.stdout.read()  # a full pipe would keep it from being waited for
                await worker.wait()

    return respond


async def _frames(
    worker: asyncio.subprocess.Process, output: asyncio.StreamReader
) -> AsyncGenerator[bytes]:
    kind = b""
    while kind not in (wire.END, wire.ERROR, wire.CRASH):
        try:
            kind, content = await wire.read_frame(output.readexactly)
        except asyncio.IncompleteReadError:
            status = await worker.wait()
            how = signal.Signals(-status).name if status < 0 else f"status {status}"
            kind, content = wire.CRASH, how.encode()
        yield wire.frame_head(kind, len(content)) + content
