"""What a bundle of this service holds. All three tasks' bundles hold a whole parser."""

from typing import Literal

from hexad.models.config import ModelConfig
from hexad.models.pretrained import Pretrained
from hexad.schema import Schema

HEAD_FILE = "encoder/head.safetensors"
OPENERS_FILE = "openers.json"
PRIMERS_FILE = "primers.json"


class SteeringDefaults(Schema):
    """A model's own values for the options of these names. These suit a weak language model."""

    top_p: float = 0.75
    alpha: float = 0.7
    parser_temperature: float = 0.1
    enough: float = 0.85
    specific: float = 1.2
    min_words: int = 6
    primer: bool = False


class DiscourseConfig(ModelConfig):
    """The parser's encoder and relation classes, and for rst-complete the language model."""

    design: Literal[2] = 2
    encoder: Pretrained
    classes: list[str]
    writer: Pretrained | None = None  # the language model, in a bundle of rst-complete
    context: int = 2048  # the most tokens that it is given, if it takes as many
    steering: SteeringDefaults = SteeringDefaults()

    migrations = {1: lambda config: config}  # its steering was the defaults above
