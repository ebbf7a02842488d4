"""The recipe hicforecast: DMVFN on patches along the diagonal, as the paper trains it."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from pydantic import Field
from safetensors import SafetensorError, safe_open
from torch import Tensor
from torch.nn import functional

from hexad.errors import BadInput
from hexad.models.pretrained import loading
from hexad.recipe import Trained, TrainingJob
from hexad.runtime import torch_graph
from hexad_hic.forecast.config import DESIGN, FlowConfig
from hexad_hic.forecast.forecasters import (
    DmvfnForecaster,
    initial_state,
    network,
    observed_over_expected,
)
from hexad_hic.matrix import bands
from hexad_training.common.export import export
from hexad_training.common.provenance import base_caveat
from hexad_training.common.trainer import Trainer
from hexad_training.hic import forecasts
from hexad_training.hic.examples import sample_time_points
from hexad_training.hic.series import folds, read_series, scorable

DISCOUNT = 0.8
VGG, VGG_REVISION = "timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"
VGG_STAGES = ((0, 2), (5, 7), (10, 12, 14))  # the convolutions between poolings, to relu3_3
Distance = Callable[[Tensor, Tensor], Tensor]


class FlowTraining(forecasts.SeriesTraining):
    """The options of the recipe hicforecast."""

    steps: int = Field(1000, ge=1)
    batch: int = Field(8, ge=1, le=1024)
    rate: float = Field(1e-4, gt=0, description="AdamW's highest learning rate")
    patch: int = Field(96, ge=32, le=256, multiple_of=16, description="bins on a patch's side")
    size: float = Field(1, gt=0, le=4, description="the blocks' channels, as a share of DMVFN's")
    share: float = Field(0.5, gt=0, le=1, description="of the blocks, that a patch goes through")
    loss: Literal["laplacian", "l1", "mse"] = "laplacian"
    perceptual: float = Field(0, ge=0, description="the weight of the VGG term; the paper's is 0.5")
    vgg: str | None = Field(None, description="a safetensors file of VGG-16, instead of the hub's")


class FlowRecipe(forecasts.ForecastRecipe[FlowTraining]):
    """HiCForecast: forecast by warping the last two maps with DMVFN."""

    options = FlowTraining

    def train(self, job: TrainingJob, options: FlowTraining) -> Trained:
        """Fit DMVFN on all series but the last, and score it on that one."""
        splits, split_description = folds(scorable(read_series(job.data, options)))
        data, test = splits[-1]
        shape = options.model_dump(include={"patch", "size", "share"})
        config = FlowConfig.model_validate(job.base_config(DESIGN, "dmvfn", "network") or shape)
        trainer = Trainer(job.checkpoints, job.device, options.seed)
        torch.manual_seed(options.seed)
        model = forecasts.start_from_base(job, network(config))
        distance = DISTANCES[options.loss]
        perceptual = _perceptual(options.vgg, job.device) if options.perceptual else None

        def patches(random: np.random.Generator, count: int) -> np.ndarray:
            drawn, side = [], config.patch
            for index in random.integers(len(data), size=count):
                chosen = list(sample_time_points(data[index], random, 2))
                # Cut from a longer piece, so that far distances have an expected value.
                maps = data[index].crop(random, chosen, 2 * side, side, 1)
                used = np.flatnonzero(bands.covered(maps[-1]))
                start = random.choice(used[: max(1, len(used) - side)]) if len(used) else 0
                drawn.append([bands.square(observed_over_expected(x), start, side) for x in maps])
            return np.array(drawn, np.float32)

        def loss(random: np.random.Generator, _: int) -> Tensor:
            drawn = patches(random, options.batch)
            frames = model.frames(trainer.tensor(initial_state(drawn[:, :2])))
            target = trainer.tensor(drawn[:, 2:])
            terms = [DISCOUNT**age * distance(x, target) for age, x in enumerate(frames[::-1])]
            if perceptual:
                terms.append(options.perceptual * perceptual(frames[-1], target))
            return torch.stack(terms).sum()

        trainer.fit("dmvfn", model, loss, options.steps, options.rate, 1e-3)
        graphs = {name: torch_graph(model[name]) for name in config.graphs}
        split = f"{test.name}, by a network trained on {split_description}{base_caveat(job)}"
        report = forecasts.report(job.name, split, [(test, DmvfnForecaster(graphs, config, 1, 8))])
        pairs = patches(np.random.default_rng(0), 3)[:, :2]
        inputs = {name: [pairs if name == "router" else initial_state(pairs)] for name in graphs}
        return Trained(export(model, inputs), config.model_dump(), report)


def laplacian(a: Tensor, b: Tensor, levels: int = 4) -> Tensor:
    """The L1 distance between Laplacian pyramids, which is the size of their difference's."""
    taps = torch.tensor([1.0, 4, 6, 4, 1], device=a.device) / 16

    def smooth(x: Tensor) -> Tensor:
        x = functional.pad(x, (2, 2, 2, 2), mode="replicate")
        return functional.conv2d(x, torch.outer(taps, taps)[None, None])

    level, total = a - b, a.new_zeros(())
    for _ in range(levels):
        coarser = smooth(level)[..., ::2, ::2]
        total = (
            total + (level - smooth(functional.interpolate(coarser, scale_factor=2))).abs().mean()
        )
        level = coarser
    return total + level.abs().mean()


DISTANCES: dict[str, Distance] = {
    "laplacian": laplacian,
    "l1": functional.l1_loss,
    "mse": functional.mse_loss,
}


def _perceptual(file: str | None, device: str) -> Distance:
    with loading(VGG):
        path = file or hf_hub_download(VGG, "model.safetensors", revision=VGG_REVISION)
    try:
        with safe_open(Path(path).expanduser(), "pt", device) as saved:
            stages = [
                [[saved.get_tensor(f"features.{n}.{x}") for x in ("weight", "bias")] for n in stage]
                for stage in VGG_STAGES
            ]
    except (SafetensorError, OSError):
        raise BadInput(f"{path} is not VGG-16 as safetensors; leave the option vgg out") from None

    def distance(a: Tensor, b: Tensor) -> Tensor:
        # A grey picture: the expected value is mid-grey, and twice it is white.
        x, total = (2 * torch.cat([a, b]) - 2).expand(-1, 3, -1, -1), a.new_zeros(())
        for stage in stages:
            for weight, bias in stage:
                x = functional.conv2d(x, weight, bias, padding=1).relu()
            total = total + functional.l1_loss(x[: len(a)], x[len(a) :]) / len(stages)
            x = functional.max_pool2d(x, 2)
        return total

    return distance
