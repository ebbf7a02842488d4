"""Find one chromosome's boundaries in any condition, and measure each in every map."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hexad_hic.changes.contrast import Balanced, Flanks, overdispersion
from hexad_hic.inputs import balancing_bias
from hexad_hic.matrix import bands
from hexad_hic.matrix.bias import count_unit, mappable
from hexad_hic.matrix.bins import Span
from hexad_hic.matrix.maps import Map
from hexad_hic.tads import boundaries
from hexad_hic.tads.caller import MIN_BINS, WIDTH, is_callable

FLANK_WINDOWS = 8  # the longest flank, in the caller's windows
Groups = Sequence[Sequence[int]]  # the indices of each condition's maps


@dataclass(frozen=True)
class Measured:
    """The boundaries of one span."""

    span: Span
    at: np.ndarray  # their bins on the chromosome
    called: np.ndarray  # [condition, boundary]: whether the caller finds it there
    strengths: np.ndarray  # [map, boundary], in natural logarithms
    variances: np.ndarray  # of those, from sampling alone
    biases: list[np.ndarray]  # of each map, with one mask
    units: list[float]  # the value of one contact in each map

    def rows(self, part: Span) -> slice:
        """Return where a part of its span lies in `biases`."""
        return slice(part.start - self.span.start, part.stop - self.span.start)


def measure(
    maps: Sequence[Map], groups: Groups, span: Span, balance: str, config: boundaries.BoundaryConfig
) -> Measured | None:
    """Measure `span`, by the last map's name for it; None if any map has too little there."""
    counts = [contact_map.band(span, WIDTH) for contact_map in maps]
    valid_bins = np.logical_and.reduce([mappable(band) for band in counts])
    if not all(is_callable(bands.filled(band), valid_bins) for band in counts):
        return None
    units, biases = list(map(count_unit, counts)), []
    for contact_map, band, unit in zip(maps, counts, units, strict=True):
        band *= bands.product(valid_bins, WIDTH) / np.float32(unit)
        own = span._replace(chrom=contact_map.bins.find(span.chrom) or span.chrom)
        biases.append(balancing_bias(balance, contact_map, own, band, valid_bins))
    if (valid_bins := np.all(biases, 0)).sum() < MIN_BINS:
        return None
    biases, size = [bias * valid_bins for bias in biases], maps[0].bins.resolution
    calls = []
    for group in groups:
        summed, bias = pooled([counts[n] for n in group], [biases[n] for n in group])
        scored = boundaries.insulation(summed, bias, size, config)
        found = scored.boundaries(boundaries.call(scored, config))
        calls.append({at: rise / (scored.noise + 1e-9) for at, rise in found.items()})
    at, called = _merged(calls)
    width = round(FLANK_WINDOWS * boundaries.base_window(size, config))
    balanced = [Balanced.of(*pair, width) for pair in zip(counts, biases, strict=True)]
    flanks = Flanks(at, balanced)
    strengths, variances = np.stack([flanks.strength(x) for x in balanced], 1)
    # A map is taken to be as noisy as the noisier of its pairs with the maps beside it.
    noise = [1, *(overdispersion(*pair) for pair in pairwise(balanced)), 1]
    variances *= np.maximum(noise[1:], noise[:-1])[:, None]
    at, called, strengths, variances = (
        x[..., flanks.testable] for x in (at, called, strengths, variances)
    )
    return Measured(span, at + span.start, called, strengths, variances, biases, units)


def pooled(
    counts: Sequence[np.ndarray], biases: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum of replicates' bands, and their biases averaged by depth."""
    depths = [band.sum(dtype=float) + 1e-30 for band in counts]
    scaled = [bias / max(bias.mean(), 1e-30) for bias in biases]
    return np.add.reduce(counts), np.average(scaled, 0, depths).astype(np.float32)


def _merged(calls: Sequence[dict[int, float]]) -> tuple[np.ndarray, np.ndarray]:
    """Calls too near to bound a domain are one boundary, at the bin of the clearest."""
    owners, reach = dict[int, int](), boundaries.MIN_BINS - 1
    for _, at in sorted(((-sigmas, at) for each in calls for at, sigmas in each.items())):
        if at not in owners:
            owners |= {x: at for x in range(at - reach, at + reach + 1) if x not in owners}
    kept = np.array(sorted(set(owners.values())), int)
    return kept, np.array([np.isin(kept, [owners[at] for at in each]) for each in calls])
