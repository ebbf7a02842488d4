"""The recipe hic-changes. It has no weights, so this stores its settings and measures them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import Field

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.loaded import no_progress
from hexad.models.store import Bundle, Report
from hexad.recipe import Recipe, Trained, TrainingJob, TrainOptions
from hexad_hic.changes.compare import compare
from hexad_hic.changes.measure import measure
from hexad_hic.changes.schemas import ChangeOptions
from hexad_hic.changes.statistics import ChangeConfig
from hexad_hic.formats.files import map_files, single_resolution
from hexad_hic.inputs import ContactMap, SelectionOptions
from hexad_hic.matrix.aligned import open_aligned
from hexad_hic.matrix.bias import is_raw_counts
from hexad_hic.matrix.bins import chrom_key
from hexad_hic.matrix.maps import InMemoryMap, Map, Pixels, concat_pixels
from hexad_hic.tads.boundaries import DESIGN
from hexad_hic.tads.caller import MIN_NONZERO_FRACTION, WIDTH
from hexad_training.hic import agreement
from hexad_training.hic.agreement import Points

PLANTED, KEPT = 0.2, 2 / 3  # the share of boundaries changed, and of the contacts left across each


class ChangesTraining(TrainOptions, SelectionOptions):
    """The options of the recipe hic-changes."""

    variation: float | None = Field(None, ge=0, description="of a strength between libraries")
    relative_variation: float | None = Field(None, ge=0, description="and as a share of it")


class ChangesRecipe(Recipe[ChangesTraining]):
    """Store settings for the test of changed boundaries, measured on replicates of one sample."""

    task = "hic-changes"
    options, evaluate_options = ChangesTraining, SelectionOptions

    def train(self, job: TrainingJob, options: ChangesTraining) -> Trained:
        """Store the base's settings with the options applied, and score them."""
        changed = options.model_dump(include=set(ChangeConfig.model_fields), exclude_none=True)
        config = ChangeConfig.model_validate(
            (job.base.config(DESIGN) if job.base else {}) | changed
        )
        return Trained({}, config.model_dump(), report(job.name, config, job.data, options))

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        """Score a stored model's settings on the replicates in `data`."""
        return report(bundle.manifest.name, ChangeConfig.of(bundle), data, options)


def near_diagonal(contact_map: Map, options: SelectionOptions) -> Pixels:
    """Return the pixels that the test reads, of the selected chromosomes."""
    parts = []
    for span in (contact_map.bins.span(x.chrom) for x in options.spans(contact_map)):
        if not is_raw_counts(band := contact_map.band(span, WIDTH)):
            raise BadInput(f"{contact_map.name} is normalised; planting changes needs raw counts")
        (rows, distances), origin = band.nonzero(), contact_map.bins.offsets[span.chrom]
        parts.append(Pixels(rows + origin, rows + origin + distances, band[rows, distances]))
    return concat_pixels(parts)


def thinned(
    like: Map, pixels: Pixels, share: np.ndarray | float, random: np.random.Generator
) -> Map:
    """Return a map on the bins of `like` that keeps each contact with the probability `share`."""
    counts = random.binomial(pixels.counts.astype(int), share).astype(float)
    return InMemoryMap(like.name, like.bins, pixels._replace(counts=counts))


def plant(
    maps: Sequence[Map],
    options: SelectionOptions,
    config: ChangeConfig,
    random: np.random.Generator,
) -> tuple[list[Map], Points]:
    """Strengthen some boundaries in one of two replicates or the other; return where, too."""
    bins, chosen = maps[-1].bins, dict[str, np.ndarray]()
    for span in options.spans(maps[-1]):
        if found := measure(maps, [range(len(maps))], bins.span(span.chrom), "true", config):
            inside = found.at[(found.at >= span.start) & (found.at < span.stop)]
            chosen[span.chrom] = np.sort(random.permutation(inside)[: round(PLANTED * len(inside))])
    made = []
    for side, contact_map in enumerate(maps):
        pixels, offsets = near_diagonal(contact_map, options), contact_map.bins.offsets
        cuts = [offsets[contact_map.bins.find(x) or x] + at[side::2] for x, at in chosen.items()]
        first, second = np.searchsorted(np.sort(np.hstack([[], *cuts])), pixels[:2], "right")
        made.append(thinned(contact_map, pixels, KEPT ** (second - first), random))
    return made, {chrom_key(chrom): at * bins.resolution for chrom, at in chosen.items()}


def changed(
    maps: Sequence[Map], options: SelectionOptions, config: ChangeConfig
) -> tuple[Points, int]:
    """Return the boundaries that differ between two maps at 5%, and how many were tested."""
    asked = ChangeOptions(**options.model_dump(include={"chrom", "region"}))
    rows = compare(list(map(single_resolution, maps)), "ab", asked, config, no_progress).boundaries
    found = agreement.intervals((x.chrom, x.position, 0) for x in rows if x.change != "none")
    return {chrom: ends[:, 0] for chrom, ends in found.items()}, len(rows)


def called_in_one(maps: Sequence[Map], options: SelectionOptions, config: ChangeConfig) -> Points:
    """The baseline: the boundaries that the caller finds in only one of two maps."""
    bins, points = maps[-1].bins, {}
    for span in options.spans(maps[-1]):
        if found := measure(maps, [[0], [1]], bins.span(span.chrom), "true", config):
            at = found.at[~found.called.all(0)]
            points[chrom_key(span.chrom)] = (
                at[(at >= span.start) & (at < span.stop)] * bins.resolution
            )
    return points


def report(name: str, config: ChangeConfig, data: Sequence[Source], options: Any) -> Report:
    """Count the changes between replicates, and score those found once some are planted."""
    files = [ContactMap(file=x).open_resolutions("", options, WIDTH) for x in map_files(data)]
    if len(files) < 2:
        raise BadInput("give two or more replicates of one sample, as raw counts")
    maps = open_aligned(files, options, options.unselected, MIN_NONZERO_FRACTION)
    random, rows = np.random.default_rng(getattr(options, "seed", 0)), []
    for pair in pairwise(maps):
        false, tested = changed(pair, options, config)
        planted, truth = plant(pair, options, config, random)
        found = changed(planted, options, config)[0], called_in_one(planted, options, config)
        wrong = false, called_in_one(pair, options, config)
        rows.append(
            [
                [agreement.f1(x, truth, maps[0].bins.resolution) for x in found],
                [sum(map(len, x.values())) / max(tested, 1) for x in wrong],
            ]
        )
    metrics, baseline = (
        dict(zip(("f1", "false_changes"), side, strict=True)) for side in np.mean(rows, 0).T
    )
    return Report(
        model=name,
        split=f"nothing is fitted to the {len(maps)} replicates; f1 is on simulated changes",
        metrics=metrics,
        baseline=baseline,
        baseline_method="the boundaries that are called in only one of the two maps",
        headline="f1",
    )
