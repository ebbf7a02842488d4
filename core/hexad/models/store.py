"""Model bundles on disk: NAME/VERSION/manifest.json and the files that it lists."""

import calendar
import hashlib
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from hexad.errors import BadInput, NotFound, Unavailable, unknown
from hexad.files import remove_folder, staged
from hexad.models import registry
from hexad.models.migrations import Migrations, migrate_json
from hexad.schema import Schema
from hexad.settings import settings

FORMAT = 1
MIGRATIONS: Migrations[dict[str, Any]] = {}
MANIFEST = "manifest.json"
STAMP, VERSION = "%Y%m%d%H%M%S", re.compile("[0-9]{14}")
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


class Report(Schema):
    """A model's held-out scores, beside a trivial baseline's under the same keys."""

    model: str
    split: str  # how the data was divided, in words
    metrics: dict[str, float]
    baseline: dict[str, float]
    baseline_method: str
    headline: str  # the metric that decides whether the model beats the baseline; more is better
    notes: list[str] = []  # what a reader must know to trust the scores

    @property
    def beats_baseline(self) -> bool:
        """Whether it is ahead on the headline metric."""
        return self.metrics[self.headline] > self.baseline[self.headline]


class Dataset(Schema):
    """A file that a model was trained on."""

    name: str
    sha256: str
    licence: str = "not stated"


class Manifest(Schema):
    """A bundle's manifest.json."""

    format: int = FORMAT
    name: str
    version: str
    task: str
    recipe: str
    recipe_options: dict[str, Any] = {}
    base: str | None = None  # NAME@VERSION, or a hub name and its revision
    config: dict[str, Any] = {}  # architecture and preprocessing, for the task to read
    data: list[Dataset] = []
    report: Report
    checksums: dict[str, str] = {}

    @classmethod
    def read(cls, content: bytes, name: str) -> "Manifest":
        """A manifest.json of this or an earlier release; `name` is for messages."""
        return cls.model_validate(
            migrate_json({**orjson.loads(content)}, "format", FORMAT, MIGRATIONS, name)
        )


@dataclass(frozen=True)
class Bundle:
    """One version of a model: an immutable folder and its manifest."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        """The bundle in `folder`. Raises `Unavailable` if it is damaged or from a newer release."""
        try:
            manifest = Manifest.read(
                (folder / MANIFEST).read_bytes(), f"model {folder.parent.name}"
            )
        except (OSError, ValueError, KeyError, TypeError):
            raise _damaged(folder.parent.name, folder.name, f"{MANIFEST} cannot be read") from None
        # The folder names the model, so that a copy under another name answers to that name.
        names = {"name": folder.parent.name, "version": folder.name}
        return cls(folder, manifest.model_copy(update=names))

    def config(
        self, design: int, migrations: Migrations[dict[str, Any]] | None = None
    ) -> dict[str, Any]:
        """The manifest's config in the version `design`, through `migrations` if it is older."""
        name = f"model {self.manifest.name}"
        return migrate_json(self.manifest.config, "design", design, migrations or {}, name)

    def part(self, name: str) -> "Bundle":
        """A model inside this one: its files are under NAME/, and its config under NAME."""
        own = {
            x.removeprefix(f"{name}/"): y
            for x, y in self.manifest.checksums.items()
            if x.startswith(f"{name}/")
        }
        inner = {"checksums": own, "config": self.manifest.config[name]}
        return Bundle(self.folder / name, self.manifest.model_copy(update=inner))

    def read(self, name: str) -> bytes:
        """The bytes of one of its files, checked against the manifest."""
        path = self.folder / name
        content = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(content).hexdigest() != self.manifest.checksums.get(name):
            raise _damaged(
                self.manifest.name, self.manifest.version, f"{name} does not match its checksum"
            )
        return content


def _damaged(name: str, version: str, cause: str) -> Unavailable:
    model = f"{name}@{version}"
    return Unavailable(f"model {model} is damaged: {cause}; restore it, or train it again")


