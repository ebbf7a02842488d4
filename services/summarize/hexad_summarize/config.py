"""What a bundle's manifest says of its models."""

from typing import Literal

from hexad.models.config import ModelConfig
from hexad.models.pretrained import Pretrained
from hexad.schema import Schema

Purpose = Literal["section", "action", "decision"]


class Thresholds(Schema):
    """As logits."""

    clear: float = 0  # an action by the encoder alone, wherever it comes
    likely: float = 0  # an action by all the cues, in a long meeting
    decision: float = 0


class Summariser(Schema):
    network: Pretrained
    most_tokens: int  # that it can read
    prompts: dict[Purpose, str]  # one that was not fine-tuned has only "section"
    convertible: bool = True  # to CTranslate2; if not, it runs on Torch


class MinutesConfig(ModelConfig):
    design: int = 1  # the version of this layout, and of how text is put to the networks
    encoder: Pretrained
    thresholds: Thresholds
    summariser: Summariser
    embedder: Pretrained  # for the cosine segmenters
    whisper: Pretrained
