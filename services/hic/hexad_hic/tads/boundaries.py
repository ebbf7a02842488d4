"""The default TAD caller: boundaries are prominent peaks of an insulation score.

The score compares observed/expected contacts across a point with those on both sides. A peak must
stand out from the map's own noise, and a shallow map gets a wider window.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hexad.models.config import ModelConfig
from hexad_hic.matrix import bands
from hexad_hic.matrix.bins import MIN_BIN_SIZE

DESIGN = 1
MIN_BINS = 3  # of a domain
MAX_GAP = 5  # the most empty bins in a row that a domain may span
MAX_WINDOWS = 7  # contacts more windows apart than this have no weight


class BoundaryConfig(ModelConfig):
    """The default caller's settings, as a model's manifest stores them."""

    design: int = DESIGN
    window: int = 60_000  # bases over which a contact's weight falls by e; kept to 3 to 12 bins
    noisiest: float = 0.12  # the window is widened until a score's noise is below this
    weakest: float = 0.2  # the least prominence, in natural logarithms
    sigmas: float = 4  # and in units of noise; the two add in squares


class ObservedOverExpected:
    """A band's square root of balanced observed/expected, with a mean of 1 on each diagonal.

    The root keeps one bright pixel, such as a loop, from outweighing its surroundings.
    """

    def __init__(self, counts: np.ndarray, bias: np.ndarray) -> None:
        exposure = bands.product(bias, counts.shape[1])
        self.valid_pixels = (exposure > 0).astype(np.float32)
        self.valid_pixels[:, 0] = 0
        roots = np.sqrt(counts / (exposure + np.float32(1e-30)) * self.valid_pixels)
        totals = roots.sum(0, float)
        self.valid_pixels *= totals > 0
        self.values = roots * (self.valid_pixels.sum(0) / (totals + 1e-30)).astype(np.float32)
        # Neighbours along a diagonal lie at one distance, and differ mostly by noise.
        pairs = self.valid_pixels[1:] * self.valid_pixels[:-1]
        squares = ((self.values[1:] - self.values[:-1]) ** 2 * pairs).sum(0, float)
        self.variance = squares / (2 * pairs.sum(0) + 1e-9)

    def noise(self, window: float) -> float:
        """Estimate the insulation score's standard error, for a window in bins."""
        distance = np.arange(len(self.variance))
        weights = np.exp(-distance / window) * self.valid_pixels.any(0)
        deviation = np.sqrt((self.variance * distance * weights**2).sum())
        return float(2 * deviation / max((distance * weights).sum(), 1e-9))

    def insulation(self, window: float) -> np.ndarray:
        """Return the log depletion of contacts across each bin's start; boundaries are high.

        Contacts are weighted by exp(-distance / window), both in bins.
        """
        size, width = len(self.values), min(self.values.shape[1], round(MAX_WINDOWS * window))
        sums = np.zeros((2, 3, size))  # values and weights; before, across and after each point
        running = np.zeros(size + 3 * width)  # along one diagonal, with room to look past its ends
        for total, band in zip(sums, (self.values, self.valid_pixels), strict=True):
            for d, diagonal in enumerate(band[:, 1:width].T.astype(float, "C"), 1):
                np.cumsum(diagonal * np.exp(-d / window), out=running[2 * width + 1 :][:size])
                running[2 * width + size :] = running[2 * width + size]
                for side, start in zip(total, 2 * width - d * np.arange(2, -1, -1), strict=True):
                    side += running[start + d :][:size] - running[start:][:size]
        before, across, after = np.log((sums[0] + 0.05) / (sums[1] + 0.05))
        # The sides count half: in full, they would call the edge of every dense patch.
        return 2 * ((before + after) / 4 - across)


