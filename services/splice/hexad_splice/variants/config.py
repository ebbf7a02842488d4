"""What a `splice-variants` bundle holds, and the shapes of its networks' inputs."""

from typing import Any, ClassVar, Literal

from hexad.models.config import ModelConfig

ENHANCER_TABLES = 2  # of hexamers: one from a reporter library, and one as published
MOTIF_COLUMNS = ("exon", "acceptor", "branch_point", "donor", "measured_donor")
# A site's features: first those of the reference alone, and last the changes.
REF_FEATURES, FEATURES, CHANGE_FEATURES = 19, 46, 11


class VariantConfig(ModelConfig):
    """The manifest's config."""

    migrations: ClassVar = {1: lambda stored: stored | {"graphs": ["reader"]}}

    design: int = 2
    boost: float  # log odds, for an exon that is known to be in use
    scanner: dict[str, Any]
    graphs: list[Literal["reader", "motifs", "calibrator"]]
