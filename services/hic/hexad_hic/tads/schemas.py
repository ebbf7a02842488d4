"""What hic-tads takes and gives."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from hexad.schema import Schema, Text
from hexad_hic.inputs import Bases, SelectionOptions
from hexad_hic.plot import Array, MapOutput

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


class Boundary(Schema):
    """A point at which two domains meet."""

    chrom: str
    position: int = Field(description="where one domain ends and the next starts, from 0")
    strength: float = Field(description="the depth of its dip in the insulation track, in log2")
    sigmas: float = Field(description="that depth in units of the map's noise")


@dataclass(frozen=True)
class Track:
    """The log2 insulation score of consecutive bins from `start` to `end` bp; NaN where masked."""

    chrom: str
    start: int
    end: int
    values: Array


class DomainTable(MapOutput):
    """What a table holds of a map's domains."""

    domains: list[Domain]
    quality: float | None = Field(description="mean contact within domains less that between")


class Domains(DomainTable):
    """The domains of one map, and their boundaries."""

    boundaries: list[Boundary] = Field([], description="where domains meet, and how strongly")
    tracks: SkipJsonSchema[list[Track]] = Field([], exclude=True)
