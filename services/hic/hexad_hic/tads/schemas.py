"""What hic-tads takes and gives."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hexad.schema import Schema
from hexad_hic.picture import Drawn
from hexad_hic.reading import Bases, Selecting, Text

TILE = 100  # bins that ScanChIP-P clusters at once
PAPER = ("features", "clustering", "window", "min_size")
Folded = BeforeValidator(
    lambda x: x.strip().lower().replace("k-means", "kmeans") if isinstance(x, str) else x
)


class Calling(Selecting):
    balance: Text | None = Field(
        None, description="true (Hexad's own; the usual), false, hichip, or stored weights' name"
    )
    method: Annotated[Literal["contrast", "scanchip-p"], Folded] = Field(
        "contrast", description="any of the options below also chooses scanchip-p"
    )
    features: Annotated[Literal["clustertad", "l", "square", "cross"], Folded] = "clustertad"
    clustering: Annotated[Literal["dbscan", "kmeans", "hdbscan"], Folded] = "dbscan"
    window: float = Field(
        0.125,
        description="a share of the tile below 1, else bins; if negative, the tile less so many",
    )
    min_size: Bases = Field(120_000, description="the shortest domain; never under two bins")

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if "method" in self.model_fields_set and self.method == "contrast" and self.clusters:
            raise ValueError(f"{', '.join(PAPER)} belong to method=scanchip-p")
        return self

    @property
    def clusters(self) -> bool:
        return self.method == "scanchip-p" or bool(self.model_fields_set & set(PAPER))

    def window_in(self, bins: int) -> int:
        size = self.window * bins if 0 < self.window < 1 else self.window
        return min(max(int(size if size > 0 else bins + size), 2), bins)


class Domain(Schema):
    chrom: str
    start: int = Field(description="from 0, as in BED")
    end: int
    score: float = Field(
        description="0 to 1: by how much less it touches its neighbours than itself"
    )


class Domains(Drawn):
    domains: list[Domain]
    quality: float | None = Field(description="mean contact within domains less that between")
