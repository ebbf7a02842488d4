"""What a bundle of this service holds. All three tasks' bundles hold a whole parser."""

from typing import Literal

from hexad.models.config import ModelConfig
from hexad.models.pretrained import Pretrained

HEAD_FILE = "encoder/head.safetensors"
OPENERS_FILE = "openers.json"


class DiscourseConfig(ModelConfig):
    """The parser's encoder and relation classes, and for rst-complete the language model."""

    design: Literal[1] = 1
    encoder: Pretrained
    classes: list[str]
    writer: Pretrained | None = None  # the language model, in a bundle of rst-complete
    context: int = 2048  # the most tokens that it is given, if it takes as many
