"""The `splice-variants` recipe: networks from genes, and a calibrator from measured variants."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import orjson
import torch
from pydantic import Field
from safetensors.numpy import load, save
from torch import nn

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import tables
from hexad.models.store import Bundle, Report
from hexad.recipe import Recipe, Trained, TrainingJob
from hexad.runtime import load_weights, torch_graph
from hexad_splice import dna
from hexad_splice.dna import Floats
from hexad_splice.formats.contigs import plain
from hexad_splice.scanner import screen
from hexad_splice.scanner.exons import OUTLINE
from hexad_splice.scanner.networks import Networks
from hexad_splice.scanner.scan import Calls, load_scanner
from hexad_splice.scanner.track import Track
from hexad_splice.variants.config import FEATURES, VariantConfig
from hexad_splice.variants.exon_scorer import (
    ENHANCERS,
    NO_ENHANCERS,
    SOFTNESS,
    ExonScorer,
    exon_usage,
    find_candidates,
    load_exon_scorer,
)
from hexad_splice.variants.networks import MotifNetwork, networks_of
from hexad_splice.variants.trees import TREES
from hexad_splice.variants.usage import exon_ends
from hexad_training.common.export import export
from hexad_training.common.trainer import Trainer
from hexad_training.splice import data as dataset
from hexad_training.splice import metrics, sites
from hexad_training.splice.loci import Locus, fingerprint
from hexad_training.splice.scanners import OnScanner, foundation
from hexad_training.splice.splits import Split, fingerprints, seen_file
from hexad_training.splice.variants import assays, calibration, exons, measured, reporters
from hexad_training.splice.variants.measured import Measured
from hexad_training.splice.variants.reporters import Table

WEAKEST = 0.1  # the share of real exons that the boost leaves below even odds
BACKGROUND = 2  # simulated variants for each one from a patient
# The column that tells each kind of table from those of genes and exons; the first found counts.
KINDS = ("delta_psi", "branchpoints", "hexamer", "ef_5", "psi", "_psi")


class VariantsTraining(sites.SitesTraining, OnScanner):
    """The options of `hexad train splice-variants`."""


class VariantsEvaluation(sites.SitesEvaluation):
    """The options of `hexad evaluate` for a `splice-variants` model."""

    truth: str = Field("SDV", description="the INFO field that is 1 for a variant that disrupts")
    distance: int = Field(500, ge=0, description="as in scoring")


class VariantsRecipe(Recipe[VariantsTraining]):
    """Train a variant scorer from FASTA with GTF or GFF3, and from any measured variants."""

    task = "splice-variants"
    options = VariantsTraining
    evaluate_options = VariantsEvaluation

    def sources(self, data: Sequence[Source], options: VariantsTraining) -> list[Source]:
        """The named files and the isoforms, less any index."""
        return sites.gene_sources(data, options)

    def train(self, job: TrainingJob, options: VariantsTraining) -> Trained:
        """Reports cross-validation on patients' variants if there are any, and else site calls."""
        under = foundation(job, options.scanner, "splice-sites")
        scanner = load_scanner(under.bundle, "cpu")
        kinds, vcfs, rest = _sorted_sources(job.data)
        parts = sites.divided(replace(job, data=rest), options, under.seen)
        genome = assays.genome_of(rest) if vcfs else None
        found = [measured.read_variants(x, genome) for x in vcfs if genome]
        patients = [x for assay in found if not assay.is_minigene for x in assay.variants]
        if vcfs and min(len({x.gene for x in patients}), len({x.effect for x in patients})) < 2:
            raise BadInput("calibrating takes variants with SDV=0 and SDV=1, in two genes or more")
        genes = [*parts.train, *parts.tune, *parts.test]
        weak = [x for table in kinds["ef_5"] for x in dataset.table_exons(*table, options.group)]
        parts = _apart_from(parts, weak, patients)
        found += [measured.read_minigenes(table, genes) for table in kinds["delta_psi"]]

        torch.manual_seed(options.seed)
        random = np.random.default_rng(options.seed)
        trainer = Trainer(job.checkpoints, job.device, options.seed)
        config = VariantConfig(boost=0, graphs=["reader", "motifs"], **under.config)
        networks, enhancers = _starting_point(job.base, under.bundle, config)
        _fit_signals(trainer, networks, enhancers, kinds, options.effort)
        examples = _fit_exons(trainer, networks, parts, scanner.tables, enhancers, options.effort)

        networks.half().float()  # as they are stored, for what is fitted on them
        graphs = {name: torch_graph(networks[name]) for name in ("reader", "motifs")}
        scorer = ExonScorer(scanner, graphs, enhancers, 0)
        scorer = scorer._replace(boost=_boost(scorer, parts.tune, random))
        files, report = {ENHANCERS: save({"hexamers": enhancers})}, None
        if job.base and not found:
            kept = {assays.HELD_OUT, TREES} & job.base.manifest.checksums.keys()
            files |= {name: job.base.read(name) for name in sorted(kept)}
        if found:
            count = BACKGROUND * len(patients)
            found.append(measured.simulated_background(parts.tune, count, random))
            cases = calibration.cases_of(scorer, found, random)
            deltas = calibration.cross_validated(trainer, cases, options.effort)
            every = np.ones(len(deltas), bool)
            networks["calibrator"] = calibration.fit_calibrator(
                trainer, "calibrator", cases, every, options.effort
            )
            if trees := calibration.fit_trees(cases, every, options.seed):
                files[TREES] = save(trees._asdict())
            report = assays.cross_validation_report(job.name, cases, deltas)
            files[assays.HELD_OUT] = orjson.dumps(assays.held_out_scores(cases, deltas))

        inputs: dict[str, Sequence[np.ndarray]] = {
            "reader": (examples.bases, examples.features[:, :OUTLINE]),
            "motifs": examples[:2],
            "calibrator": [random.normal(size=(64, n)).astype(np.float32) for n in (2, FEATURES)],
        }
        files |= export(networks, {name: inputs[name] for name in networks}, half=True)
        config = config.model_copy(update={"boost": scorer.boost, "graphs": list(networks)})
        report = report or _report(job.name, parts.words, scorer, parts.test)
        files |= under.files | seen_file(parts.seen)
        return Trained(files, config.model_dump(), report, under.data)

    def evaluate(
        self, bundle: Bundle, data: Sequence[Source], options: VariantsEvaluation, device: str
    ) -> Report:
        """On measured variants if a VCF is given, and else on the sites of unseen genes."""
        if any(source.suffix in assays.VCF for source in data):
            return assays.report(bundle, data, options.truth, options.distance)
        genes, words = sites.unseen_genes(bundle, data, options)
        return _report(bundle.manifest.name, words, load_exon_scorer(bundle, device), genes)


