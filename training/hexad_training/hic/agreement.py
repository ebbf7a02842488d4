"""Compare domains with other domains, and with peaks. Places are (chromosome, bases)."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from hexad import grid
from hexad.files import Source
from hexad_hic.matrix.bins import chrom_key

Intervals = Mapping[str, np.ndarray]  # by chromosome, as rows of start and end
Points = Mapping[str, np.ndarray]  # by chromosome, in order
SHIFTS = [*range(-25, -4), *range(5, 26)]  # bins by which boundaries are shifted, as a control


def intervals(rows: Iterable[tuple[str, float, float]]) -> Intervals:
    """Group (chromosome, start, end) rows by chromosome, sorted."""
    found = defaultdict(list)
    for chrom, start, end in rows:
        found[chrom_key(chrom)].append((start, end))
    return {chrom: np.array(sorted(pairs), float) for chrom, pairs in found.items()}


def read_bed(source: Source) -> Intervals:
    """Read the first three columns of a BED or narrowPeak file."""
    rows: list[tuple[str, float, float]] = []
    with grid.open_grid(source) as text:
        for block in text.blocks():
            ends = block.numbers([1, 2])
            block.check(~(ends[:, 0] <= ends[:, 1]), "it needs a start, and an end after it")
            rows += zip(block.texts([0])[:, 0], *ends.T, strict=True)
    return intervals(rows)


def boundaries(domains: Intervals) -> Points:
    """Return the domains' edges, without each chromosome's trivial outer two."""
    return {chrom: np.unique(ends)[1:-1] for chrom, ends in domains.items()}


def _within(points: Points, others: Points, reach: float, shift: float = 0) -> np.ndarray:
    """How many of the others lie near each point."""
    counts: list[np.ndarray] = [np.zeros(0)]
    for chrom, at in points.items():
        known = others.get(chrom, np.zeros(0))
        low = np.searchsorted(known, at + shift - reach)
        counts.append(np.searchsorted(known, at + shift + reach, "right") - low)
    return np.concatenate(counts)


def f1(found: Points, truth: Points, resolution: int) -> float:
    """Return the boundary F1, with a tolerance of one bin."""
    hits = _within(found, truth, resolution) > 0, _within(truth, found, resolution) > 0
    precision, recall = (x.sum() / max(len(x), 1) for x in hits)
    return float(2 * precision * recall / (precision + recall or 1))


def enrichment(found: Points, peaks: Intervals, resolution: int) -> float:
    """Peaks within one bin of a boundary, over those at the same boundaries shifted."""
    summits = {chrom: np.sort(ends.mean(1)) for chrom, ends in peaks.items()}
    at, *shifted = (_within(found, summits, resolution, x * resolution).sum() for x in [0, *SHIFTS])
    return float(at / (np.mean(shifted) or 1))


def labels(domains: Intervals, over: Intervals, resolution: int) -> np.ndarray:
    """A number for each bin in the extent of `over`: its smallest domain's, or else its own."""
    parts, count = [], 0
    for chrom, extent in over.items():
        middles = np.arange(extent.min() + resolution / 2, extent.max(), resolution)
        own = np.arange(len(middles)) + count
        for start, end in sorted(domains.get(chrom, ()), key=lambda x: x[0] - x[1]):
            count += 1
            own[slice(*np.searchsorted(middles, [start, end]))] = -count
        parts.append(own)
        count += len(middles)
    return np.concatenate(parts)


def evenly(domains: Intervals, resolution: int) -> Intervals:
    """Return the baseline: as many domains on each chromosome, all of one length."""
    found = {}
    for chrom, ends in domains.items():
        cuts = np.linspace(ends.min(), ends.max(), len(ends) + 1) // resolution * resolution
        found[chrom] = np.stack([cuts[:-1], cuts[1:]], 1)
    return found
