"""The recipe hic-forecast: the default's gates."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from hexad.progress import Meter
from hexad.recipe import Trained, TrainingJob
from hexad.runtime import cores, torch_graph
from hexad_hic.forecast.config import DESIGN, BlendConfig
from hexad_hic.forecast.forecasters import BlendForecaster, network
from hexad_hic.forecast.schemas import BAND
from hexad_training.common.export import export
from hexad_training.common.provenance import base_caveat
from hexad_training.common.trainer import Trainer
from hexad_training.hic import examples, forecasts
from hexad_training.hic.examples import Example
from hexad_training.hic.series import NamedSeries, folds, is_scorable, read_series

BATCH, SIMULATED = 12, 0.6  # examples in a step, and the share of them that is simulated
ANCHOR_DEPTH = 100


class BlendTraining(forecasts.SeriesTraining):
    """The options of the recipe hic-forecast."""

    steps: int = Field(2000, ge=1, description="training steps, for each fold and the whole")
    examples: int = Field(8000, ge=10, le=100_000, description="drawn once, from all the data")


class BlendRecipe(forecasts.ForecastRecipe[BlendTraining]):
    """Learn how to blend and denoise the last maps, across series. Single maps help too."""

    options = BlendTraining

    def train(self, job: TrainingJob, options: BlendTraining) -> Trained:
        """Score by leave-one-series-out, then fit the stored gates on all series."""
        all_series = read_series(job.data, options)
        stored = job.base_config(DESIGN, "blend", "network")
        config = BlendConfig.model_validate(stored or {"anchor_depth": ANCHOR_DEPTH})
        trainer = Trainer(job.checkpoints, job.device, options.seed)
        pools = Pools(all_series, options)

        def fitted(stage: str, data: Sequence[NamedSeries]) -> Any:
            torch.manual_seed(options.seed)
            model = forecasts.start_from_base(job, network(config))
            pool = cache(lambda: pools.of(data))  # a resumed run may have no need of it

            def loss(random: np.random.Generator, _: int) -> Tensor:
                pixels, context, target, mask = map(trainer.tensor, _batch(pool(), random))
                return _loss(
                    model["gates"].member_outputs(pixels.float(), context.float()), target, mask
                )

            trainer.fit(stage, model, loss, options.steps, 0.003 if job.base else 0.01, 0.05)
            return model

        splits, split_description = folds(all_series)
        tested = []
        for number, (data, test) in enumerate(splits, 1):
            gates = torch_graph(fitted(f"fold{number}", data)["gates"])
            tested.append((test, BlendForecaster(gates, BAND, cores(), config.anchor_depth)))
        split = f"by a network trained on {split_description}{base_caveat(job)}"
        report = forecasts.report(
            job.name, f"{split}; the stored one then learned from all", tested
        )
        sample = examples.real(splits[0][1], np.random.default_rng(0))
        inputs = [x.reshape(-1, *x.shape[2:]).astype(np.float32) for x in sample[:2]]
        return Trained(
            export(fitted("whole", all_series), {"gates": inputs}), config.model_dump(), report
        )


ExamplePool = tuple[list[Example], list[Example]]  # real and simulated


class Pools:
    """Caches training examples by series, so that folds can share them without a leak."""

    def __init__(self, all_series: Sequence[NamedSeries], options: BlendTraining) -> None:
        self._seed, self._drawn = options.seed, dict[int, ExamplePool]()
        self._numbers = {series.name: number for number, series in enumerate(all_series)}
        self._real = options.examples * (1 - SIMULATED) / sum(map(is_scorable, all_series))
        self._per_bin = options.examples * SIMULATED / sum(series.size for series in all_series)

    def of(self, data: Sequence[NamedSeries]) -> ExamplePool:
        """Return the real and the simulated examples of some series."""
        for series in data:
            if id(series) not in self._drawn:
                self._drawn[id(series)] = self._draw(series)
        real, simulated = zip(*(self._drawn[id(series)] for series in data), strict=True)
        return [x for part in real for x in part], [x for part in simulated for x in part]

    def _draw(self, series: NamedSeries) -> ExamplePool:
        random = np.random.default_rng([self._seed, self._numbers[series.name]])
        real = round(self._real * is_scorable(series))
        simulated_count = round(self._per_bin * series.size) + 1
        pool: ExamplePool = [], []
        with Meter(series.name, "examples", real + simulated_count) as meter:
            templates = [examples.template(series, random) for _ in range(simulated_count // 2 + 1)]
            for _ in range(real):
                pool[0].append(examples.real(series, random))
                meter()
            for _ in range(simulated_count):
                pool[1].append(examples.simulated(templates, random))
                meter()
        return pool


def _batch(pool: ExamplePool, random: np.random.Generator) -> list[np.ndarray]:
    """Half the distances of some examples, as [distance, block, ...]."""
    kinds = [pool[int(random.random() < SIMULATED or not pool[0])] for _ in range(BATCH)]
    drawn = [kind[random.integers(len(kind))] for kind in kinds]
    kept = slice(random.integers(2), None, 2)
    return [np.concatenate([x[kept] for x in arrays]) for arrays in zip(*drawn, strict=True)]


def _loss(logs: Tensor, target: Tensor, mask: Tensor) -> Tensor:
    """Mostly 1 - Pearson's r on each diagonal, plus a little squared error to fix the contrast.

    Both are taken as logarithms, so that a deep map's small error counts like a shallow one's
    large.
    """
    mask, size = mask.flatten(-2), mask.sum((-2, -1)).clamp(min=1)[:, None]
    predicted, target = logs.flatten(-2).clamp(-12, 8).exp() * mask, target.flatten(-2)
    predicted, target = (
        x / (x.sum(-1, keepdim=True) / size + 1e-9) - 1 * mask for x in (predicted, target)
    )
    one_minus_r = 1.001 - torch.cosine_similarity(predicted, target, -1)
    error = (predicted - target).square().sum(-1) / size[:, 0] + 1e-6
    return (0.9 * one_minus_r.log() + 0.1 * error.log()).mean()
