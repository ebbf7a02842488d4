"""What an exon classifier's manifest says of its shape."""

from typing import Literal

from hexad.models.config import ModelConfig

DESIGN = 1
END = 144  # the bases that ASPECT reads at each end, the flank included
Branches = Literal["both", "transformer", "cnn"]


class ExonClassConfig(ModelConfig):
    """An exon classifier's classes, and ASPECT's branches and k-mer length if it is that method."""

    design: int = DESIGN
    labels: list[str]
    branches: Branches | None = None  # of ASPECT; the default method has none
    word: int = 4
