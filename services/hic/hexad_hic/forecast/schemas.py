"""What hic-forecast takes and gives."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hexad.schema import Schema, Text
from hexad_hic.forecast.layers import LEARNED
from hexad_hic.forecast.order import listed_times
from hexad_hic.inputs import ContactMap, Selecting
from hexad_hic.plot import Drawn

BAND, MOST_MAPS = 128, 100


def _as_times(value: Any) -> Any:
    return listed_times(value) if isinstance(value, str) else value


Times = Annotated[tuple[float, ...], BeforeValidator(_as_times)]


class Maps(Schema):
    maps: list[ContactMap] = Field(max_length=MOST_MAPS, description="two or more, in time order")


class Forecasting(Selecting):
    steps: int | None = Field(None, ge=1, le=10, description="how many maps to forecast; 1")
    times: Times | None = Field(
        None, description="each map's time, and then those to forecast if they are not evenly on"
    )
    balance: Text = Field(
        "false", description="true, hichip or stored weights' name: adds the column `weight`"
    )
    band: int = Field(
        BAND, ge=LEARNED, le=1024, description="bins from the diagonal that the default forecasts"
    )


class Closeness(Schema):
    pearson: float = Field(description="the mean correlation over distances of 1 to 35 bins")
    hicrep: float


class Backtest(Closeness):
    baselines: dict[str, Closeness] = Field(description="the same for trivial forecasts")


class Step(Schema):
    file: str
    time: float


class Forecast(Drawn):
    steps: list[Step] = Field(description="the files, which `-o FOLDER/` or a zip delivers")
    backtest: Backtest | None = Field(description="the last map, as forecast from the others")
