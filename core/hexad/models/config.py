"""What a manifest's config says of a model, in a layout that has a version."""

from typing import Self

from hexad.models.store import Bundle
from hexad.schema import Schema


class ModelConfig(Schema):
    """A subclass has the field `design`, whose default is the version that its code reads."""

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        return cls.model_validate(bundle.config(cls.model_fields["design"].default))
