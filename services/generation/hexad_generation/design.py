"""What a bundle of this service holds. All three tasks' bundles hold a whole parser."""

from typing import Literal, Self

from hexad.errors import Unavailable
from hexad.pretrained import Pretrained
from hexad.schema import Schema
from hexad.store import Bundle

HEAD_FILE = "encoder/head.safetensors"
OPENERS_FILE = "openers.json"


class Design(Schema):
    design: Literal[1] = 1
    encoder: Pretrained
    classes: list[str]
    writer: Pretrained | None = None  # the language model, in a bundle of rst-complete
    context: int = 2048  # the most tokens that it is given, if it takes as many

    @classmethod
    def of(cls, bundle: Bundle) -> Self:
        if bundle.manifest.config.get("design") != 1:
            raise Unavailable(f"model {bundle.manifest.name} was made by a newer Hexad; upgrade")
        return cls.model_validate(bundle.manifest.config)
