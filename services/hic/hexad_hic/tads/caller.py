"""Call one map's domains, a whole chromosome at a time. A region only selects among them."""

import math
from dataclasses import dataclass, field
from itertools import compress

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
from hexad_hic.tads import quality
from hexad_hic.tads.boundaries import MIN_BINS as MIN_DOMAIN_BINS
from hexad_hic.tads.boundaries import BoundaryConfig, Insulation, call, insulation
from hexad_hic.tads.schemas import Boundary, Domain, Domains, TadOptions, Track

WIDTH = 200  # bins from the diagonal
# Of the pixels near the diagonal: over the whole map, and on one chromosome.
MIN_NONZERO_FRACTION, MIN_CHROM_NONZERO_FRACTION = 0.5, 0.15
MIN_BINS = 2 * MIN_DOMAIN_BINS
MAX_BIN_SIZE = 500_000
LEAST_NOISE = 1e-3  # a drawn map has none
WORKERS = 4  # each holds a chromosome's band


@dataclass
class ChromosomeCalls:
    """The calls on `span`, with its `bands.filled` counts and its insulation score."""

    span: Span
    filled: tuple[int, int]
    empty: bool
    insulation: Insulation | None = None  # none if it has too little to call
    domains: list[Domain] = field(default_factory=list)
    qualities: list[float] = field(default_factory=list)
    boundaries: list[Boundary] = field(default_factory=list)


def call_map(
    given: ContactMap, options: TadOptions, config: BoundaryConfig, progress: Progress
) -> Domains:
    """Call the domains of every selected chromosome in parallel; `progress` is told percent."""
    drawn = plot.MAX_BINS if options.region else plot.DEFAULT_BINS
    multires = given.open_resolutions("the matrix", options, drawn)
    (contact_map,) = resolution.open_maps([multires], options.unselected)
    spans, parts = options.spans(contact_map), []
    whole, workers = sum(span.size for span in spans), min(cores(), WORKERS)
    calls = parallel_map(lambda span: _view(contact_map, span, options, config), spans, workers)
    for span, part in zip(spans, calls, strict=True):
        parts.append(part)
        progress(100 * span.size / whole)
    if (share := resolution.nonzero_fraction(part.filled for part in parts)) < MIN_NONZERO_FRACTION:
        raise resolution.sparsity_error(multires, contact_map, options, share, MIN_NONZERO_FRACTION)
    qualities = [x for part in parts for x in part.qualities if np.isfinite(x)]
    viewed = list(zip(spans, parts, strict=True))
    fullest = max(viewed, key=lambda x: (x[1].insulation is not None, x[1].filled))
    return Domains(
        resolution=contact_map.bins.resolution,
        notes=_notes(contact_map, parts),
        domains=[domain for part in parts for domain in part.domains],
        quality=float(f"{np.mean(qualities):.5g}") if qualities else None,
        boundaries=[boundary for part in parts for boundary in part.boundaries],
        tracks=[
            Track(span.chrom, *contact_map.bins.extent(span), _track(part, span))
            for span, part in viewed
            if part.insulation
        ],
        panels=[_panel(contact_map, *fullest, options, sum(not x.empty for x in parts))],
    )


def _notes(contact_map: Map, parts: list[ChromosomeCalls]) -> list[str]:
    notes, size = list(dict.fromkeys(contact_map.notes)), contact_map.bins.resolution
    if skipped := [part.span.chrom for part in parts if not (part.insulation or part.empty)]:
        notes.append(f"too short or too sparse for domains: {', '.join(skipped)}")
    if (span := parts[0].span) != contact_map.bins.span(span.chrom):
        notes.append(alone_note(span.chrom))
    if size > MAX_BIN_SIZE:
        notes.append(
            f"bins of {format_bp(size)} are as wide as most domains; these are larger units"
        )
    return notes


def whole_chromosome(contact_map: Map, span: Span) -> Span:
    """Return the chromosome of `span`, or else `span` if an upload is too small for its band."""
    whole = contact_map.bins.span(span.chrom)
    return whole if contact_map.has_room(4 * WIDTH * whole.size) else span


def alone_note(chrom: str) -> str:
    """Return the note for a region that was called without its chromosome."""
    return (
        f"the rest of {chrom} is too sparse, as in capture Hi-C, so the region was called on its "
        "own: its edges cut the first and the last domain"
    )


