"""Score a forecaster on series, beside the trivial forecasts. Both recipes report this way."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.store import Bundle, Report
from hexad.recipe import Recipe, TrainingJob, TrainOptions
from hexad.runtime import load_weights
from hexad_hic.forecast.forecasters import Forecaster, ForecastModel
from hexad_hic.forecast.schemas import BAND
from hexad_hic.forecast.scores import MODEL, WIDTH, Scoreboard
from hexad_training.common.provenance import seen_words
from hexad_training.hic.series import NamedSeries, SeriesOptions, files_in, read_series, scorable

STEPS = 3


class SeriesTraining(TrainOptions, SeriesOptions):
    """The options that both forecasting recipes share."""


Opt = TypeVar("Opt", bound=SeriesTraining)


class ForecastRecipe(Recipe[Opt]):
    """What both forecasting recipes share: their inputs and their evaluation."""

    task = "hic-forecast"
    evaluate_options = SeriesOptions

    def sources(self, data: Sequence[Source], options: Opt) -> list[Source]:
        """Return the data files, with folders expanded."""
        return files_in(data)

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        """Score a stored forecaster on each series in `data`."""
        method = ForecastModel(bundle, device).forecaster(BAND)
        tested = [(x, method) for x in scorable(read_series(data, options))]
        return report(bundle.manifest.name, seen_words(bundle, files_in(data)), tested)


def start_from_base(job: TrainingJob, network: Any) -> Any:
    """Load the base model's weights into `network`, if there is a base, and return it."""
    if job.base:
        load_weights(job.base, network)
    return network


def scoreboards(series: NamedSeries, method: Forecaster) -> list[Scoreboard]:
    """Return a scoreboard for each step ahead, forecasting every map from up to three before it."""
    maps, found = series.series, [Scoreboard() for _ in range(STEPS)]
    for span in series.covered_bins:
        every = maps.bands(span, max(method.width, WIDTH))
        for now in range(min(3, len(every) - 1), len(every)):
            past, future = slice(max(now - 3, 0), now), slice(now, now + STEPS)
            forecasts = method.forecast(every[past], maps.times[past], maps.times[future])
            for board, band, truth in zip(found, forecasts, every[future], strict=False):
                board.add(band, every[past], truth)
    return found


def report(model: str, split: str, tested: Iterable[tuple[NamedSeries, Forecaster]]) -> Report:
    """Average the scores over series, each beside the trivial forecast that does best on it."""
    rows: tuple[list[dict[str, float]], ...] = [], []
    for series, method in tested:
        first, *later = (dict(board.means()) for board in scoreboards(series, method))
        if not first:
            raise BadInput(f"{series.name} has too few contacts in common to score a forecast")
        own = first.pop(MODEL)
        best = max(first.values(), key=lambda scores: scores["pearson"])
        pairs = {key: (own[key], best[key]) for key in ("pearson", "hicrep")}
        pairs |= {f"{key}: {series.name}": pair for key, pair in pairs.items()}
        pairs |= {f"pearson_beside_{x}": (own["pearson"], y["pearson"]) for x, y in first.items()}
        for step, means in enumerate(filter(None, later), 2):
            ours = means.pop(MODEL)["pearson"]
            pairs[f"pearson_step_{step}"] = ours, max(x["pearson"] for x in means.values())
        pairs |= {key: (own[key], best[key]) for key in own}
        for side, row in enumerate(rows):
            row.append({key: pair[side] for key, pair in pairs.items()})
    keys = sorted(dict.fromkeys(key for row in rows[0] for key in row), key=_metric_order)
    metrics, baseline = (
        {key: float(np.mean([row[key] for row in side if key in row])) for key in keys}
        for side in rows
    )
    return Report(
        model=model,
        split=f"each map is forecast from up to three before it; {split}",
        metrics=metrics,
        baseline=baseline,
        baseline_method="on each series, the best of the last map, the mean and the blurred mean",
        headline="pearson",
    )


def _metric_order(key: str) -> tuple[bool, bool, bool]:
    return "_at_" in key, "_" in key.partition(":")[0], ":" in key