def _sorted_sources(
    sources: Sequence[Source],
) -> tuple[dict[str, list[Table]], list[Source], list[Source]]:
    """The tables of each of KINDS, the VCFs, and the rest."""
    kinds, vcfs, rest = defaultdict(list), list[Source](), list[Source]()
    for source in sources:
        kind = None
        if source.suffix in tables.SUFFIXES:
            rows = list(tables.read_table(source, ("record", "sequence", "hexamer")))
            names = rows[0].cells if rows else {}
            kind = next((x for x in KINDS if x in names), None)
            kind = kind or next((KINDS[-1] for name in names if name.endswith(KINDS[-1])), None)
        if kind:
            kinds[kind].append(Table(source, rows))
        else:
            (vcfs if source.suffix in assays.VCF else rest).append(source)
    if not vcfs:  # with nothing to calibrate on, a minigene table still has exons to learn
        rest += [table.source for table in kinds.pop("delta_psi", [])]
    return kinds, vcfs, rest


def _apart_from(parts: Split, weak: Sequence[Locus], patients: Sequence[Measured]) -> Split:
    """Adds the `weak` exons, and takes away the genes and exons that hold patients' variants.

    The calibrator then meets the networks' scores as they are on genes that they have not seen.
    """
    places, near = defaultdict(list), set[int]()
    for variant in patients:
        places[plain(variant.place[0])].append(variant.place[1])
        track = Track([dna.encode(variant.pair.ref)])
        junctions = (at for kind in screen.KINDS for at in screen.candidates(track, kind).tolist())
        near.update(fingerprint(track.codes, at) for at in junctions)
    held = {
        x for x in parts.train if any(x.place[1] < at <= x.place[2] for at in places[x.place[0]])
    }
    near |= fingerprints(held)
    tested = {plain(x.group) for x in (*parts.tune, *parts.test)}
    known = fingerprints([*parts.train, *parts.exons])
    weak = [x for x in weak if plain(x.group) not in tested and not x.fingerprints & near]
    minor = [
        replace(x, exons=frozenset(), minor_exons=x.exons)
        for x in weak
        if not x.fingerprints & known
    ]
    train = [x for x in parts.train if x not in held]
    if not train:
        raise BadInput("every gene holds measured variants; add others to learn exons from")
    kept = [x for x in parts.exons if not x.fingerprints & near]
    return replace(parts, train=train, exons=kept + minor, seen=parts.seen | fingerprints(weak))


