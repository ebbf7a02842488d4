"""What hic-tads takes and gives."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hexad.schema import Schema, Text
from hexad_hic.inputs import Bases, Selecting
from hexad_hic.plot import Drawn

PAPER = ("features", "clustering", "window", "min_size")
Folded = BeforeValidator(
    lambda x: x.strip().lower().replace("k-means", "kmeans") if isinstance(x, str) else x
)


class Calling(Selecting):
    balance: Text | None = Field(
        None, description="true (Hexad's own; the usual), false, hichip, or stored weights' name"
    )
    method: Annotated[Literal["contrast", "scanchip-p"] | None, Folded] = Field(
        None, description="contrast, unless one of the options below asks for scanchip-p"
    )
    features: Annotated[Literal["clustertad", "l", "square", "cross"] | None, Folded] = Field(
        None, description="what a bin is clustered by; clustertad"
    )
    clustering: Annotated[Literal["dbscan", "kmeans", "hdbscan"] | None, Folded] = Field(
        None, description="dbscan"
    )
    window: float | None = Field(
        None, description="bins, a share of the tile, or if negative the tile less so many; 0.125"
    )
    min_size: Bases | None = Field(None, description="the shortest domain; 120 kb, or two bins")

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.method == "contrast" and self.clusters:
            raise ValueError(f"{', '.join(PAPER)} belong to method=scanchip-p")
        return self

    @property
    def clusters(self) -> bool:
        return self.method == "scanchip-p" or any(getattr(self, name) for name in PAPER)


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
