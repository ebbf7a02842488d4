"""What hic-tads takes and gives."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hexad.schema import Schema, Text
from hexad_hic.inputs import Bases, SelectionOptions
from hexad_hic.plot import MapOutput

SCANCHIP_OPTIONS = ("features", "clustering", "window", "min_size")
CaseFolded = BeforeValidator(
    lambda x: x.strip().lower().replace("k-means", "kmeans") if isinstance(x, str) else x
)


class TadOptions(SelectionOptions):
    """The options of hic-tads."""

    balance: Text | None = Field(
        None, description="true (Hexad's own; the usual), false, hichip, or stored weights' name"
    )
    method: Annotated[Literal["contrast", "scanchip-p"] | None, CaseFolded] = Field(
        None, description="contrast, unless one of the options below asks for scanchip-p"
    )
    features: Annotated[Literal["clustertad", "l", "square", "cross"] | None, CaseFolded] = Field(
        None, description="what a bin is clustered by; clustertad"
    )
    clustering: Annotated[Literal["dbscan", "kmeans", "hdbscan"] | None, CaseFolded] = Field(
        None, description="dbscan"
    )
    window: float | None = Field(
        None, description="bins, a share of the tile, or if negative the tile less so many; 0.125"
    )
    min_size: Bases | None = Field(None, description="the shortest domain; 120 kb, or two bins")

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.method == "contrast" and self.uses_scanchip:
            raise ValueError(f"{', '.join(SCANCHIP_OPTIONS)} belong to method=scanchip-p")
        return self

    @property
    def uses_scanchip(self) -> bool:
        """Whether ScanChIP-P was chosen, by name or by one of its options."""
        return self.method == "scanchip-p" or any(getattr(self, name) for name in SCANCHIP_OPTIONS)


class Domain(Schema):
    """One topologically associating domain (TAD), in bp."""

    chrom: str
    start: int = Field(description="from 0, as in BED")
    end: int
    score: float = Field(
        description="0 to 1: by how much less it touches its neighbours than itself"
    )


class Domains(MapOutput):
    """The domains of one map."""

    domains: list[Domain]
    quality: float | None = Field(description="mean contact within domains less that between")
