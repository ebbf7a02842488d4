"""The configs that a forecasting model's manifest stores."""

from typing import Literal

from hexad.schema import Schema

DESIGN = 1
BLOCKS = 9


class BlendConfig(Schema):
    """The default forecaster: an ensemble of `members` gating networks of width `hidden`."""

    design: int = DESIGN
    method: Literal["blend"] = "blend"
    members: int = 4
    hidden: int = 16
    anchor_depth: float | None = None  # see `forecasters.anchored`; 0.1.0's models have none


class FlowConfig(Schema):
    """The DMVFN forecaster, which works on square patches of `patch` bins."""

    design: int = DESIGN
    method: Literal["dmvfn"] = "dmvfn"
    patch: int = 96
    size: float = 1  # channel multiplier; 1 is the published network
    share: float = 0.5  # fraction of the blocks that a patch is routed through

    @property
    def graphs(self) -> list[str]:
        """The names of its ONNX graphs: the router, then each block."""
        return ["router", *(f"block{index}" for index in range(BLOCKS))]