def _view(
    contact_map: Map, span: Span, options: TadOptions, config: BoundaryConfig
) -> ChromosomeCalls:
    """The chromosome's own calls that overlap `span`."""
    calls = _call(contact_map, whole_chromosome(contact_map, span), options, config)
    if calls.span == span:
        return calls
    if not calls.insulation:
        return _call(contact_map, span, options, config)
    filled = bands.filled(contact_map.band(span, bands.NEAR_DIAGONALS + 1))
    if not calls.insulation.bias[span.start : span.stop].any():
        calls.filled = 0, 0
    elif filled[0] * calls.filled[1] > filled[1] * calls.filled[0]:
        calls.filled = filled  # it is deep enough if either it or its chromosome is
    first, last = contact_map.bins.extent(span)
    kept = [x.end > first and x.start < last for x in calls.domains]
    calls.domains = list(compress(calls.domains, kept))
    calls.qualities = list(compress(calls.qualities, kept))
    calls.boundaries = [x for x in calls.boundaries if options.in_region(x.position)]
    return calls


def is_callable(filled: tuple[int, int], valid_bins: np.ndarray) -> bool:
    """Whether a chromosome is long and deep enough, by its `bands.filled` and `mappable` bins."""
    return bool(valid_bins.sum() >= MIN_BINS and filled[0] > MIN_CHROM_NONZERO_FRACTION * filled[1])


def _call(
    contact_map: Map, span: Span, options: TadOptions, config: BoundaryConfig
) -> ChromosomeCalls:
    counts = contact_map.band(span, WIDTH)
    calls = ChromosomeCalls(span, bands.filled(counts), empty=not counts.any())
    if not is_callable(calls.filled, valid_bins := mappable(counts)):
        return calls
    counts *= bands.product(valid_bins, WIDTH)
    # ScanChIP-P takes a matrix that is normalised already as it is.
    balance = options.balance or str(not options.uses_scanchip or is_raw_counts(counts))
    bias = balancing_bias(balance, contact_map, span, counts, valid_bins)
    if np.count_nonzero(bias) < MIN_BINS:
        return calls
    size = contact_map.bins.resolution
    calls.insulation = scored = insulation(counts, bias, size, config)
    if options.uses_scanchip:
        from hexad_hic.tads import scanchip

        ranges = scanchip.call(counts, bias, size, options)
    else:
        ranges = call(scored, config)
    if ranges:
        scores, qualities = quality.measure(counts, bias, ranges)
        calls.qualities = list(qualities)
        for bins, score in zip(ranges, scores, strict=True):
            place = Span(span.chrom, span.start + bins.start, span.start + bins.stop)
            start, end = contact_map.bins.extent(place)
            calls.domains.append(
                Domain(chrom=span.chrom, start=start, end=end, score=round(score, 3))
            )
    calls.boundaries = [
        Boundary(
            chrom=span.chrom,
            position=(span.start + at) * size,
            strength=round(rise / math.log(2), 3),
            sigmas=round(rise / max(scored.noise, LEAST_NOISE), 1),
        )
        for at, rise in scored.boundaries(ranges).items()
    ]
    return calls


def _rows(part: ChromosomeCalls, span: Span) -> slice:
    return slice(span.start - part.span.start, span.stop - part.span.start)


def _track(part: ChromosomeCalls, span: Span) -> np.ndarray:
    return part.insulation.track()[_rows(part, span)] if part.insulation else np.zeros(0)


def _panel(
    contact_map: Map, span: Span, part: ChromosomeCalls, options: TadOptions, chroms: int
) -> plot.Panel:
    bias = part.insulation.bias[_rows(part, span)] if part.insulation else np.ones(span.size)
    size = contact_map.bins.resolution
    shown, rows, cut = plot.view(span, bias > 0, bool(options.region), size, chroms)
    first, last = contact_map.bins.extent(shown)
    domains = [(x.start, x.end) for x in part.domains if x.end > first and x.start < last]
    band = contact_map.band(shown, shown.size)
    track = _track(part, shown) if part.insulation else None
    return plot.Panel(contact_map.name, shown, size, band, bias[rows], domains, cut, track)
