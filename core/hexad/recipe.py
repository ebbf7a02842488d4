"""The recipe interface: train a task's model, and measure one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import Field

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.migrations import Migrations
from hexad.models.store import Bundle, Dataset, Report
from hexad.schema import Options

__all__ = ["Dataset", "Recipe", "Report", "TrainOptions", "Trained", "TrainingJob"]


class TrainOptions(Options):
    """The options that every recipe has. A recipe's own subclass adds to them."""

    base: str | None = Field(None, description="start from this model")
    seed: int = Field(0, ge=0, description="seeds the split and the training")
    licence: str = Field(
        "not stated", description="the data's licence for the manifest, or FILE:LICENCE;FILE:..."
    )


Opt = TypeVar("Opt", bound=TrainOptions)


@dataclass(frozen=True)
class TrainingJob:
    """What a recipe is given to train with."""

    name: str
    data: Sequence[Source]
    base: Bundle | None
    device: str
    checkpoints: Path  # the same folder whenever the data and the options are the same

    def base_config(
        self,
        design: int,
        method: str,
        noun: str = "model",
        migrations: Migrations[dict[str, Any]] | None = None,
    ) -> dict[str, Any] | None:
        """The base's, if there is one, for a task whose recipes each have their own `method`."""
        if not self.base:
            return None
        if (config := self.base.config(design, migrations))["method"] != method:
            name, recipe = self.base.manifest.name, self.base.manifest.recipe
            hint = f"go on from it with the recipe {recipe}"
            raise BadInput(f"{name} is another kind of {noun}; {hint}")
        return config


@dataclass(frozen=True)
class Trained:
    """What a recipe made: a bundle's files by name, its manifest's config, and its report."""

    files: dict[str, bytes]
    config: dict[str, Any]
    report: Report
    inherited: Sequence[Dataset] = ()  # behind any part that came from a model other than the base
    base: str | None = None  # the name and revision of a base from outside the store


class Recipe(ABC, Generic[Opt]):
    """The first line of a recipe's docstring describes it to users."""

    task: ClassVar[str]
    options: type[Opt]
    evaluate_options: ClassVar[type[Options]] = Options
    stored: ClassVar[bool] = True  # if not it is an experiment, whose files go to the folder NAME
    outside_bases: ClassVar[bool] = False  # a `base` that is not stored is the recipe's to load

    def sources(self, data: Sequence[Source], options: Opt) -> list[Source]:
        """The files that training will read, those that options name included."""
        return list(data)

    @abstractmethod
    def train(self, job: TrainingJob, options: Opt) -> Trained:
        """Train, export, check the export, and score it on held-out data beside a baseline."""

    @abstractmethod
    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        """Score a model on data that it was not trained on, beside a baseline."""

    def evaluate_outside(
        self, name: str, data: Sequence[Source], options: Any, device: str
    ) -> Report:
        """`evaluate` for a model on the hub or in a folder, by a `hexad.wrappers` recipe."""
        raise NotImplementedError
