"""The default caller: a boundary is where contacts across a point fall short of those beside it.

Counts are taken over what coverage and distance lead one to expect. The dip must stand out from
the map's own noise, and a shallow map is looked at through a wider window.
"""

from itertools import pairwise

import numpy as np

from hexad.models.config import ModelConfig
from hexad_hic.matrix import band as bands
from hexad_hic.matrix.bins import SMALLEST_BIN

DESIGN = 1
FEWEST_BINS = 3  # of a domain
GAP = 5  # bins without contacts, that no domain may span
FADED = 7  # windows; contacts further apart have no weight left


class BoundaryConfig(ModelConfig):
    design: int = DESIGN
    window: int = 60_000  # bases over which a contact's weight falls by e; kept to 3 to 12 bins
    noisiest: float = 0.12  # the window is widened until a score's noise is below this
    weakest: float = 0.2  # the least prominence, in natural logarithms
    sigmas: float = 4  # and in units of noise; the two add in squares


class Ratios:
    """The root of each count over its expected value, scaled to a mean of 1 at each distance.

    The root keeps one bright pixel, such as a loop, from outweighing its surroundings.
    """

    def __init__(self, counts: np.ndarray, bias: np.ndarray) -> None:
        exposure = bands.product(bias, counts.shape[1])
        self.inside = (exposure > 0).astype(np.float32)
        self.inside[:, 0] = 0
        roots = np.sqrt(counts / (exposure + np.float32(1e-30)) * self.inside)
        totals = roots.sum(0, float)
        self.inside *= totals > 0
        self.values = roots * (self.inside.sum(0) / (totals + 1e-30)).astype(np.float32)
        # Neighbours along a diagonal lie at one distance, and differ mostly by noise.
        pairs = self.inside[1:] * self.inside[:-1]
        squares = ((self.values[1:] - self.values[:-1]) ** 2 * pairs).sum(0, float)
        self.variance = squares / (2 * pairs.sum(0) + 1e-9)

    def noise(self, window: float) -> float:
        distance = np.arange(len(self.variance))
        weights = np.exp(-distance / window) * self.inside.any(0)
        spread = np.sqrt((self.variance * distance * weights**2).sum())
        return float(2 * spread / max((distance * weights).sum(), 1e-9))

    def dips(self, window: float) -> np.ndarray:
        """At the start of each bin: how far the logarithm of the contacts across it is down."""
        size, width = len(self.values), min(self.values.shape[1], round(FADED * window))
        sums = np.zeros((2, 3, size))  # values and weights; before, across and after each point
        running = np.zeros(size + 3 * width)  # along one diagonal, with room to look past its ends
        for total, band in zip(sums, (self.values, self.inside), strict=True):
            for d, diagonal in enumerate(band[:, 1:width].T.astype(float, "C"), 1):
                np.cumsum(diagonal * np.exp(-d / window), out=running[2 * width + 1 :][:size])
                running[2 * width + size :] = running[2 * width + size]
                for side, start in zip(total, 2 * width - d * np.arange(2, -1, -1), strict=True):
                    side += running[start + d :][:size] - running[start:][:size]
        before, across, after = np.log((sums[0] + 0.05) / (sums[1] + 0.05))
        # The sides count half: in full, they would call the edge of every dense patch.
        return 2 * ((before + after) / 4 - across)


def prominent(values: list[float], least: float) -> list[int]:
    """The peaks that rise and fall by `least`; of two that are too close, the higher.

    SciPy's find_peaks does the same, but importing it takes longer than calling a chromosome.
    """
    peaks: list[int] = []
    low, top = np.inf, None
    for at, value in enumerate(values):
        if top is None:
            low, top = min(low, value), at if value > low + least else None
        elif value > values[top]:
            top = at
        elif value < values[top] - least:
            if peaks and top - peaks[-1] < FEWEST_BINS:
                top = max(peaks.pop(), top, key=values.__getitem__)
            peaks.append(top)
            low, top = value, None
    return peaks


def call(
    counts: np.ndarray, bias: np.ndarray, resolution: int, design: BoundaryConfig
) -> list[range]:
    """Domains as ranges of bins. They tile each stretch between long gaps."""
    window = float(np.clip(design.window / resolution if resolution >= SMALLEST_BIN else 0, 3, 12))
    widest = 2 * window
    ratios = Ratios(counts[:, : round(FADED * widest)], bias)
    while ratios.noise(window) > design.noisiest and window < widest:
        window *= 2**0.25
    noise, dips, used = ratios.noise(window), ratios.dips(window), np.flatnonzero(bias)
    # Only as much of their spread as is not noise: a featureless map has no boundaries.
    dips *= np.sqrt(max(1 - noise**2 / (dips[used].var() + 1e-12), 0))
    least, domains = np.hypot(design.weakest, design.sigmas * noise), []
    peaks = np.array(prominent(dips.tolist(), least), int)
    for stretch in np.split(used, np.flatnonzero(np.diff(used) > GAP) + 1):
        cuts = np.searchsorted(stretch, peaks[slice(*np.searchsorted(peaks, stretch[[0, -1]]))])
        cuts = cuts[(cuts >= FEWEST_BINS) & (cuts <= len(stretch) - FEWEST_BINS)]
        edges = [*stretch[np.unique([0, *cuts])], stretch[-1] + 1]
        domains += [range(a, b) for a, b in pairwise(edges) if b - a >= FEWEST_BINS]
    return domains
