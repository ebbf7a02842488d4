"""The scanner that another splice model is built on, and carries inside its bundle."""

from typing import NamedTuple

from pydantic import Field

from hexad.errors import BadInput
from hexad.models.store import Bundle, Dataset, Store
from hexad.recipe import TrainingJob
from hexad.schema import Options
from hexad_training.splice.splits import SEEN, seen_by

PART = "scanner"


class OnScanner(Options):
    """The option of a recipe that builds on a scanner."""

    scanner: str | None = Field(None, description="the `splice-sites` model to build on")


class Foundation(NamedTuple):
    """That scanner, with what it was trained on."""

    bundle: Bundle
    seen: set[int]  # the junctions that it, or the base around it, learnt from
    data: list[Dataset]

    @property
    def files(self) -> dict[str, bytes]:
        """Its files, named as they are inside the new bundle."""
        names = set(self.bundle.manifest.checksums) - {SEEN}
        return {f"{PART}/{name}": self.bundle.read(name) for name in sorted(names)}

    @property
    def config(self) -> dict[str, object]:
        """Its part of the new bundle's config."""
        return {PART: self.bundle.manifest.config}


def named_scanner(name: str) -> Bundle:
    if (bundle := Store().open(name)).manifest.task != "splice-sites":
        raise BadInput(f"scanner={name} is a {bundle.manifest.task} model; name a splice-sites one")
    return bundle


def foundation(job: TrainingJob, name: str | None, usual: str) -> Foundation:
    """The named scanner, or else the base model's own, or else the usual one."""
    if job.base and PART not in job.base.manifest.config:
        base = job.base.manifest
        raise BadInput(f"{base.name} is of another method; train on from it with {base.recipe}")
    if job.base and not name:
        return Foundation(job.base.part(PART), seen_by(job.base), [])
    bundle = named_scanner(name or usual)
    return Foundation(bundle, seen_by(bundle) | seen_by(job.base), bundle.manifest.data)
