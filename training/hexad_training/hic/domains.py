"""The recipe hic-tads. The caller has no weights, so this stores its settings and measures them."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from pydantic import Field
from sklearn.metrics import adjusted_rand_score, fowlkes_mallows_score, rand_score

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.loaded import no_progress
from hexad.models.store import Bundle, Report
from hexad.recipe import Recipe, Trained, TrainingJob, TrainOptions
from hexad_hic.formats.files import map_files
from hexad_hic.inputs import Bases, ContactMap, SelectionOptions
from hexad_hic.matrix.bins import UNNAMED
from hexad_hic.tads.boundaries import DESIGN, BoundaryConfig
from hexad_hic.tads.caller import call_map
from hexad_hic.tads.schemas import TadOptions
from hexad_training.hic import agreement
from hexad_training.hic.agreement import Intervals, boundaries

PEAKS = ("narrowpeak", "broadpeak")
PARTITIONS = {
    "rand": rand_score,
    "adjusted_rand": adjusted_rand_score,
    "fowlkes_mallows": fowlkes_mallows_score,
}


class DomainsTraining(TrainOptions, SelectionOptions):
    """The options of the recipe hic-tads."""

    window: Bases | None = Field(None, description="bases over which a contact's weight falls by e")
    weakest: float | None = Field(None, ge=0, description="a boundary's least prominence")
    sigmas: float | None = Field(None, ge=0, description="and that in units of the map's noise")


class DomainsRecipe(Recipe[DomainsTraining]):
    """Store settings for the domain caller, measured on known domains, peaks or replicates."""

    task = "hic-tads"
    options, evaluate_options = DomainsTraining, TadOptions

    def train(self, job: TrainingJob, options: DomainsTraining) -> Trained:
        """Store the base's settings with the options applied, and score them."""
        changed = options.model_dump(include=set(BoundaryConfig.model_fields), exclude_none=True)
        config = BoundaryConfig.model_validate(
            (job.base.config(DESIGN) if job.base else {}) | changed
        )
        asked = TadOptions(**options.model_dump(include=set(SelectionOptions.model_fields)))
        return Trained({}, config.model_dump(), measure(job.name, config, job.data, asked))

    def evaluate(self, bundle: Bundle, data: Sequence[Source], options: Any, device: str) -> Report:
        """Score a stored model's settings on the maps in `data`."""
        config = BoundaryConfig.of(bundle)
        return measure(bundle.manifest.name, config, data, options)


def measure(
    name: str, config: BoundaryConfig, data: Sequence[Source], options: TadOptions
) -> Report:
    """Score calls on true domains, peaks or replicates in `data`, beside equal-sized domains."""
    peaks = [x for x in data if x.suffix in PEAKS]
    known = [x for x in data if x.suffix == "bed" and not x.stem.endswith("_abs")]
    files = map_files([x for x in data if x not in peaks + known])
    scores: dict[str, list[list[float]]] = defaultdict(list)  # pairs of ours and the baseline's
    calls: list[tuple[int, list[Intervals]]] = []
    for file in files:
        called = call_map(ContactMap(file=file), options, config, no_progress)
        found = agreement.intervals((x.chrom, x.start, x.end) for x in called.domains)
        size, both = called.resolution, [found, agreement.evenly(found, called.resolution)]
        calls.append((size, both))
        if truth := _truth_of(file.source, known, found):
            scores["f1"].append(
                [agreement.f1(boundaries(x), boundaries(truth), size) for x in both]
            )
            right, *made = (agreement.labels(x, truth, size) for x in [truth, *both])
            for key, score in PARTITIONS.items():
                scores[key].append([score(right, x) for x in made])
        for source in peaks:
            sites = agreement.read_bed(source)
            pair = [agreement.enrichment(boundaries(x), sites, size) for x in both]
            scores[f"enrichment: {source.stem}"].append(pair)
    if "f1" not in scores:
        for (size, first), (_, second) in combinations(calls, 2):
            pairs = zip(map(boundaries, first), map(boundaries, second), strict=True)
            scores["replicate_agreement"].append([agreement.f1(*pair, size) for pair in pairs])
    if not scores:
        hint = "add each map's true domains as NAME.truth.bed, a .narrowPeak file, or a replicate"
        raise BadInput(f"there is nothing to compare domains with; {hint}")
    metrics, baseline = ({k: np.mean(x, 0)[side] for k, x in scores.items()} for side in (0, 1))
    return Report(
        model=name,
        split=f"nothing is fitted to the {len(files)} maps; what is known of them only scores",
        metrics=metrics,
        baseline=baseline,
        baseline_method="as many domains, all of one length",
        headline=next(iter(scores)),
    )


def _truth_of(source: Source, known: Sequence[Source], found: Intervals) -> Intervals:
    """From the BED file that has the map's name, or the only one, or NAME.truth.bed beside it."""
    own = [x for x in known if x.stem.removesuffix(".truth") == source.stem]
    beside = source.path.with_name(f"{source.stem}.truth.bed")
    if not known and beside.is_file():
        own = [Source.of(beside)]
    if not own and len(known) > 1:
        raise BadInput(f"no BED file goes with {source.name}; name one {source.stem}.truth.bed")
    if not (own or known):
        return {}
    truth = agreement.read_bed((own or known)[0])
    if len(truth) == len(found) == 1 and UNNAMED in found:
        return {UNNAMED: next(iter(truth.values()))}
    if found and not truth.keys() & found.keys():
        raise BadInput(f"{(own or known)[0].name} has no domain on {source.name}'s chromosomes")
    return {chrom: ends for chrom, ends in truth.items() if chrom in found or not found}
