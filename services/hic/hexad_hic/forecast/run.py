"""Forecast and backtest one series, a chromosome at a time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hexad_hic import plot
from hexad_hic.forecast.cool import write_cool
from hexad_hic.forecast.forecasters import MIN_BINS, ForecastModel
from hexad_hic.forecast.layers import TRAINED_DIAGONALS
from hexad_hic.forecast.schemas import Backtest, ForecastOptions
from hexad_hic.forecast.scores import MODEL, Scoreboard
from hexad_hic.forecast.series import Series
from hexad_hic.forecast.trust import warnings
from hexad_hic.inputs import NO, balancing_bias
from hexad_hic.matrix import bands
from hexad_hic.matrix.bias import mappable
from hexad_hic.matrix.bins import Span

MAPS_USED = 4  # maps: three to forecast from, and one before them for the backtest


class ForecastRun:
    """One series' forecast for the times `targets`. Finished bands are spooled in `folder`."""

    def __init__(
        self,
        series: Series,
        options: ForecastOptions,
        model: ForecastModel,
        targets: Sequence[float],
        folder: Path,
    ) -> None:
        self._series, self._options, self._targets, self._folder = series, options, targets, folder
        # A backtest is scored near the diagonal, so it needs no more than the narrowest band.
        self._method = model.forecaster(options.band)
        self._backtester = model.forecaster(TRAINED_DIAGONALS)
        self._scoreboard = Scoreboard()
        self._biases = dict[Span, np.ndarray]()
        self._plotted_bins, self._filled_chroms = 0, 0
        self._plotted: tuple[Span, np.ndarray] | None = None  # and its biases
        self.last = series.maps[-1]

    def forecast(self, span: Span) -> None:
        """Forecast and backtest one chromosome or region."""
        times = self._series.times[-MAPS_USED:]
        history = self._series.bands(
            span, max(self._method.width, TRAINED_DIAGONALS), slice(-MAPS_USED, None)
        )
        balance, bias = self._options.balance, bands.covered(history[-1]).astype(np.float32)
        if balance.strip().lower() not in NO:
            bias = balancing_bias(balance, self.last, span, history[-1], mappable(history[-1]))
            self._biases[span] = bias
        if len(history) > 2 and np.count_nonzero(bias) >= MIN_BINS:
            *earlier, truth = history
            (predicted,) = self._backtester.forecast(earlier, times[:-1], times[-1:])
            self._scoreboard.add(predicted, earlier, truth, self._biases.get(span))
        forecasts = self._method.forecast(history, times, self._targets)
        for step, band in enumerate(forecasts):
            np.save(self._spool_path(step, span), band)
        self._filled_chroms += bool(bias.any())
        if (used := int(np.count_nonzero(bias))) > self._plotted_bins:
            self._plotted_bins, self._plotted = used, (span, bias)

    def _spool_path(self, step: int, span: Span) -> Path:
        return self._folder / f"{step}-{self.last.bins.offsets[span.chrom]}.npy"

    def cool(self, step: int, metadata: Mapping[str, Any]) -> bytes:
        """Return the .cool file of a step, counted from 0, once every span has been forecast."""

        def band_of(span: Span) -> np.ndarray:
            return np.load(self._spool_path(step, span))

        path, metadata = self._folder / "step.cool", {**metadata, "band": self._method.reach}
        write_cool(path, self.last, self._series.spans, band_of, self._biases, metadata)
        return path.read_bytes()

    def panels(self) -> list[plot.Panel]:
        """Return the maps used and their forecasts on the largest span, once all are forecast."""
        if not self._plotted:
            return []
        (span, bias), size = self._plotted, self.last.bins.resolution
        is_region = bool(self._options.region)
        shown, rows, cut = plot.view(span, bias > 0, is_region, size, self._filled_chroms)
        maps = list(zip(self._series.names, self._series.maps, strict=True))[-self._method.inputs :]
        drawn = [(name, contact_map.band(shown, shown.size)) for name, contact_map in maps]
        beyond = drawn[-1][1][:, self._method.reach :]
        for step in range(len(self._targets)):
            band = np.load(self._spool_path(step, span), mmap_mode="r")[rows]
            drawn.append((f"forecast, step {step + 1}", np.hstack([band, beyond])))
        return [plot.Panel(name, shown, size, band, bias[rows], part=cut) for name, band in drawn]

    def backtest(self) -> Backtest | None:
        """Return the scores for predicting the last map from the earlier ones, if there are any."""
        if not self._scoreboard:
            return None
        scores = {
            name: {key: round(means[key], 4) for key in ("pearson", "hicrep")}
            for name, means in self._scoreboard.means().items()
        }
        return Backtest.model_validate(scores.pop(MODEL) | {"baselines": scores})

    def notes(self) -> list[str]:
        """Return any reason to doubt the forecast, and then what was left out."""
        maps, used = self._series.maps, self._method.inputs
        notes = warnings(self.backtest(), self._series.names)
        notes += dict.fromkeys(note for contact_map in maps for note in contact_map.notes)
        if len(maps) > used:
            notes.append(f"this model forecasts from the last {used} of the {len(maps)} maps")
        return notes
