"""What hic-changes takes and gives."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field

from hexad.schema import Schema, Text
from hexad_hic.inputs import SelectionOptions
from hexad_hic.plot import MapOutput

Change = Literal["appears", "strengthens", "weakens", "vanishes"]
CHANGES: tuple[Change, ...] = get_args(Change)
COMMON: dict[str, Any] = {"common": True}


def _as_names(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip("[] ")
    return [
        x.strip() for x in re.split(r"[,;]" if re.search("[,;]", text) else r"\s+", text) if text
    ]


class ChangeOptions(SelectionOptions):
    """The options of hic-changes."""

    conditions: Annotated[tuple[Text, ...] | None, BeforeValidator(_as_names)] = Field(
        None,
        title="Each map's condition",
        description="such as wt,wt,ko,ko; otherwise names that differ only in rep1, rep2 share one",
        json_schema_extra=COMMON,
    )
    control: Text | None = Field(
        None,
        title="Control",
        description="the condition to compare all others with; otherwise each with the one before",
        json_schema_extra=COMMON,
    )
    fdr: float = Field(
        0.05,
        gt=0,
        lt=1,
        title="False discovery rate",
        description="the share of the changes that may be false",
        json_schema_extra=COMMON,
    )
    balance: Text = Field(
        "true", description="true (Hexad's own), false, hichip, or stored weights"
    )


class Condition(Schema):
    """A condition or a time point."""

    name: str
    maps: list[str] = Field(description="its replicates")
    forecast: bool = Field(description="whether its maps are forecasts")


class Comparison(Schema):
    """How many boundaries change from one condition to another."""

    before: str
    after: str
    tested: int = Field(description="boundaries found in either")
    appears: int
    strengthens: int
    weakens: int
    vanishes: int
    detectable: float | None = Field(
        description="three standard errors of a typical difference; smaller ones are mostly missed"
    )


class BoundaryChange(Schema):
    """One boundary in one comparison."""

    chrom: str
    position: int = Field(description="from 0, as in BED")
    before: str = Field(description="the condition that it is compared from")
    after: str
    change: Change | Literal["none"] = Field(description="none unless it is significant")
    strength_before: float = Field(
        description="log2 of the contacts within its flanks over those across it"
    )
    strength_after: float
    difference: float = Field(description="the strength after less that before")
    standard_error: float = Field(description="of the difference")
    p_value: float
    q_value: float = Field(description="the least false discovery rate at which it is a change")


class Changes(MapOutput):
    """The boundaries of some conditions, and which of them change."""

    fdr: float = Field(description="the false discovery rate of each comparison")
    conditions: list[Condition] = Field(description="in the order that was used")
    comparisons: list[Comparison] = Field(description="how many boundaries change in each")
    boundaries: list[BoundaryChange] = Field(description="every one tested, changed or not")
