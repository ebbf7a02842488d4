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
from hexad_hic.forecast.config import DESIGN, Blend
from hexad_hic.forecast.forecasters import BlendForecaster, network
from hexad_hic.forecast.schemas import BAND
from hexad_training.common.export import export
from hexad_training.common.provenance import base_caveat
from hexad_training.common.trainer import Trainer
from hexad_training.hic import examples, forecasts
from hexad_training.hic.examples import Example
from hexad_training.hic.series import Named, folds, has_future, read_series

BATCH, SIMULATED = 12, 0.6  # examples in a step, and the share of them that is simulated


class BlendTraining(forecasts.SeriesTraining):
    steps: int = Field(2000, ge=1, description="training steps, for each fold and the whole")
    examples: int = Field(8000, ge=10, le=100_000, description="drawn once, from all the data")


class BlendRecipe(forecasts.ForecastRecipe[BlendTraining]):
    """Learn how to blend and denoise the last maps, across series. Single maps help too."""

    options = BlendTraining

    def train(self, job: TrainingJob, options: BlendTraining) -> Trained:
        every = read_series(job.data, options)
        design = Blend.model_validate(job.base_config(DESIGN, "blend", "network") or {})
        trainer = Trainer(job.checkpoints, job.device, options.seed)
        pools = Pools(every, options)

        def fitted(stage: str, data: Sequence[Named]) -> Any:
            torch.manual_seed(options.seed)
            made = forecasts.start_from_base(job, network(design))
            pool = cache(lambda: pools.of(data))  # a resumed run may have no need of it

            def loss(random: np.random.Generator, _: int) -> Tensor:
                pixels, context, target, counted = map(trainer.tensor, _batch(pool(), random))
                return _loss(made["gates"].each(pixels.float(), context.float()), target, counted)

            trainer.fit(stage, made, loss, options.steps, 0.003 if job.base else 0.01, 0.05)
            return made

        divided, words = folds(every)
        tested = [
            (
                test,
                BlendForecaster(torch_graph(fitted(f"fold{number}", data)["gates"]), BAND, cores()),
            )
            for number, (data, test) in enumerate(divided, 1)
        ]
        split = f"by a network trained on {words}{base_caveat(job)}"
        report = forecasts.report(
            job.name, f"{split}; the stored one then learned from all", tested
        )
        sample = examples.real(divided[0][1], np.random.default_rng(0))
        inputs = [x.reshape(-1, *x.shape[2:]).astype(np.float32) for x in sample[:2]]
        return Trained(
            export(fitted("whole", every), {"gates": inputs}), design.model_dump(), report
        )


ModelPool = tuple[list[Example], list[Example]]  # real and simulated


class Pools:
    """Each example comes from one series alone, so that folds can share them without a leak."""

    def __init__(self, every: Sequence[Named], options: BlendTraining) -> None:
        self._seed, self._drawn = options.seed, dict[int, ModelPool]()
        self._numbers = {named.name: number for number, named in enumerate(every)}
        self._real = options.examples * (1 - SIMULATED) / sum(map(has_future, every))
        self._per_bin = options.examples * SIMULATED / sum(named.size for named in every)

    def of(self, data: Sequence[Named]) -> ModelPool:
        for named in data:
            if id(named) not in self._drawn:
                self._drawn[id(named)] = self._draw(named)
        real, simulated = zip(*(self._drawn[id(named)] for named in data), strict=True)
        return [x for part in real for x in part], [x for part in simulated for x in part]

    def _draw(self, named: Named) -> ModelPool:
        random = np.random.default_rng([self._seed, self._numbers[named.name]])
        real, made = round(self._real * has_future(named)), round(self._per_bin * named.size) + 1
        pool: ModelPool = [], []
        with Meter(named.name, "examples", real + made) as meter:
            looks = [examples.look(named, random) for _ in range(made // 2 + 1)]
            for _ in range(real):
                pool[0].append(examples.real(named, random))
                meter()
            for _ in range(made):
                pool[1].append(examples.simulated(looks, random))
                meter()
        return pool


def _batch(pool: ModelPool, random: np.random.Generator) -> list[np.ndarray]:
    """Half the distances of some examples, as [distance, block, ...]."""
    kinds = [pool[int(random.random() < SIMULATED or not pool[0])] for _ in range(BATCH)]
    drawn = [kind[random.integers(len(kind))] for kind in kinds]
    kept = slice(random.integers(2), None, 2)
    return [np.concatenate([x[kept] for x in arrays]) for arrays in zip(*drawn, strict=True)]


def _loss(logs: Tensor, target: Tensor, counted: Tensor) -> Tensor:
    """Mostly for the correlation at each distance, and a little for the right contrast.

    In logarithms, so that a deep map's small error matters as much as a shallow one's large.
    """
    counted, size = counted.flatten(-2), counted.sum((-2, -1)).clamp(min=1)[:, None]
    made, target = logs.flatten(-2).clamp(-12, 8).exp() * counted, target.flatten(-2)
    made, target = (
        x / (x.sum(-1, keepdim=True) / size + 1e-9) - 1 * counted for x in (made, target)
    )
    unlike = 1.001 - torch.cosine_similarity(made, target, -1)
    error = (made - target).square().sum(-1) / size[:, 0] + 1e-6
    return (0.9 * unlike.log() + 0.1 * error.log()).mean()
