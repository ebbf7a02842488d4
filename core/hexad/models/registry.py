"""Find tasks, recipes and services through entry points, so that the core names none of them."""

from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

from hexad.errors import NotFound, needs, unknown

Group = Literal["tasks", "recipes", "wrappers", "services", "gateways", "references", "commands"]


@cache
def _installed() -> EntryPoints:
    found = entry_points()
    return EntryPoints(
        e for group in found.groups if group.startswith("hexad.") for e in found.select(group=group)
    )


def names(group: Group) -> list[str]:
    """The installed names in a group of entry points."""
    return sorted(_installed().select(group=f"hexad.{group}").names)


def entry(group: Group, name: str) -> EntryPoint:
    """One entry point. Raises `NotFound` for an unknown name."""
    try:
        return _installed().select(group=f"hexad.{group}")[name]
    except KeyError:
        raise NotFound(unknown(group.removesuffix("s"), name, names(group))) from None


def _package(found: EntryPoint) -> str:
    return found.module.partition(".")[0]


@cache
def service_of(task: str) -> str:
    """A task belongs to the service in its own package. The service's extra has the same name."""
    package = _package(entry("tasks", task))
    return next(name for name in names("services") if _package(entry("services", name)) == package)


def tasks_of(service: str) -> list[str]:
    """The names of a service's tasks."""
    entry("services", service)
    return [task for task in names("tasks") if service_of(task) == service]


def about(service: str) -> tuple[str, str]:
    """A service's title and sentence, from its package's docstring: "Title: what it does"."""
    line = (import_module(_package(entry("services", service))).__doc__ or "").partition("\n")[0]
    title, _, sentence = line.partition(": ")
    return (title, sentence[:1].upper() + sentence[1:]) if sentence else (service, line)


def load_task(name: str) -> Any:
    """Import a task's class."""
    with needs(service_of(name)):
        return entry("tasks", name).load()


def load_recipe(name: str) -> Any:
    """Import a recipe's class."""
    with needs("train"):
        return entry("recipes", name).load()


def examples() -> Path:
    """The repository's examples/, which the wheel holds under a name of its own."""
    spec = find_spec("hexad_examples")
    assert spec and spec.submodule_search_locations
    return Path(next(iter(spec.submodule_search_locations)))


def model_folders() -> list[Path]:
    """Where the services keep the models that ship with them."""
    specs = (find_spec(_package(entry("services", name))) for name in names("services"))
    return [Path(spec.origin).parent / "models" for spec in specs if spec and spec.origin]
