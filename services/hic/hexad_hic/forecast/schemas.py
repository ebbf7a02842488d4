"""What hic-forecast takes and gives."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from hexad.schema import Schema, Text
from hexad_hic.forecast.layers import TRAINED_DIAGONALS
from hexad_hic.forecast.order import parse_times
from hexad_hic.inputs import SelectionOptions
from hexad_hic.plot import MapOutput

BAND = 128


def _as_times(value: Any) -> Any:
    return parse_times(value) if isinstance(value, str) else value


Times = Annotated[tuple[float, ...], BeforeValidator(_as_times)]


class ForecastOptions(SelectionOptions):
    """The options of hic-forecast."""

    steps: int | None = Field(None, ge=1, le=10, description="how many maps to forecast; 1")
    times: Times | None = Field(
        None, description="each map's time, and then those to forecast if they are not evenly on"
    )
    balance: Text = Field(
        "false", description="true, hichip or stored weights' name: adds the column `weight`"
    )
    band: int = Field(
        BAND,
        ge=TRAINED_DIAGONALS,
        le=1024,
        description="bins from the diagonal that the default forecasts",
    )


class Correlations(Schema):
    """How well a predicted map correlates with the true one."""

    pearson: float = Field(description="the mean correlation over distances of 1 to 35 bins")
    hicrep: float


class Backtest(Correlations):
    """The scores for predicting the last map from the earlier ones."""

    baselines: dict[str, Correlations] = Field(description="the same for trivial forecasts")

    def best_baseline(self, score: str) -> tuple[str, float]:
        """Return the name and the value of the best trivial forecast by `pearson` or `hicrep`."""
        values = ((name, getattr(x, score)) for name, x in self.baselines.items())
        return max(values, key=lambda pair: pair[1])


class Given(Schema):
    """One of the maps that were given, and its time point."""

    map: str
    time: float


class Step(Schema):
    """One forecast map: its file and its time point."""

    file: str
    time: float


class Forecast(MapOutput):
    """The forecast maps and their backtest."""

    steps: list[Step] = Field(description="the files, which `-o FOLDER/` or a zip delivers")
    backtest: Backtest | None = Field(description="the last map, as forecast from the others")
    order: list[Given] = Field([], description="the maps given, in the order that was used")