def find_peaks(values: np.ndarray, prominence: float) -> list[int]:
    """The peaks that rise and fall by `prominence`; of two that are too close, the higher.

    SciPy's find_peaks does the same, but importing it takes longer than calling a chromosome.
    """
    peaks: list[int] = []
    low, top = np.inf, None
    steps = np.diff(values, prepend=values[0], append=values[-1])
    turns = np.flatnonzero(steps[:-1] * steps[1:] <= 0)  # the slopes between them decide nothing
    heights = dict(zip(turns.tolist(), np.take(values, turns).tolist(), strict=True))
    for at, value in heights.items():
        if top is None:
            low, top = min(low, value), at if value > low + prominence else None
        elif value > heights[top]:
            top = at
        elif value < heights[top] - prominence:
            if peaks and top - peaks[-1] < MIN_BINS:
                top = max(peaks.pop(), top, key=heights.__getitem__)
            peaks.append(top)
            low, top = value, None
    return peaks


class Insulation(NamedTuple):
    """A chromosome's insulation score at each bin's start, in natural logarithms."""

    score: np.ndarray  # high at boundaries
    noise: float  # its standard error
    bias: np.ndarray  # 0 for a masked bin

    def track(self) -> np.ndarray:
        """Return it for each bin, as cooltools does: in log2, low at boundaries, NaN if masked."""
        ends = np.append(self.score[1:], self.score[-1])
        return np.where(self.bias > 0, (self.score + ends) / -np.log(4), np.nan).astype(np.float32)

    def boundaries(self, domains: Sequence[range]) -> dict[int, float]:
        """Return the bins at which domains meet, with the prominence of each.

        It is the rise from the higher of the troughs that part it from its two neighbours.
        """
        used = np.flatnonzero(self.bias)
        edges = np.array(sorted({at for bins in domains for at in (bins.start, bins.stop)}), int)
        if not len(inner := edges[1:-1]):
            return {}
        troughs = np.minimum.reduceat(self.score[: edges[-1]], edges[:-1])
        # Masked bins leave a boundary's place open, from `first` to `last`.
        first, last = (used[np.searchsorted(used, inner) + x] for x in (-1, 0))
        places = np.minimum(first[:, None] + 1 + np.arange(MAX_GAP), last[:, None])
        rises = self.score[places].max(1) - np.maximum(troughs[:-1], troughs[1:])
        met = last - first <= MAX_GAP
        return dict(zip(inner[met].tolist(), np.maximum(rises[met], 0).tolist(), strict=True))


def base_window(resolution: int, config: BoundaryConfig) -> float:
    """Return the window in bins, before it is widened for noise."""
    return float(np.clip(config.window / resolution if resolution >= MIN_BIN_SIZE else 0, 3, 12))


def insulation(
    counts: np.ndarray, bias: np.ndarray, resolution: int, config: BoundaryConfig
) -> Insulation:
    """Score a band of counts, with a window as wide as its noise needs."""
    window = base_window(resolution, config)
    widest = 2 * window
    ratios = ObservedOverExpected(counts[:, : round(MAX_WINDOWS * widest)], bias)
    while ratios.noise(window) > config.noisiest and window < widest:
        window *= 2**0.25
    return Insulation(ratios.insulation(window), ratios.noise(window), bias)


def call(scored: Insulation, config: BoundaryConfig) -> list[range]:
    """Call domains, as bin ranges that tile the stretches between gaps."""
    score, noise, used = scored.score, scored.noise, np.flatnonzero(scored.bias)
    # Only as much of their spread as is not noise: a featureless map has no boundaries.
    score = score * np.sqrt(max(1 - noise**2 / (score[used].var() + 1e-12), 0))
    prominence, domains = np.hypot(config.weakest, config.sigmas * noise), []
    peaks = np.array(find_peaks(score, prominence), int)
    for stretch in np.split(used, np.flatnonzero(np.diff(used) > MAX_GAP) + 1):
        cuts = np.searchsorted(stretch, peaks[slice(*np.searchsorted(peaks, stretch[[0, -1]]))])
        cuts = cuts[(cuts >= MIN_BINS) & (cuts <= len(stretch) - MIN_BINS)]
        edges = [*stretch[np.unique([0, *cuts])], stretch[-1] + 1]
        domains += [range(a, b) for a, b in pairwise(edges) if b - a >= MIN_BINS]
    return domains
