"""A service's models: each loaded on first use, and unloaded if memory is short."""

import asyncio
import gc
import logging
import time
from pathlib import Path
from typing import Any

import psutil

from hexad import references
from hexad.errors import HexadError, NotFound
from hexad.models import registry
from hexad.models.cards import card, description
from hexad.models.loaded import Model, as_hexad_error
from hexad.models.pretrained import gigabytes_missing
from hexad.models.store import Bundle, Store
from hexad.runtime import cuda
from hexad.serving import memory, metrics
from hexad.serving.served import Served, ServedStream, run_example
from hexad.settings import settings
from hexad.task import StreamTask

log = logging.getLogger(__name__)


def _load(bundle: Bundle) -> tuple[Model, bool]:
    model = Model(bundle)
    testable = run_example(model)
    _collect()
    return model, testable


def _collect() -> None:
    gc.unfreeze()  # so that models which have been dropped can go
    gc.collect()
    gc.freeze()  # or full collections would walk every imported object between requests
    memory.trim()
    cuda.release_memory()


class ModelPool:
    """The models of one service's tasks, by NAME or NAME@VERSION."""

    def __init__(self, service: str) -> None:
        self._service, self._tasks, self._store = service, registry.tasks_of(service), Store()
        self._folders: dict[str, Path] = {}  # what each NAME or NAME@VERSION last meant
        self._loaded: dict[Path, asyncio.Task[Served]] = {}

    def catalog(self) -> dict[str, Any]:
        """Cards of this service's models, and why any other name that it answers to has none."""
        cards, problems, tasks = {}, {}, dict.fromkeys(self._tasks, "")
        for name in sorted({*self._store.names(), *self._tasks}):
            try:
                if name in tasks:
                    tasks[name] = description(name)
                bundle = self._store.open(name)
                if bundle.manifest.task in self._tasks:
                    versions = [folder.name for folder in self._store.versions(name)]
                    cards[name] = card(bundle) | {"versions": versions}
                    cards[name]["download_gb"] = gigabytes_missing(bundle.manifest.config)
                    if references.option_names(registry.load_task(bundle.manifest.task).options):
                        cards[name]["references"] = [*map(references.versioned, references.names())]
            except HexadError as error:
                problems[name] = error.to_json()
        title, sentence = registry.about(self._service)
        about = {"title": title, "description": sentence, "tasks": tasks}
        return {"cards": cards, "problems": problems, "about": about}

    def preloaded(self) -> list[str]:
        """The names of the models to load at the start, if any are."""
        bundles = {name: self._store.open(name) for name in self.catalog()["cards"]}
        return [x for x, y in bundles.items() if registry.load_task(y.manifest.task).preloads(y)]

    async def get(self, reference: str) -> Served:
        """The model, loaded. The store is asked every time, so a new one is served at once."""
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
        """The model's bundle, without loading it."""
        return self._own(self._store.open(reference))

    def _own(self, bundle: Bundle) -> Bundle:
        if bundle.manifest.task not in self._tasks:
            raise NotFound(f"{bundle.manifest.name} is not a model of the {self._service} service")
        return bundle

    async def keep_to_budget(self) -> None:
        """Until cancelled, unload idle models while over HEXAD_MEMORY_MB or short of GPU memory.

        The longest unused goes first, and the latest used stays.
        """
        megabytes, process = settings().memory_mb, psutil.Process()
        budget = megabytes * 2**20 if megabytes else psutil.virtual_memory().total / 4
        while True:
            await asyncio.sleep(1)
            metrics.MODELS.set(len(self._loaded))
            while (folder := self._spare()) and (
                (is_over := process.memory_info().rss > budget) or cuda.is_short_of_memory()
            ):
                purpose = "to keep to HEXAD_MEMORY_MB" if is_over else "to free the GPU's memory"
                log.info("unloaded %s %s", folder.parent.name, purpose)
                del self._loaded[folder]
                _collect()

    def _spare(self) -> Path | None:
        tasks = self._loaded.items()
        ready = {folder: x.result() for folder, x in tasks if x.done() and not x.exception()}
        by_use = sorted(ready, key=lambda folder: ready[folder].used)
        return next((folder for folder in by_use[:-1] if ready[folder].idle), None)

    async def _open(self, folder: Path) -> Served:
        model, testable = await asyncio.to_thread(_load, self._own(Bundle.open(folder)))
        if isinstance(model.task, StreamTask):
            return ServedStream(model, model.task)
        return Served(model, testable)
