"""What a bundle's manifest says of its models."""

from typing import Any, ClassVar, Literal

from hexad.models.config import ModelConfig
from hexad.models.migrations import Migrations
from hexad.models.pretrained import Pretrained
from hexad.schema import Schema

Purpose = Literal["section", "action", "decision"]


class Thresholds(Schema):
    """As logits."""

    clear: float = 0  # an action by the encoder alone, wherever it comes
    likely: float = 0  # an action by all the cues, of a model from 0.1.0
    decision: float = 0
    not_adopted: float = 0  # a decision that was rejected or deferred
    withdrawal: float = -1


class Summariser(Schema):
    """The network that writes, and how it is prompted."""

    network: Pretrained
    most_tokens: int  # that it can read
    prompts: dict[Purpose, str]  # one that was not fine-tuned has only "section"
    convertible: bool = True  # to CTranslate2; if not, it runs on Torch


class MinutesConfig(ModelConfig):
    """Design 2 may have more heads than design 1, whose config needs no change."""

    migrations: ClassVar[Migrations[dict[str, Any]]] = {1: dict}

    design: int = 2  # the version of this layout, and of how text is put to the networks
    encoder: Pretrained
    thresholds: Thresholds
    summariser: Summariser
    embedder: Pretrained  # for the cosine segmenters
    whisper: Pretrained
