"""What a bundle of text-classify holds."""

from typing import Any, Literal

from hexad.models.config import ModelConfig
from hexad.models.pretrained import Pretrained
from hexad.schema import Schema

LEXICON_FILE, VOTER_FILE = "lexicon.json.gz", "voter.safetensors"
Rule = Literal["average", "majority", "one_hot"]
Stop = Literal["clear", "settled", "never"]
BaseClassifierName = Literal["words", "fills"]


class Method(Schema):
    """How a model purifies and certifies. A request may change all but `anchored`."""

    rate: float = 0.05
    rare_rate: float = 0.8
    copies: int = 15
    vote: Rule = "average"
    stop: Stop = "clear"
    temperature: float = 1
    spelling: bool = True
    anchored: bool = True  # every other copy keeps all its real words
    certify_by: BaseClassifierName = "words"
    certify_rate: float | None = None  # by the text's length


def _from_design_1(config: dict[str, Any]) -> dict[str, Any]:
    """Only the recipe text-classify certified by words. Its models get that recipe's settings of
    today; the paper's method stays as it was."""
    method = config["method"]
    by_words = method["certify_by"] == "words"
    rate = None if by_words else method["certify_rate"]
    return config | {"method": method | {"anchored": by_words, "certify_rate": rate}}


class ClassifierConfig(ModelConfig):
    """A classifier, the masked language model that purifies its input, and their settings."""

    migrations = {1: _from_design_1}

    design: Literal[2] = 2
    labels: list[str]  # in the order of the classifier's outputs
    filler: Pretrained
    classifier: Pretrained
    lower: bool  # the classifier was trained on lower case
    method: Method
