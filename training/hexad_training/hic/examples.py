"""Training examples for the default forecaster: real series, downsampled, and simulated ones.

Real series are few, and most change little beside their noise. Trained on those alone, a network
learns to average, and spoils a deep map that has truly changed. The simulated ones teach it to tell
the cases apart.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from hexad_hic.forecast import layers
from hexad_hic.forecast.forecasters import DEPTH_DIAGONAL
from hexad_hic.forecast.layers import TRAINED_DIAGONALS
from hexad_hic.matrix import bands
from hexad_training.hic.series import NamedSeries

ROWS, DISTANCES = 128, 12  # of an example


class Example(NamedTuple):
    """The network's inputs, the target counts and their mask, each [diagonal, block, ...]."""

    pixels: np.ndarray
    context: np.ndarray
    target: np.ndarray
    mask: np.ndarray


def _example(maps: Sequence[np.ndarray], times: Sequence[float], random: Generator) -> Example:
    *given, target = (band.astype(np.float32) for band in maps)
    history = layers.History(given)
    pixels, context = history.features(0, ROWS)
    layers.at_time(context, times[:-1], times[-1])
    mask = bands.product(history.valid_bins & bands.covered(target), TRAINED_DIAGONALS)
    sampling_weights = np.where(np.arange(TRAINED_DIAGONALS) <= 40, 1, 0.3)
    kept = random.choice(
        TRAINED_DIAGONALS, DISTANCES, replace=False, p=sampling_weights / sampling_weights.sum()
    )
    return Example(
        *(x[:, kept].swapaxes(0, 1).astype(np.float16) for x in (pixels, context)),
        *(x.T[kept].reshape(DISTANCES, -1, layers.BLOCK) for x in (target * mask, mask)),
    )


def _factor(series: NamedSeries, random: Generator, choices: Sequence[int]) -> int:
    longest = max(map(len, series.covered_bins.values()))
    return int(random.choice([x for x in choices if x == 1 or x * ROWS <= longest]))


def sample_time_points(series: NamedSeries, random: Generator, inputs: int) -> np.ndarray:
    """Sample the indices of `inputs` maps and a target: usually consecutive, sometimes reversed."""
    count = len(series.series.maps)
    size = min(inputs + 1, count)
    if random.random() < 0.9:
        chosen = np.arange(size) + random.integers(count - size + 1)
    else:
        chosen = np.sort(random.choice(count, size, replace=False))
    return chosen[:: -1 if random.random() < 0.4 else 1]


def real(series: NamedSeries, random: Generator) -> Example:
    """Sample an example from a series, sometimes coarsened or with its inputs downsampled."""
    chosen = sample_time_points(series, random, 3 if random.random() < 0.65 else 2)
    maps = series.crop(
        random, list(chosen), ROWS, TRAINED_DIAGONALS, _factor(series, random, [1, 1, 2])
    )
    if random.random() < 0.45:  # the target keeps its depth
        least = min(1, 1.5 / (maps[-2][:, DEPTH_DIAGONAL].mean() + 1e-9))
        shares = (least ** random.random() * random.lognormal(0, 0.3, len(maps))).clip(max=1)
        for index, band in enumerate(maps[:-1]):
            whole = (band + random.random(band.shape)).astype(int)
            maps[index] = random.binomial(whole, shares[index])
    times = np.array(series.series.times)[chosen]
    return _example(maps, list(abs(times - times[0])), random)


class Template(NamedTuple):
    """A denoised crop of a real map: its log structure, log bias and distance decay."""

    pattern: np.ndarray
    bias: np.ndarray
    distance_decay: np.ndarray


def template(series: NamedSeries, random: Generator) -> Template:
    """Crop a random template from a series."""
    every = range(len(series.series.maps))
    which = every if len(every) <= 2 else [int(random.choice(every))]  # two may be replicates
    factor = _factor(series, random, [1, 2, 4, 5])
    counts = np.add.reduce(series.crop(random, which, ROWS, TRAINED_DIAGONALS, factor)).astype(
        np.float32
    )
    valid_bins = bands.covered(counts)
    fitted = layers.FittedBand.of(counts, valid_bins)
    found = fitted.layers(slice(0, ROWS), valid_bins)
    found[0] *= counts / (counts + 50)
    found[1] *= counts / (counts + 10)
    distance_decay = (
        bands.product(valid_bins, TRAINED_DIAGONALS)
        * fitted.distance_decay
        / fitted.distance_decay[DEPTH_DIAGONAL]
    )
    return Template(found[:5].sum(0), found[5 : layers.ADDITIVE_LAYERS].sum(0), distance_decay)


def simulated(templates: Sequence[Template], random: Generator) -> Example:
    """Simulate a Poisson series in which one template drifts randomly towards three others."""

    def log_uniform(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    pieces = [templates[index] for index in random.integers(len(templates), size=4)]
    own = pieces[0]
    gaps = random.lognormal(0, 0.4, random.integers(2, 4))
    step_size = log_uniform(0.02, 0.35)
    momentum = random.uniform(-0.15, 0.95)
    depth = log_uniform(2, 1500)
    contrast = log_uniform(0.37, 1.35)
    unevenness = log_uniform(0.5, 2)
    drift = random.uniform(0, 0.8)
    # Each library also has biases of its own, which say nothing of the next: sharp ones, smooth
    # ones, and more or less of those that all share.
    batch, reach = log_uniform(0.011, 0.082) * random.uniform(0, 1.2, 3), log_uniform(1, 12)
    shared = own.bias[:, 0] / (own.bias[:, 0].std() + 1e-6)
    mix, velocity, maps = np.array([1.0, 0, 0, 0]), random.normal(size=4), []
    for gap in [*gaps, 0]:
        smooth = gaussian_filter1d(random.normal(size=ROWS), reach) * np.sqrt(3.5 * reach)
        library_bias = batch @ [random.normal(size=ROWS), smooth, random.normal() * shared]
        logs = contrast * np.tensordot(mix, [x.pattern for x in pieces], 1) + unevenness * own.bias
        logs += drift * np.tensordot(mix[1:], [x.bias for x in pieces[1:]], 1)
        library = bands.product(np.exp(library_bias * random.lognormal(0, 0.9)), TRAINED_DIAGONALS)
        rate = (
            np.exp(logs.clip(-8, 4))
            * library
            * own.distance_decay
            * depth
            * random.lognormal(0, 0.3)
        )
        maps.append(random.poisson(rate.clip(max=1e9)))
        velocity = momentum * velocity + np.sqrt(1 - momentum**2) * random.normal(size=4)
        mix = mix + step_size * velocity * np.sqrt(gap)
    return _example(maps, [0, *np.cumsum(gaps)], random)