def check_name(name: str, what: str = "model") -> None:
    """Raise `BadInput` unless `name` is safe as a folder's name and in a URL."""
    if not NAME.fullmatch(name):
        raise BadInput(f"{name!r} cannot name a {what}; use letters, digits, '.', '_' and '-'")


def new_version(after: str | None = None) -> str:
    """The time in UTC. Unlike a count, it cannot clash with a version that a release ships."""
    earliest = version_time(after) + 1 if after else 0
    return time.strftime(STAMP, time.gmtime(max(time.time(), earliest)))


def version_time(version: str) -> int:
    """A version as seconds since 1970."""
    return calendar.timegm(time.strptime(version, STAMP))


def _versions_in(folder: str | Path) -> list[str]:
    """A service asks this for every batch, and globbing would be several times slower."""
    if not os.path.isdir(folder):
        return []
    return sorted(filter(VERSION.fullmatch, os.listdir(folder)))


class Store:
    """The user's models under HEXAD_HOME, and behind them those that ship with the services."""

    def __init__(self, roots: Sequence[Path] | None = None) -> None:
        self.roots = roots or [settings().home / "models", *registry.model_folders()]

    def names(self) -> list[str]:
        """Every model's name, in order."""
        found = {path.name for root in self.roots for path in root.glob("*")}
        return sorted(name for name in found if self.versions(name))

    def versions(self, name: str) -> list[Path]:
        """Folders, the one in use last."""
        if not NAME.fullmatch(name):
            return []
        folders = (f"{root}/{name}" for root in reversed(self.roots))
        return [Path(folder, version) for folder in folders for version in _versions_in(folder)]

    def locate(self, reference: str) -> Path:
        """The folder of NAME or NAME@VERSION."""
        name, _, version = reference.partition("@")
        if not (folders := self.versions(name)):
            if name in registry.names("tasks"):
                command = f"hexad train {name} DATA... --name {name}"
                raise NotFound(f"{name} has no default model; train one on your data: {command}")
            raise NotFound(unknown("model", name, self.names()))
        versions = {folder.name: folder for folder in folders}
        if version and version not in versions:
            raise NotFound(unknown(f"version of {name}", version, versions))
        return versions[version] if version else folders[-1]

    def open(self, reference: str) -> Bundle:
        """The bundle of NAME or NAME@VERSION. Raises `NotFound` if there is none."""
        return Bundle.open(self.locate(reference))

    def remove(self, reference: str) -> list[str]:
        """NAME@VERSION, or every version of NAME that is the user's own."""
        name, _, version = reference.partition("@")
        found = [self.locate(reference)] if version else self.versions(name) or [self.locate(name)]
        if not (own := [folder for folder in found if folder.parent.parent == self.roots[0]]):
            raise BadInput(f"{reference} ships with Hexad, so it cannot be removed")
        for folder in own:
            remove_folder(folder)
        with suppress(OSError):
            own[0].parent.rmdir()
        return [f"{name}@{folder.name}" for folder in own]

    def save(self, manifest: Manifest, files: Mapping[str, bytes]) -> Bundle:
        """Store `files` as the newest version of the manifest's name, whole or not at all."""
        check_name(manifest.name)
        if manifest.name == manifest.task and not manifest.report.beats_baseline:
            raise BadInput(
                f"this model does not beat its baseline, so it cannot be {manifest.task}; "
                "give it more data, or run the command again with another --name to keep it"
            )
        folder = self.roots[0] / manifest.name
        latest = max(_versions_in(folder), default="")
        version = manifest.version if manifest.version > latest else new_version(latest)
        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        manifest = manifest.model_copy(update={"version": version, "checksums": checksums})
        with staged(folder / version) as draft:
            draft.mkdir()
            for name, content in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)
            (draft / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n")
        return Bundle(folder / version, manifest)
