"""Compare the boundaries of some conditions. A region only selects among its chromosome's."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, pairwise

import numpy as np

from hexad.errors import BadInput
from hexad.runtime import cores
from hexad.runtime.parallel import parallel_map
from hexad.task import Progress
from hexad_hic import plot
from hexad_hic.changes import design, statistics
from hexad_hic.changes.measure import Measured, measure, pooled
from hexad_hic.changes.schemas import (
    CHANGES,
    BoundaryChange,
    Change,
    ChangeOptions,
    Changes,
    Comparison,
    Condition,
)
from hexad_hic.changes.statistics import ChangeConfig
from hexad_hic.forecast.order import minutes
from hexad_hic.formats.multires import Resolutions
from hexad_hic.matrix.aligned import open_aligned
from hexad_hic.matrix.bins import Span
from hexad_hic.matrix.maps import Map
from hexad_hic.tads.caller import MIN_NONZERO_FRACTION, alone_note, whole_chromosome

BANDS_AT_ONCE = 16  # chromosomes are worked on in parallel only as far as this
DRAWN_SHARE = 6  # a picture reaches a sixth of its length from the diagonal
MIN_SHIFTED, SHIFTED_SHARE = 5, 0.25  # net gains or losses, and their share of those tested
LOG2 = math.log(2)


def compare(
    files: Sequence[Resolutions],
    names: Sequence[str],
    options: ChangeOptions,
    config: ChangeConfig,
    progress: Progress,
) -> Changes:
    """Test the boundaries of maps with these `names`; `progress` is told percent."""
    grouped = design.conditions(names, options.conditions)
    labels, groups = list(grouped), list(grouped.values())
    pairs = design.comparisons(labels, options.control)
    maps = open_aligned(files, options, options.unselected, MIN_NONZERO_FRACTION)
    spans, size = options.spans(maps[-1]), maps[-1].bins.resolution

    def measured(span: Span) -> Measured | None:
        chromosome = whole_chromosome(maps[-1], span)
        found = measure(maps, groups, chromosome, options.balance, config)
        if found or span == chromosome:
            return found
        return measure(maps, groups, span, options.balance, config)  # as in capture Hi-C

    parts, skipped, whole = dict[Span, Measured](), [], sum(span.size for span in spans)
    workers = min(cores(), max(BANDS_AT_ONCE // len(maps), 1))
    for span, part in zip(spans, parallel_map(measured, spans, workers), strict=True):
        if part and part.biases[0][part.rows(span)].any():
            parts[span] = part
        elif maps[-1].band(span, 2).any():
            skipped.append(span.chrom)
        progress(100 * span.size / whole)
    if not parts:
        raise BadInput("the maps have too few bins with contacts in common; check the region")
    tested = list(_tests(list(parts.values()), grouped, pairs, size, options, config))
    conditions = [
        Condition(
            name=label,
            maps=[names[n] for n in group],
            forecast=any("forecast_by" in maps[n].metadata for n in group),
        )
        for label, group in grouped.items()
    ]
    rows = [row for each in tested for row in each]
    comparisons = [_count(labels[a], labels[b], x) for (a, b), x in zip(pairs, tested, strict=True)]
    notes = _notes(maps, conditions, comparisons, skipped, options)
    partial = (x.span for x in parts.values() if x.span != maps[-1].bins.span(x.span.chrom))
    return Changes(
        resolution=size,
        notes=notes + [alone_note(span.chrom) for span in partial],
        fdr=options.fdr,
        conditions=conditions,
        comparisons=comparisons,
        boundaries=rows,
        panels=_panels(maps, grouped, parts, rows, options),
    )


def _tests(
    parts: Sequence[Measured],
    grouped: dict[str, list[int]],
    pairs: Sequence[tuple[int, int]],
    size: int,
    options: ChangeOptions,
    config: ChangeConfig,
) -> Iterator[list[BoundaryChange]]:
    """For each pair of conditions, the boundaries that either has."""
    labels = list(grouped)
    places = [(part.span.chrom, int(at) * size) for part in parts for at in part.at]
    if not places:
        yield from ([] for _ in pairs)
        return
    called, strengths, sampling = (
        np.hstack([getattr(part, name) for part in parts])
        for name in ("called", "strengths", "variances")
    )
    means, variances = statistics.estimate(strengths, sampling, list(grouped.values()), config)
    for a, b in pairs:
        kept = called[a] | called[b]
        before, after = means[[a, b]][:, kept] / LOG2
        errors = np.sqrt(variances[a] + variances[b])[kept] / LOG2
        q = statistics.q_values(p := statistics.p_values((after - before) / errors))
        found = called[[a, b]][:, kept].T
        yield [
            BoundaryChange(
                chrom=chrom,
                position=position,
                before=labels[a],
                after=labels[b],
                change=_kind(before[n], after[n], *found[n]) if q[n] <= options.fdr else "none",
                strength_before=round(before[n], 3),
                strength_after=round(after[n], 3),
                difference=round(after[n] - before[n], 3),
                standard_error=round(errors[n], 3),
                p_value=float(f"{p[n]:.3g}"),
                q_value=float(f"{q[n]:.3g}"),
            )
            for n, (chrom, position) in enumerate(compress(places, kept))
            if options.in_region(position)
        ]


def _kind(before: float, after: float, called_before: bool, called_after: bool) -> Change:
    """A shallow map hides boundaries from the caller, so absence also needs a low strength."""
    if after > before:
        return "appears" if not called_before and before < after / 2 else "strengthens"
    return "vanishes" if not called_after and after < before / 2 else "weakens"


def _count(before: str, after: str, rows: Sequence[BoundaryChange]) -> Comparison:
    counts = Counter(row.change for row in rows)
    error = float(np.median([row.standard_error for row in rows])) if rows else None
    return Comparison(
        before=before,
        after=after,
        tested=len(rows),
        **{change: counts[change] for change in CHANGES},
        detectable=error and round(3 * error, 2),
    )


def _common_shift(counted: Comparison) -> str | None:
    """Background ligation flattens every boundary of a library, as the loss of cohesin does."""
    net = counted.appears + counted.strengthens - counted.weakens - counted.vanishes
    if abs(net) < max(MIN_SHIFTED, SHIFTED_SHARE * counted.tested):
        return None
    return (
        f"from {counted.before} to {counted.after}, boundaries {'gain' if net > 0 else 'lose'} "
        "strength as a whole; another protocol or library quality can do that, as can the cells"
    )


def _notes(
    maps: Sequence[Map],
    conditions: Sequence[Condition],
    comparisons: Sequence[Comparison],
    skipped: Sequence[str],
    options: ChangeOptions,
) -> list[str]:
    notes = [
        f"{x.name} is a forecast whose backtest lost to a trivial one; doubt its changes"
        for x in maps
        if x.metadata.get("backtest_losses")
    ]
    if forecasts := [x.name for x in conditions if x.forecast]:
        notes.append(
            f"a change to {', '.join(forecasts)} is a prediction: the false discovery rate allows "
            "for the noise of the maps, and not for the error of the forecast"
        )
    times = [(time, x.name) for x in conditions if (time := minutes(x.name)) is not None]
    if not options.control and (back := [(a, b) for a, b in pairwise(times) if a[0] > b[0]]):
        (_, first), (_, second) = back[0]
        notes.append(f"{first} is taken as before {second}, as given, though its name says later")
    notes += filter(None, map(_common_shift, comparisons))
    if all(len(x.maps) == 1 for x in conditions):
        notes.append(
            "with no replicates, libraries are assumed to vary as little as good replicates do; "
            "a difference in protocol or library quality can show as change"
        )
    if not any(x.tested for x in comparisons):
        notes.append("no condition has a boundary here, so nothing was tested")
    if skipped:
        notes.append(f"too short or too sparse in some map: {', '.join(skipped)}")
    return notes + list(dict.fromkeys(note for x in maps for note in x.notes))


def _panels(
    maps: Sequence[Map],
    grouped: dict[str, list[int]],
    parts: dict[Span, Measured],
    rows: Sequence[BoundaryChange],
    options: ChangeOptions,
) -> list[plot.Panel]:
    """Each condition's map around the clearest change."""
    size = maps[-1].bins.resolution
    clearest = max(rows, key=lambda x: abs(x.difference) / (x.standard_error + 1e-6), default=None)
    span = next(x for x in parts if not clearest or x.chrom == clearest.chrom)
    part, middle = parts[span], clearest.position // size - span.start if clearest else None
    valid_bins = part.biases[0][part.rows(span)] > 0
    shown, _, cut = plot.view(span, valid_bins, bool(options.region), size, len(parts), middle)
    panels, width = [], -(-shown.size // DRAWN_SHARE)
    for label, group in grouped.items():
        counts = [maps[n].band(shown, width) / part.units[n] for n in group]
        band, bias = pooled(counts, [part.biases[n][part.rows(shown)] for n in group])
        panels.append(plot.Panel(label, shown, size, band, bias, part=cut))
    return panels
