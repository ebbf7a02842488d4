"""What a forecasting model's manifest says of its shape."""

from typing import Literal

from hexad.schema import Schema

DESIGN = 1
BLOCKS = 9


class Blend(Schema):
    design: int = DESIGN
    method: Literal["blend"] = "blend"
    members: int = 4
    hidden: int = 16


class Flow(Schema):
    design: int = DESIGN
    method: Literal["dmvfn"] = "dmvfn"
    patch: int = 96
    size: float = 1  # of the blocks' channels, against the published ones
    share: float = 0.5  # of the blocks, that a patch is routed through

    @property
    def graphs(self) -> list[str]:
        return ["router", *(f"block{index}" for index in range(BLOCKS))]
