"""What a bundle of text-classify holds."""

from typing import Literal

from hexad.models.config import ModelConfig
from hexad.models.pretrained import Pretrained
from hexad.schema import Schema

LEXICON_FILE, VOTER_FILE = "lexicon.json.gz", "voter.safetensors"
Rule = Literal["average", "majority", "one_hot"]
Stop = Literal["clear", "settled", "never"]
JudgeName = Literal["words", "fills"]


class Method(Schema):
    """A model's own setting of each option that a request may change."""

    rate: float = 0.05
    rare_rate: float = 0.8
    copies: int = 15
    vote: Rule = "average"
    stop: Stop = "clear"
    temperature: float = 1
    spelling: bool = True
    certify_by: JudgeName = "words"
    certify_rate: float = 0.98


class ClassifierConfig(ModelConfig):
    design: Literal[1] = 1
    labels: list[str]  # in the order of the classifier's outputs
    filler: Pretrained
    classifier: Pretrained
    lower: bool  # the classifier was trained on lower case
    method: Method
