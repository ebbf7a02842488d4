"""Call one map's domains, a chromosome at a time."""

from dataclasses import dataclass, field

import numpy as np

from hexad.runtime import cores
from hexad.runtime.parallel import parallel_map
from hexad.task import Progress
from hexad_hic import plot
from hexad_hic.inputs import ContactMap, balancing_bias
from hexad_hic.matrix import bands, resolution
from hexad_hic.matrix.bias import is_raw_counts, mappable
from hexad_hic.matrix.bins import Span, format_bp
from hexad_hic.matrix.maps import Map
from hexad_hic.tads import boundaries, quality
from hexad_hic.tads.schemas import Domain, Domains, TadOptions

WIDTH = 200  # bins from the diagonal
# Of the pixels near the diagonal: over the whole map, and on one chromosome.
MIN_NONZERO_FRACTION, MIN_CHROM_NONZERO_FRACTION = 0.5, 0.15
MIN_BINS = 2 * boundaries.MIN_BINS
MAX_BIN_SIZE = 500_000
WORKERS = 4  # each holds a chromosome's band


@dataclass
class ChromosomeCalls:
    """One chromosome's domains, with its `bands.filled` counts and its biases."""

    span: Span
    filled: tuple[int, int]
    bias: np.ndarray | None = None  # none if it has too little to call
    domains: list[Domain] = field(default_factory=list)
    qualities: list[float] = field(default_factory=list)
    empty: bool = False


def call_map(
    given: ContactMap, options: TadOptions, config: boundaries.BoundaryConfig, progress: Progress
) -> Domains:
    """Call the domains of every selected chromosome in parallel; `progress` is told percent."""
    multires = given.open_resolutions("the matrix", options, WIDTH)
    (contact_map,) = resolution.open_maps([multires], options)
    spans, parts = options.spans(contact_map), []
    whole = sum(span.size for span in spans)
    workers = min(cores(), WORKERS)
    for part in parallel_map(
        lambda span: _call(contact_map, span, options, config), spans, workers
    ):
        parts.append(part)
        progress(100 * part.span.size / whole)
    if (share := resolution.nonzero_fraction(part.filled for part in parts)) < MIN_NONZERO_FRACTION:
        raise resolution.sparsity_error(multires, contact_map, options, share, MIN_NONZERO_FRACTION)
    notes, size = list(contact_map.notes), contact_map.bins.resolution
    if skipped := [part.span.chrom for part in parts if part.bias is None and not part.empty]:
        notes.append(f"too short or too sparse for domains: {', '.join(skipped)}")
    if size > MAX_BIN_SIZE:
        notes.append(
            f"bins of {format_bp(size)} are as wide as most domains; these are larger units"
        )
    qualities = [x for part in parts for x in part.qualities if np.isfinite(x)]
    return Domains(
        resolution=size,
        notes=notes,
        domains=[domain for part in parts for domain in part.domains],
        quality=float(f"{np.mean(qualities):.5g}") if qualities else None,
        panels=[
            _panel(contact_map, max(parts, key=lambda x: (x.bias is not None, x.filled)), options)
        ],
    )


def _call(
    contact_map: Map, span: Span, options: TadOptions, config: boundaries.BoundaryConfig
) -> ChromosomeCalls:
    counts = contact_map.band(span, WIDTH)
    calls = ChromosomeCalls(span, bands.filled(counts), empty=not counts.any())
    valid_bins = mappable(counts)
    if (
        valid_bins.sum() < MIN_BINS
        or calls.filled[0] <= MIN_CHROM_NONZERO_FRACTION * calls.filled[1]
    ):
        return calls
    counts *= bands.product(valid_bins, WIDTH)
    # ScanChIP-P takes a matrix that is normalised already as it is.
    balance = options.balance or str(not options.uses_scanchip or is_raw_counts(counts))
    bias = balancing_bias(balance, contact_map, span, counts, valid_bins)
    if np.count_nonzero(bias) < MIN_BINS:
        return calls
    calls.bias, size = bias, contact_map.bins.resolution
    if options.uses_scanchip:
        from hexad_hic.tads import scanchip

        ranges = scanchip.call(counts, bias, size, options)
    else:
        ranges = boundaries.call(counts, bias, size, config)
    if ranges:
        scores, qualities = quality.measure(counts, bias, ranges)
        calls.qualities = list(qualities)
        for bins, score in zip(ranges, scores, strict=True):
            place = Span(span.chrom, span.start + bins.start, span.start + bins.stop)
            start, end = contact_map.bins.extent(place)
            calls.domains.append(
                Domain(chrom=span.chrom, start=start, end=end, score=round(score, 3))
            )
    return calls


def _panel(contact_map: Map, part: ChromosomeCalls, options: TadOptions) -> plot.Panel:
    bias = np.ones(part.span.size) if part.bias is None else part.bias
    shown, rows = plot.view(part.span, bias > 0, bool(options.region))
    first, last = contact_map.bins.extent(shown)
    domains = [(x.start, x.end) for x in part.domains if x.end > first and x.start < last]
    band = contact_map.band(shown, shown.size)
    return plot.Panel(
        contact_map.name, shown, contact_map.bins.resolution, band, bias[rows], domains
    )
