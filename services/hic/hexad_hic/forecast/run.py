"""One series on its way through a model, a chromosome at a time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hexad_hic import plot
from hexad_hic.forecast.cool import write_cool
from hexad_hic.forecast.forecasters import FEWEST_BINS, Loaded
from hexad_hic.forecast.layers import LEARNED
from hexad_hic.forecast.schemas import Backtest, Forecasting
from hexad_hic.forecast.scores import MODEL, Scoreboard
from hexad_hic.forecast.series import Series
from hexad_hic.inputs import NO, chosen_bias
from hexad_hic.matrix import band as bands
from hexad_hic.matrix.bias import mappable
from hexad_hic.matrix.bins import Span

NEEDED = 4  # maps: three to forecast from, and one before them for the backtest


class Run:
    def __init__(
        self,
        series: Series,
        options: Forecasting,
        loaded: Loaded,
        targets: Sequence[float],
        folder: Path,
    ) -> None:
        self._series, self._options, self._targets, self._folder = series, options, targets, folder
        # A backtest is scored near the diagonal, so it needs no more than the narrowest band.
        self._method, self._tester = loaded.forecaster(options.band), loaded.forecaster(LEARNED)
        self._board, self._biases, self._drawn = Scoreboard(), dict[Span, np.ndarray](), 0
        self.last, self.panels = series.maps[-1], list[plot.Panel]()

    def forecast(self, span: Span) -> None:
        times = self._series.times[-NEEDED:]
        given = self._series.bands(span, max(self._method.width, LEARNED), slice(-NEEDED, None))
        balance, bias = self._options.balance, bands.covered(given[-1]).astype(np.float32)
        if balance.strip().lower() not in NO:
            bias = chosen_bias(balance, self.last, span, given[-1], mappable(given[-1]))
            self._biases[span] = bias
        if len(given) > 2 and np.count_nonzero(bias) >= FEWEST_BINS:
            *earlier, truth = given
            (guess,) = self._tester.forecast(earlier, times[:-1], times[-1:])
            self._board.add(guess, earlier, truth, self._biases.get(span))
        made = self._method.forecast(given, times, self._targets)
        for step, band in enumerate(made):
            np.save(self._waiting(step, span), band)
        if (used := int(np.count_nonzero(bias))) > self._drawn:
            self._drawn, self.panels = used, self._draw(span, bias, made)

    def _waiting(self, step: int, span: Span) -> Path:
        return self._folder / f"{step}-{self.last.bins.offsets[span.chrom]}.npy"

    def cool(self, step: int, about: Mapping[str, Any]) -> bytes:
        def band_of(span: Span) -> np.ndarray:
            return np.load(self._waiting(step, span))

        path, about = self._folder / "step.cool", {**about, "band": self._method.reach}
        write_cool(path, self.last, self._series.spans, band_of, self._biases, about)
        return path.read_bytes()

    def _draw(self, span: Span, bias: np.ndarray, made: Sequence[np.ndarray]) -> list[plot.Panel]:
        shown, rows = plot.view(span, bias > 0, bool(self._options.region))
        maps = self._series.maps[-self._method.inputs :]
        drawn = [(found.name, found.band(shown, shown.size)) for found in maps]
        beyond = drawn[-1][1][:, self._method.reach :]
        for step, band in enumerate(made, 1):
            drawn.append((f"forecast, step {step}", np.hstack([band[rows], beyond])))
        size = self.last.bins.resolution
        return [plot.Panel(name, shown, size, band, bias[rows]) for name, band in drawn]

    def backtest(self) -> Backtest | None:
        if not self._board:
            return None
        scores = {
            name: {key: round(found[key], 4) for key in ("pearson", "hicrep")}
            for name, found in self._board.means().items()
        }
        return Backtest.model_validate(scores.pop(MODEL) | {"baselines": scores})

    def notes(self) -> list[str]:
        maps, used = self._series.maps, self._method.inputs
        notes = [note for found in maps for note in found.notes]
        if len(maps) > used:
            notes.append(f"this model forecasts from the last {used} of the {len(maps)} maps")
        if not self._board:
            notes.append("a backtest needs three maps, with contacts in the same bins")
        return notes
