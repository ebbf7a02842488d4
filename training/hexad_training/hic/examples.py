"""Examples for the default forecaster: real series, thinned, and series made from single maps.

Real series are few, and most change little beside their noise. Trained on those alone, a network
learns to average, and spoils a deep map that has truly changed. The simulated ones teach it to
tell the cases apart.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from hexad_hic.forecast import layers
from hexad_hic.forecast.layers import LEARNED
from hexad_hic.matrix import band as bands
from hexad_training.hic.series import Named

ROWS, DISTANCES = 128, 12  # of an example
FAR = 20  # the distance at which depth is stated


class Example(NamedTuple):
    """Each array starts with [distance, block]."""

    pixels: np.ndarray
    context: np.ndarray
    target: np.ndarray
    counted: np.ndarray


def _example(maps: Sequence[np.ndarray], times: Sequence[float], random: Generator) -> Example:
    *given, target = (band.astype(np.float32) for band in maps)
    history = layers.History(given)
    pixels, context = history.features(0, ROWS)
    layers.at_time(context, times[:-1], times[-1])
    counted = bands.product(history.usable & bands.covered(target), LEARNED)
    liking = np.where(np.arange(LEARNED) <= 40, 1, 0.3)
    kept = random.choice(LEARNED, DISTANCES, replace=False, p=liking / liking.sum())
    return Example(
        *(x[:, kept].swapaxes(0, 1).astype(np.float16) for x in (pixels, context)),
        *(x.T[kept].reshape(DISTANCES, -1, layers.BLOCK) for x in (target * counted, counted)),
    )


def _factor(named: Named, random: Generator, choices: Sequence[int]) -> int:
    longest = max(map(len, named.used.values()))
    return int(random.choice([x for x in choices if x == 1 or x * ROWS <= longest]))


def moments(named: Named, random: Generator, inputs: int) -> np.ndarray:
    """Maps that follow each other, or any in order; at times backwards."""
    count = len(named.series.maps)
    size = min(inputs + 1, count)
    if random.random() < 0.9:
        chosen = np.arange(size) + random.integers(count - size + 1)
    else:
        chosen = np.sort(random.choice(count, size, replace=False))
    return chosen[:: -1 if random.random() < 0.4 else 1]


def real(named: Named, random: Generator) -> Example:
    chosen = moments(named, random, 3 if random.random() < 0.65 else 2)
    maps = named.crop(random, list(chosen), ROWS, LEARNED, _factor(named, random, [1, 1, 2]))
    if random.random() < 0.45:  # the target keeps its depth
        least = min(1, 1.5 / (maps[-2][:, FAR].mean() + 1e-9))
        shares = (least ** random.random() * random.lognormal(0, 0.3, len(maps))).clip(max=1)
        for index, band in enumerate(maps[:-1]):
            whole = (band + random.random(band.shape)).astype(int)
            maps[index] = random.binomial(whole, shares[index])
    times = np.array(named.series.times)[chosen]
    return _example(maps, list(abs(times - times[0])), random)


class Look(NamedTuple):
    """A piece of a real map, in logarithms and with less noise."""

    pattern: np.ndarray
    bias: np.ndarray
    decay: np.ndarray


def look(named: Named, random: Generator) -> Look:
    every = range(len(named.series.maps))
    which = every if len(every) <= 2 else [int(random.choice(every))]  # two may be replicates
    factor = _factor(named, random, [1, 2, 4, 5])
    counts = np.add.reduce(named.crop(random, which, ROWS, LEARNED, factor)).astype(np.float32)
    usable = bands.covered(counts)
    fitted = layers.Fitted.of(counts, usable)
    found = fitted.layers(slice(0, ROWS), usable)
    found[0] *= counts / (counts + 50)
    found[1] *= counts / (counts + 10)
    decay = bands.product(usable, LEARNED) * fitted.decay / fitted.decay[FAR]
    return Look(found[:5].sum(0), found[5 : layers.SUMMED].sum(0), decay)


def simulated(looks: Sequence[Look], random: Generator) -> Example:
    """One piece, into which three others fade along a random walk with some momentum."""

    def between(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    pieces = [looks[index] for index in random.integers(len(looks), size=4)]
    own = pieces[0]
    gaps = random.lognormal(0, 0.4, random.integers(2, 4))
    pace, momentum, depth = between(0.02, 0.35), random.uniform(-0.15, 0.95), between(2, 1500)
    contrast, unevenness, drift = between(0.37, 1.35), between(0.5, 2), random.uniform(0, 0.8)
    # Each library also has biases of its own, which say nothing of the next: sharp ones, smooth
    # ones, and more or less of those that all share.
    batch, reach = between(0.011, 0.082) * random.uniform(0, 1.2, 3), between(1, 12)
    shared = own.bias[:, 0] / (own.bias[:, 0].std() + 1e-6)
    mix, heading, maps = np.array([1.0, 0, 0, 0]), random.normal(size=4), []
    for gap in [*gaps, 0]:
        smooth = gaussian_filter1d(random.normal(size=ROWS), reach) * np.sqrt(3.5 * reach)
        quirks = batch @ [random.normal(size=ROWS), smooth, random.normal() * shared]
        logs = contrast * np.tensordot(mix, [x.pattern for x in pieces], 1) + unevenness * own.bias
        logs += drift * np.tensordot(mix[1:], [x.bias for x in pieces[1:]], 1)
        library = bands.product(np.exp(quirks * random.lognormal(0, 0.9)), LEARNED)
        rate = np.exp(logs.clip(-8, 4)) * library * own.decay * depth * random.lognormal(0, 0.3)
        maps.append(random.poisson(rate.clip(max=1e9)))
        heading = momentum * heading + np.sqrt(1 - momentum**2) * random.normal(size=4)
        mix = mix + pace * heading * np.sqrt(gap)
    return _example(maps, [0, *np.cumsum(gaps)], random)
