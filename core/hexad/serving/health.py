"""Whether this process can still compute. One that cannot says so and exits, to be restarted."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from hexad.cancellation import Computation, external_waits
from hexad.runtime.device import DeviceFailed, is_device_failure
from hexad.settings import settings

T = TypeVar("T")
IDLE_SHARE = 0.005  # of a core; a process that uses less is not computing
BUSY_PERIODS = 30  # of HEXAD_HUNG_SECONDS, for which a computation may be busy with no heartbeat
UNREADY_SECONDS = 3  # before the exit, in which probes see it and short calls finish
EXIT_STATUS = 70  # EX_SOFTWARE
log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Watched:
    model: str
    beats: int = -1
    silent: int = 0  # seconds since its last heartbeat
    processor: float = 0  # the process's time at the start of this period


class Watchdog:
    """Finds computations that hang. `failure` says why the process is unfit, once it is."""

    def __init__(self) -> None:
        self.failure: str | None = None
        self._watched: dict[Computation, _Watched] = {}
        self._finished = 0.0  # processor time of the threads of computations that have ended

    def watch(self, computation: Computation, model: str) -> None:
        """Expect heartbeats from a computation of this model, until `forget`."""
        self._watched[computation] = _Watched(model)

    def forget(self, computation: Computation) -> None:
        """It has ended."""
        del self._watched[computation]

    def run(self, computation: Computation, model: str, work: Callable[..., T], *given: Any) -> T:
        """Return `work(*given)`, run in this thread as a computation that is watched."""
        self.watch(computation, model)
        began = time.thread_time()
        try:
            return computation.run(work, *given)
        except Exception as error:
            if isinstance(error, DeviceFailed) or is_device_failure(error):
                self.fail(f"the device of {model} has failed")
            raise
        finally:
            self.forget(computation)
            self._finished += time.thread_time() - began

    def fail(self, reason: str) -> None:
        """Declare the process unfit. Any thread may."""
        if not self.failure:
            self.failure = reason
            log.error("%s, so this process will exit", reason)

    def check(self, period: int) -> None:
        """Call it every second, from a thread that does not compute.

        A computation hangs if it has no heartbeat for `period` seconds while the process is idle.
        """
        processor = time.process_time() - time.thread_time() - self._finished
        for computation, watched in self._watched.copy().items():
            if external_waits or watched.beats != computation.beats:
                watched.beats, watched.silent, watched.processor = computation.beats, 0, processor
                continue
            watched.silent += 1
            if watched.silent % period == 0:
                is_idle = processor - watched.processor < IDLE_SHARE * period
                if is_idle or watched.silent >= BUSY_PERIODS * period:
                    self.fail(f"{watched.model} has made no progress for {watched.silent} s")
                watched.processor = processor

    async def monitor(self) -> None:
        """Check for as long as the process is fit, and then end it."""
        period = settings().hung_seconds
        while not self.failure:
            await asyncio.sleep(1)
            self.check(period)
        await asyncio.sleep(UNREADY_SECONDS)
        os._exit(EXIT_STATUS)  # an orderly exit would wait for the thread that hangs


watchdog = Watchdog()
