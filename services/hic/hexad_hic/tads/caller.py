"""Call one map's domains, a chromosome at a time."""

from dataclasses import dataclass, field

import numpy as np

from hexad.runtime import cores
from hexad.runtime.parallel import parallel_map
from hexad.task import Progress
from hexad_hic import plot
from hexad_hic.inputs import ContactMap, chosen_bias
from hexad_hic.matrix import band as bands
from hexad_hic.matrix import resolution
from hexad_hic.matrix.bias import are_counts, mappable
from hexad_hic.matrix.bins import Span, spoken
from hexad_hic.matrix.maps import Map
from hexad_hic.tads import boundaries, quality
from hexad_hic.tads.schemas import Calling, Domain, Domains

WIDTH = 200  # bins from the diagonal
SPARSEST, BARE = 0.5, 0.15  # of the pixels near the diagonal hold a contact: in a map, a chromosome
FEWEST_BINS = 2 * boundaries.FEWEST_BINS
WIDEST_BIN = 500_000
WORKERS = 4  # each holds a chromosome's band


@dataclass
class Called:
    span: Span
    filled: tuple[int, int]
    bias: np.ndarray | None = None  # none if it has too little to call
    domains: list[Domain] = field(default_factory=list)
    qualities: list[float] = field(default_factory=list)
    empty: bool = False


def call_map(
    given: ContactMap, options: Calling, design: boundaries.BoundaryConfig, progress: Progress
) -> Domains:
    offer = given.offer("the matrix", options, WIDTH)
    (found,) = resolution.open_maps([offer], options)
    spans, parts = options.spans(found), []
    whole = sum(span.size for span in spans)
    workers = min(cores(), WORKERS)
    for part in parallel_map(lambda span: _call(found, span, options, design), spans, workers):
        parts.append(part)
        progress(100 * part.span.size / whole)
    if (share := resolution.share_filled(part.filled for part in parts)) < SPARSEST:
        raise resolution.too_sparse(offer, found, options, share, SPARSEST)
    notes, size = list(found.notes), found.bins.resolution
    if left := [part.span.chrom for part in parts if part.bias is None and not part.empty]:
        notes.append(f"too short or too sparse for domains: {', '.join(left)}")
    if size > WIDEST_BIN:
        notes.append(f"bins of {spoken(size)} are as wide as most domains; these are larger units")
    qualities = [x for part in parts for x in part.qualities if np.isfinite(x)]
    return Domains(
        resolution=size,
        notes=notes,
        domains=[domain for part in parts for domain in part.domains],
        quality=float(f"{np.mean(qualities):.5g}") if qualities else None,
        panels=[_panel(found, max(parts, key=lambda x: (x.bias is not None, x.filled)), options)],
    )


def _call(found: Map, span: Span, options: Calling, design: boundaries.BoundaryConfig) -> Called:
    counts = found.band(span, WIDTH)
    called = Called(span, bands.filled(counts), empty=not counts.any())
    usable = mappable(counts)
    if usable.sum() < FEWEST_BINS or called.filled[0] <= BARE * called.filled[1]:
        return called
    counts *= bands.product(usable, WIDTH)
    # ScanChIP-P takes a matrix that is normalised already as it is.
    balance = options.balance or str(not options.clusters or are_counts(counts))
    bias = chosen_bias(balance, found, span, counts, usable)
    if np.count_nonzero(bias) < FEWEST_BINS:
        return called
    called.bias, size = bias, found.bins.resolution
    if options.clusters:
        from hexad_hic.tads import scanchip

        ranges = scanchip.call(counts, bias, size, options)
    else:
        ranges = boundaries.call(counts, bias, size, design)
    if ranges:
        scores, qualities = quality.measure(counts, bias, ranges)
        called.qualities = list(qualities)
        for bins, score in zip(ranges, scores, strict=True):
            place = Span(span.chrom, span.start + bins.start, span.start + bins.stop)
            start, end = found.bins.extent(place)
            called.domains.append(
                Domain(chrom=span.chrom, start=start, end=end, score=round(score, 3))
            )
    return called


def _panel(found: Map, part: Called, options: Calling) -> plot.Panel:
    bias = np.ones(part.span.size) if part.bias is None else part.bias
    shown, rows = plot.view(part.span, bias > 0, bool(options.region))
    first, last = found.bins.extent(shown)
    domains = [(x.start, x.end) for x in part.domains if x.end > first and x.start < last]
    band = found.band(shown, shown.size)
    return plot.Panel(found.name, shown, found.bins.resolution, band, bias[rows], domains)
