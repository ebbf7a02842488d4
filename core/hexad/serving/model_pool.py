"""A service's models: each loaded on first use, with a batcher of its own."""

import asyncio
import ctypes
import gc
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from hexad.errors import HexadError, NotFound
from hexad.models import registry
from hexad.models.cards import card
from hexad.models.loaded import Batch, Model, as_hexad_error
from hexad.models.store import Bundle, Store
from hexad.records import as_record
from hexad.schema import Options
from hexad.serving import metrics
from hexad.settings import settings
from hexad.task import Kind, Result, Stream, StreamTask

IDLE_SECONDS = 2  # before a model may be unloaded
log = logging.getLogger(__name__)


class Served:
    def __init__(self, model: Model) -> None:
        self.model, self.used = model, time.monotonic()
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=model.name)
        budget = model.task.batch_cost if model.task.kind is Kind.PER_RECORD else -1
        self._batcher = metrics.batcher(self._run, model.name, budget=budget)

    @property
    def idle(self) -> bool:
        return not self._batcher.busy and time.monotonic() > self.used + IDLE_SECONDS

    def submit(
        self, batch: Batch, cost: float, options: Options, *, first: bool
    ) -> asyncio.Future[None]:
        return self._batcher.submit((batch, options), cost, key=options, admitted=not first)

    async def predict(self, batch: Batch, cost: float, options: Options, *, first: bool) -> None:
        """A request's batches queue one at a time, so that others get their turn between them."""
        await self.submit(batch, cost, options, first=first)

    async def _run(self, requests: list[tuple[Batch, Options]]) -> list[None]:
        merged = [result for batch, _ in requests for result in batch]
        loop, began = asyncio.get_running_loop(), time.monotonic()
        await loop.run_in_executor(self._thread, self.model.predict, merged, requests[0][1])
        self.used = time.monotonic()
        metrics.computed(self.model.name, len(merged), self.used - began)
        metrics.count_errors(self.model.name, merged)
        return [None] * len(requests)


class ServedStream(Served):
    """Each record has a lane to itself, so none waits for another to finish."""

    def __init__(self, model: Model, task: StreamTask[Any, Any, Any]) -> None:
        self.model, self.used, self._task = model, time.monotonic(), task
        self._batcher = metrics.batcher(
            self._lane, model.name, budget=-1, lanes=int(task.batch_cost)
        )

    def submit(
        self, batch: Batch, cost: float, options: Options, *, first: bool
    ) -> asyncio.Future[None]:
        return asyncio.create_task(self.predict(batch, cost, options, first=first))

    async def predict(
        self,
        batch: Batch,
        cost: float,
        options: Options,
        *,
        first: bool,
        emit: Callable[[Result[Any, Any], str], None] = lambda *_: None,
    ) -> None:
        every, batch = batch, [result for result in batch if not result.error]
        streams = [Stream[Any](partial(emit, result)) for result in batch]
        turns: list[asyncio.Future[None]] = []
        try:
            for result, stream in zip(batch, streams, strict=True):
                admitted = not first or bool(turns)
                work = result.input, options, stream
                turns.append(self._batcher.submit(work, 0, admitted=admitted))
            await asyncio.gather(*turns)
        finally:
            for turn, stream in zip(turns, streams, strict=False):
                turn.cancel()
                stream.cancel()
        for result, stream in zip(batch, streams, strict=True):
            try:
                result.output = stream.result()
            except Exception as error:
                result.fail(as_hexad_error(error))
        metrics.count_errors(self.model.name, every)

    async def _lane(self, requests: list[tuple[Any, Options, Stream[Any]]]) -> list[None]:
        ((item, options, stream),) = requests
        loop, ended = asyncio.get_running_loop(), asyncio.Event()
        stream.add_done_callback(lambda _: loop.call_soon_threadsafe(ended.set))
        began, company = time.monotonic(), self._batcher.busy
        self._task.start(item, options, stream)
        await ended.wait()
        self.used = time.monotonic()
        metrics.computed(self.model.name, company, self.used - began)
        return [None]


def _load(bundle: Bundle) -> Model:
    model = Model(bundle)
    if model.task.example:
        ((batch, _),) = model.batches([as_record(model.task.example, "example")])
        model.predict(batch, model.task.options())
    _collect()
    return model


def _collect() -> None:
    gc.unfreeze()  # so that models which have been dropped can go
    gc.collect()
    gc.freeze()  # or full collections would walk every imported object between requests
    with suppress(AttributeError):  # only glibc has it, and keeps freed pages otherwise
        ctypes.CDLL(None).malloc_trim(0)


class ModelPool:
    def __init__(self, service: str) -> None:
        self._service, self._tasks, self._store = service, registry.tasks_of(service), Store()
        self._folders: dict[str, Path] = {}  # what each NAME or NAME@VERSION last meant
        self._loaded: dict[Path, asyncio.Task[Served]] = {}

    def catalog(self) -> dict[str, Any]:
        """Cards of this service's models, and why any other name that it answers to has none."""
        cards, problems = {}, {}
        for name in sorted({*self._store.names(), *self._tasks}):
            try:
                bundle = self._store.open(name)
                if bundle.manifest.task in self._tasks:
                    versions = [folder.name for folder in self._store.versions(name)]
                    cards[name] = card(bundle) | {"versions": versions}
            except HexadError as error:
                problems[name] = error.to_json()
        return {"cards": cards, "problems": problems}

    async def get(self, reference: str) -> Served:
        """The store is asked every time, so a model is served from the moment it is saved."""
        folder = self._store.locate(reference)
        if self._folders.get(reference) != folder:
            self._folders[reference] = folder
            self._loaded = {f: x for f, x in self._loaded.items() if f in self._folders.values()}
        if not (loading := self._loaded.get(folder)):
            loading = self._loaded[folder] = asyncio.create_task(self._open(folder))
        try:
            # Shielded, since other requests may be waiting for the same load.
            served = loading.result() if loading.done() else await asyncio.shield(loading)
        except Exception as error:
            if self._loaded.get(folder) is loading:
                del self._loaded[folder]
            raise as_hexad_error(error) from None
        served.used = time.monotonic()
        return served

    def bundle(self, reference: str) -> Bundle:
        return self._own(self._store.open(reference))

    def _own(self, bundle: Bundle) -> Bundle:
        if bundle.manifest.task not in self._tasks:
            raise NotFound(f"{bundle.manifest.name} is not a model of the {self._service} service")
        return bundle

    async def keep_to_budget(self) -> None:
        """Over it, idle models go, the longest unused first. The latest used stays."""
        megabytes, process = settings().memory_mb, psutil.Process()
        budget = megabytes * 2**20 if megabytes else psutil.virtual_memory().total / 4
        while True:
            await asyncio.sleep(1)
            metrics.MODELS.set(len(self._loaded))
            while process.memory_info().rss > budget and (folder := self._spare()):
                log.info("unloaded %s to keep to HEXAD_MEMORY_MB", folder.parent.name)
                del self._loaded[folder]
                _collect()

    def _spare(self) -> Path | None:
        tasks = self._loaded.items()
        ready = {folder: x.result() for folder, x in tasks if x.done() and not x.exception()}
        by_use = sorted(ready, key=lambda folder: ready[folder].used)
        return next((folder for folder in by_use[:-1] if ready[folder].idle), None)

    async def _open(self, folder: Path) -> Served:
        model = await asyncio.to_thread(_load, self._own(Bundle.open(folder)))
        if isinstance(model.task, StreamTask):
            return ServedStream(model, model.task)
        return Served(model)
