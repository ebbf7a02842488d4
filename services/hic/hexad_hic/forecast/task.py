"""The task hic-forecast."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.store import Bundle
from hexad.task import Progress, Record, Result, Task, Writer
from hexad_hic.console import ForecastView
from hexad_hic.forecast import views
from hexad_hic.forecast.forecasters import ForecastModel
from hexad_hic.forecast.run import ForecastRun
from hexad_hic.forecast.schemas import Forecast, ForecastOptions, Given, Step
from hexad_hic.forecast.series import open_series
from hexad_hic.forecast.trust import losses
from hexad_hic.formats.files import SUFFIXES
from hexad_hic.inputs import Maps, example_map
from hexad_hic.matrix.aligned import require_maps
from hexad_hic.records import series_records


def _one_map(source: Source) -> Iterator[Record]:
    return series_records([source], None, "after")


def _write_cool(results: Iterable[Result[Maps, Forecast]], out: IO[bytes]) -> None:
    coolers: list[bytes] = []
    for result in results:
        if result.error:
            raise result.error
        coolers += result.output.files.values() if result.output else []
    if len(coolers) > 1:
        raise BadInput(f"a .cool file holds one map, and there are {len(coolers)}; use -o FOLDER/")
    out.write(coolers[0])


class HicForecast(Task[Maps, ForecastOptions, Forecast]):
    """Forecast the next contact maps of a time series."""

    input, options, output = Maps, ForecastOptions, Forecast
    view = ForecastView
    downloads = {"zip": "Forecast maps", "cool": "Forecast map", "png": "Picture"}
    example = {"maps": [example_map(2), example_map(3)]}
    example_files = ("hic/day1.cool", "hic/day2.cool", "hic/day3.cool")
    batch_cost, unit = 1, "%"
    threaded_cost = 4 * 100  # each series holds a chromosome's bands in memory
    readers = dict.fromkeys(SUFFIXES, _one_map)
    writers = {**views.WRITERS, "cool": Writer("application/x-hdf5", _write_cool)}

    @classmethod
    def read(cls, sources: Sequence[Source], options: ForecastOptions) -> Iterator[Record]:
        """All the maps make one series; each line of JSON is a series of its own."""
        return series_records(sources, cls, "after")

    def load(self, bundle: Bundle, device: str) -> None:
        """Load the bundle's networks onto `device`."""
        self._forecast_model = ForecastModel(bundle, device)
        self._model_id = f"{bundle.manifest.name}@{bundle.manifest.version}"

    def cost(self, item: Maps) -> float:
        """Return 100, as progress is counted in percent of a series."""
        return 100

    def predict(
        self, batch: Sequence[Maps], options: ForecastOptions, progress: Progress
    ) -> list[Forecast]:
        """Return a forecast, with its .cool files, for each series."""
        return [self._forecast(item, options, progress) for item in batch]

    def _forecast(self, item: Maps, options: ForecastOptions, progress: Progress) -> Forecast:
        count = len(item.maps)
        require_maps(count, 2, "a forecast")
        if options.times and len(options.times) < count:
            raise BadInput(f"there are {count} maps but {len(options.times)} times; give each one")
        series = open_series(item.maps, (options.times or ())[:count] or None, options)
        targets = _targets(series.times, (options.times or ())[count:], options.steps)
        steps = [Step(file=f"step{n}.cool", time=time) for n, time in enumerate(targets, 1)]
        # The bands wait on disk, so that memory holds one chromosome however many there are.
        with TemporaryDirectory(prefix="hexad-") as folder:
            run = ForecastRun(series, options, self._forecast_model, targets, Path(folder))
            whole, files = sum(span.size for span in series.spans), {}
            for span in series.spans:
                run.forecast(span)
                progress(80 * span.size / whole)
            about = {"forecast_by": self._model_id, "backtest_losses": losses(run.backtest())}
            for index, step in enumerate(steps):
                files[step.file] = run.cool(index, {**about, "time": step.time})
                progress(20 / len(steps))
            return Forecast(
                resolution=run.last.bins.resolution,
                notes=run.notes(),
                steps=steps,
                backtest=run.backtest(),
                order=[
                    Given(map=x, time=y) for x, y in zip(series.names, series.times, strict=True)
                ],
                files=files,
                panels=run.panels(),
            )


def _targets(times: Sequence[float], asked: Sequence[float], steps: int | None) -> list[float]:
    if not asked:
        return [times[-1] + (times[-1] - times[-2]) * n for n in range(1, (steps or 1) + 1)]
    if (np.diff([times[-1], *asked]) <= 0).any():
        raise BadInput("the times to forecast must rise, and come after those of the maps")
    if len(asked) > 10 or steps not in (None, len(asked)):
        problem = f"there are {len(asked)} times beyond those of the maps"
        raise BadInput(f"{problem}; give one for each step, of at most 10")
    return list(asked)
