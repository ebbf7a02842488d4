"""What a manifest's config says of a model: its architecture and its preprocessing."""

from typing import Any, ClassVar, Self

from hexad.models.migrations import Migrations
from hexad.models.store import Bundle
from hexad.schema import Schema


class ModelConfig(Schema):
    """A subclass has the field `design`, whose default is the version that its code reads.

    When that is raised, `migrations` gains the step from the version before.
    """

    migrations: ClassVar[Migrations[dict[str, Any]]] = {}

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        """The bundle's config, brought up to this class's version."""
        return cls.model_validate(bundle.config(cls.model_fields["design"].default, cls.migrations))