def _starting_point(
    base: Bundle | None, scanner: Bundle, config: VariantConfig
) -> tuple[nn.ModuleDict, Floats]:
    """The networks and the enhancer tables of the base, or else the scanner's reader alone."""
    networks = networks_of(config)
    if not base:
        load_weights(scanner, whole := Networks())
        networks["reader"] = whole.judge.reader
        return networks, NO_ENHANCERS.copy()
    load_weights(base, theirs := networks_of(VariantConfig.of(base)))
    networks.update(dict(theirs.items()))
    stored = load(base.read(ENHANCERS))["hexamers"] if "motifs" in theirs else NO_ENHANCERS
    return networks, stored.copy()


def _fit_signals(
    trainer: Trainer,
    networks: nn.ModuleDict,
    enhancers: Floats,
    kinds: Mapping[str, list[Table]],
    effort: float,
) -> None:
    motifs = networks["motifs"]
    assert isinstance(motifs, MotifNetwork)
    for kind in ("branchpoints", "_psi", "psi", "hexamer"):
        if len(kinds[kind]) > 1:
            names = " and ".join(table.source.name for table in kinds[kind][:2])
            raise BadInput(f"{names} are tables of the same kind; give one")
    for table in kinds["branchpoints"]:
        reporters.fit_branch_points(trainer, motifs.branch_points, table, effort)
    for table in kinds["_psi"]:
        reporters.fit_donors(trainer, motifs.donor_strength, table, effort)
    for table in kinds["psi"]:
        enhancers[0] = reporters.fit_enhancers(table)
    for table in kinds["hexamer"]:
        enhancers[1] = reporters.read_hexamers(table)


def _fit_exons(
    trainer: Trainer,
    networks: nn.ModuleDict,
    parts: Split,
    screen_tables: Mapping[str, Floats],
    enhancers: Floats,
    effort: float,
) -> exons.Examples:
    """Returns a few examples, to check the export with."""
    random = np.random.default_rng(trainer.seed)
    bases = sum(len(gene.codes) for gene in parts.train)
    share = min(1, exons.MOST_DECOYS / (exons.CANDIDATES * bases))
    found = list(exons.examples_of(parts.train, screen_tables, enhancers, share, random))
    in_genes = sum(int((x.target > 0).sum()) for x in found)
    found += exons.examples_of(parts.exons, screen_tables, enhancers, 0, random)
    examples = exons.Examples(*map(np.concatenate, zip(*found, strict=True)))
    del found
    careful = replace(trainer, pace=trainer.pace_for(2 * int((examples.target > 0).sum())))
    exons.fit_networks(careful, networks, examples, share, in_genes, effort)
    return exons.Examples._make(column[:256].copy() for column in examples)


def _boost(scorer: ExonScorer, genes: Sequence[Locus], random: np.random.Generator) -> float:
    found = exons.examples_of(genes, scorer.scanner.tables, scorer.enhancers, 0, random)
    real = [scorer.read(x.bases[x.target == 1], x.features[x.target == 1])[:, 0] for x in found]
    logits = np.concatenate(real)
    return max(-SOFTNESS * float(np.quantile(logits, WEAKEST)), 0) if len(logits) else 0


def _report(model: str, words: str, scorer: ExonScorer, loci: Sequence[Locus]) -> Report:
    """How well the scores that it subtracts find the sites of genes that it has not seen."""

    def calls() -> Iterator[Calls]:
        for locus in loci:
            track = Track([locus.codes])
            (scanned,) = scorer.scanner.scan([(dna.decode(locus.codes), "+")])
            known = scanned.position + scanned.is_donor + track.starts[0]
            found = find_candidates(track, scorer.scanner.tables)
            logits = scorer.boosted(found, scorer.score(track, found)[:, 0], known, scanned.score)
            keys, rows = exon_ends(found)
            keys, site = np.unique(keys, return_inverse=True)
            totals = np.bincount(site, exon_usage(found, logits)[rows]).astype(float)
            yield Calls((keys >> 1) - keys % 2 - track.starts[0], keys % 2 == 1, totals)

    return metrics.report(model, words, calls(), scorer.scanner.tables, loci)
