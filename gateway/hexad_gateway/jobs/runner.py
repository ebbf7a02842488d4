"""Take unfinished jobs to their services, again and again until each has ended."""

import asyncio
import logging
import shutil
import time
from collections import Counter, defaultdict
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from hexad.errors import BadInput, Conflict, HexadError, NotFound, Overloaded, Unavailable
from hexad.models.loaded import as_hexad_error
from hexad.serving import logs, shares
from hexad_gateway.dataplane import DataPlane
from hexad_gateway.jobs.store import Job, JobStore
from hexad_gateway.jobs.transfer import JOURNAL, Crashed, result_path, transfer

MOST_CRASHES = 5  # of its worker in a row, with no record gained
LONGEST_PAUSE, SWEEP_SECONDS = 15, 60
log = logging.getLogger(__name__)


@dataclass
class _Tries:
    due: float = 0
    pause: float = 0.1
    crashes: int = 0
    records: int = 0


class Runner:
    """Runs the jobs of a store. Set `wake` after adding one.

    On a server that `is_shared` by several keys, none gets all of a service's places.
    """

    def __init__(self, plane: DataPlane, store: JobStore, is_shared: bool) -> None:
        self._plane, self._store, self._is_shared = plane, store, is_shared
        self._running: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        self._tries: dict[str, _Tries] = defaultdict(_Tries)
        self.wake = asyncio.Event()

    async def run(self) -> None:
        """Until cancelled, start the jobs that have room, and delete those that have expired."""
        sweep_at = 0.0
        try:
            while True:
                self.wake.clear()
                try:
                    self._start_some(await asyncio.to_thread(self._store.unfinished))
                    if time.monotonic() > sweep_at:
                        sweep_at = time.monotonic() + SWEEP_SECONDS
                        await asyncio.to_thread(self._store.sweep)
                except Exception as error:
                    log.error("jobs are held up: %s", as_hexad_error(error))
                with suppress(TimeoutError):
                    async with asyncio.timeout(0.5):
                        await self.wake.wait()
        finally:
            await asyncio.gather(*map(self._stop, list(self._running)))

    def _start_some(self, unfinished: list[Job]) -> None:
        ids, now = {job.id for job in unfinished}, time.monotonic()
        for ended in self._tries.keys() - ids:
            del self._tries[ended]
        waiting = [
            x for x in unfinished if x.id not in self._running and self._tries[x.id].due < now
        ]
        # Owners take turns: one's thousand jobs do not hold up another's first.
        turns = Counter(job.owner for job, _ in self._running.values())
        places = {}
        for job in waiting:
            places[job.id] = turns[job.owner]
            turns[job.owner] += 1
        # Quick jobs have places of their own, so that none waits for a long one's end.
        busy = Counter((job.service, job.quick) for job, _ in self._running.values())
        held = Counter((job.service, job.quick, job.owner) for job, _ in self._running.values())
        for job in sorted(waiting, key=lambda job: places[job.id]):
            if not (upstream := self._plane.upstreams.get(job.service)):
                continue  # it is another gateway's
            lane = job.service, job.quick
            free = self._plane.config.jobs * upstream.replicas.up - busy[lane]
            if shares.within_share(held[*lane, job.owner] if self._is_shared else 0, free):
                busy[lane] += 1
                held[*lane, job.owner] += 1
                task = asyncio.create_task(self._try(job), context=Context())
                self._running[job.id] = job, task

    async def _try(self, job: Job) -> None:
        logs.request_id.set(job.id)
        folder, tries = self._store.folder(job.id), self._tries[job.id]
        try:
            # Gateways may share HEXAD_HOME. The lock goes with the process that holds it.
            with FileLock(folder / "lock", blocking=False):
                # Only a first try is quick: a record that killed the service must not again.
                if await self._note(job, status="running", error=None, quick=False):
                    await self._note(job, **await self._outcome(job, folder, tries))
        except (HexadError, OSError):  # the lock is taken, or the disk is full
            pass
        finally:
            tries.due = time.monotonic() + tries.pause
            tries.pause = min(LONGEST_PAUSE, 2 * tries.pause)
            del self._running[job.id]
            self.wake.set()

    async def _outcome(self, job: Job, folder: Path, tries: _Tries) -> dict[str, Any]:
        noted_at, task = time.monotonic(), asyncio.current_task()

        async def moved(progress: dict[str, Any]) -> None:
            nonlocal noted_at
            if progress["records"] > tries.records:
                tries.records, tries.pause, tries.crashes = progress["records"], 0.1, 0
            text = progress.get("text", "")
            has_moved = progress["progress"] > job.progress or text != job.text
            if has_moved and time.monotonic() > noted_at + 0.2:
                noted_at, job.progress, job.text = time.monotonic(), progress["progress"], text
                if not await self._note(job, **progress) and task:
                    task.cancel()  # through another gateway

        try:
            counts = await transfer(self._plane, job, folder, job.format, moved, quick=job.quick)
            outcome = {"status": "done", "progress": 1, **counts}
        except Exception as error:
            problem = as_hexad_error(error)
            tries.crashes += isinstance(problem, Crashed)
            again = isinstance(problem, Unavailable | Overloaded | Crashed)
            status = "queued" if again and tries.crashes < MOST_CRASHES else "failed"
            outcome = {"status": status, "error": problem.to_json()}
            if isinstance(problem, NotFound) and job.shipped:
                outcome = await self._restarted(job, folder) or outcome
        code = outcome.get("error", {}).get("code")
        facts = {"model": job.model, "status": outcome["status"], "code": code}
        log.info("job", extra={"facts": facts})
        return outcome | {"text": ""}

    async def _restarted(self, job: Job, folder: Path) -> dict[str, Any] | None:
        """The changes that start a job afresh, if an upgrade has replaced its shipped model."""
        with suppress(NotFound, BadInput, Conflict):
            present = await self._plane.check(job.model, job.options | job.references, job.format)
            if present["shipped"] and present["version"] != job.version:
                (folder / JOURNAL).unlink()
                return present | {"status": "queued", "progress": 0, "records": 0}
        return None

    async def _note(self, job: Job, **changes: Any) -> bool:
        return await asyncio.to_thread(self._store.update, job.id, **changes)

    async def _stop(self, job_id: str) -> None:
        if job_id in self._running:
            (task := self._running[job_id][1]).cancel()
            await asyncio.wait([task])
            self._running.pop(job_id, None)  # if it had not begun

    async def cancel(self, job: Job, *, keep: bool = False) -> None:
        """Stop a job and, if not told to `keep` them, delete its files; unless it has ended."""
        if await self._note(job, status="cancelled", error=None, text="", keeps_inputs=keep):
            await self._stop(job.id)
            if not keep:
                folder = self._store.folder(job.id)
                await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    async def result(self, job: Job, form: str) -> Path:
        """A finished job's file in a format. A new format is written from its journal, once."""
        path = result_path(folder := self._store.folder(job.id), form)
        if not path.exists():
            with self._plane.slots.take():
                at_once = 1 if self._is_shared else self._plane.config.jobs
                async with self._plane.turns.take("job results", at_once):
                    with suppress(Crashed):  # a spare worker may have died or frozen meanwhile
                        if not path.exists():
                            await transfer(self._plane, job, folder, form)
                    if not path.exists():
                        await transfer(self._plane, job, folder, form)
        return path
