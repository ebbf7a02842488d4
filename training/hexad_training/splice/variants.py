"""The `splice-variants` recipe. It learns from annotated exons, never from variants."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from hexad.files import Source
from hexad.models.store import Bundle, Report
from hexad.recipe import Recipe, Trained, TrainingJob
from hexad.runtime import in_batches, load_weights, onnx_graph
from hexad_splice import dna
from hexad_splice.dna import Codes, Floats
from hexad_splice.formats.gtf import Span
from hexad_splice.scanner.exons import LONGEST, outline, site_windows
from hexad_splice.scanner.networks import LocalNetworks, Networks, Reader
from hexad_splice.scanner.scan import Calls, load_scanner
from hexad_splice.scanner.track import Track
from hexad_splice.variants.exon_scorer import (
    DESIGN,
    SOFTNESS,
    ExonScorer,
    find_candidates,
    load_exon_scorer,
)
from hexad_training.common.export import export
from hexad_training.common.trainer import Trainer
from hexad_training.splice import assays, metrics, sites, stages
from hexad_training.splice.loci import NO_SITE, Locus
from hexad_training.splice.lookups import tracks
from hexad_training.splice.scanners import OnScanner, foundation
from hexad_training.splice.splits import seen_file

MOST_DECOYS = 1_500_000
TRUE, FALSE = 64, 192  # in a batch
WEAKEST = 0.1  # the share of real exons that the boost leaves below even odds


class VariantsTraining(sites.SitesTraining, OnScanner):
    pass


class VariantsEvaluation(sites.SitesEvaluation):
    truth: str = Field("SDV", description="the INFO field that is 1 for a variant that disrupts")
    distance: int = Field(500, ge=0, description="as in scoring")


class Examples(NamedTuple):
    bases: Codes
    outlines: Floats
    margin: Floats
    target: Floats


class VariantsRecipe(Recipe[VariantsTraining]):
    """Train the reader that scores variants, from FASTA with GTF or GFF3."""

    task = "splice-variants"
    options = VariantsTraining
    evaluate_options = VariantsEvaluation

    def sources(self, data: Sequence[Source], options: VariantsTraining) -> list[Source]:
        return sites.gene_sources(data, options)

    def train(self, job: TrainingJob, options: VariantsTraining) -> Trained:
        under = foundation(job, options.scanner, "splice-sites")
        scanner = load_scanner(under.bundle, "cpu")
        parts = sites.divided(job, options, under.seen)
        torch.manual_seed(options.seed)
        networks, whole = LocalNetworks(), Networks()
        if job.base:
            load_weights(job.base, networks)
        else:
            load_weights(under.bundle, whole)
            networks.reader = whole.judge.reader

        share = min(1, MOST_DECOYS / (0.04 * sum(len(gene.codes) for gene in parts.train)))
        random = np.random.default_rng(options.seed)
        genes = list(_examples(parts.train, scanner.tables, share, random))
        odds = sum((x.target > 0).sum() for x in genes) * share
        found = [*genes, *_examples(parts.exons, scanner.tables, 0, random)]
        examples = Examples(*map(np.concatenate, zip(*found, strict=True)))
        del genes, found
        trainer = Trainer(job.checkpoints, job.device, options.seed)
        careful = replace(trainer, pace=trainer.pace_for(2 * int((examples.target > 0).sum())))
        _fit(careful, networks.reader, examples, odds, options.effort)

        files = export(networks, {"reader": [x[:256] for x in examples[:2]]}, half=True)
        reader = onnx_graph(files["reader.onnx"], 1)
        real = [
            in_batches(reader, 64, x.bases[x.target == 1], x.outlines[x.target == 1])
            for x in _examples(parts.tune, scanner.tables, 0, random)
            if (x.target == 1).any()
        ]
        boost = max(
            -SOFTNESS
            * float(np.quantile(np.concatenate(real or [np.zeros(1, np.float32)]), WEAKEST)),
            0,
        )
        report = _report(job.name, parts.words, ExonScorer(scanner, reader, boost), parts.test)
        config = {"design": DESIGN, "boost": boost, **under.config}
        return Trained(files | under.files | seen_file(parts.seen), config, report, under.data)

    def evaluate(
        self, bundle: Bundle, data: Sequence[Source], options: VariantsEvaluation, device: str
    ) -> Report:
        if any(source.suffix in ("vcf", "bcf") for source in data):
            return assays.report(bundle, data, options.truth, options.distance)
        genes, words = sites.unseen_genes(bundle, data, options)
        return _report(bundle.manifest.name, words, load_exon_scorer(bundle, device), genes)


def _in_pieces(exons: frozenset[Span]) -> frozenset[Span]:
    """A long exon's ends are weighed apart."""
    long = {(a, b) for a, b in exons if a != NO_SITE and b - a > LONGEST}
    return (exons - long) | {end for a, b in long for end in ((a, NO_SITE), (NO_SITE, b))}


def _examples(
    loci: Sequence[Locus], tables: Mapping[str, Floats], share: float, random: np.random.Generator
) -> Iterator[Examples]:
    """Every real exon among the candidates, and a share of the rest."""
    for track, some in tracks(loci):
        exons = find_candidates(track, tables)
        cut = [
            replace(x, exons=_in_pieces(x.exons), minor_exons=_in_pieces(x.minor_exons))
            for x in some
        ]
        target = stages.targets(track, cut, exons)
        rows = (target > 0) | (random.random(len(target)) < share)
        start, end, shape, _, margin = exons.where(rows)
        yield Examples(
            site_windows(track, start, end), outline(start, end, shape), margin, target[rows]
        )


def _fit(trainer: Trainer, reader: Reader, examples: Examples, odds: float, effort: float) -> None:
    """Decoys with strong sites are drawn more often, and an offset undoes the bias of the draw.

    So the reader still learns what a site's strength is worth, which hard decoys alone would hide.
    """
    true, false = np.flatnonzero(examples.target > 0), np.flatnonzero(examples.target == 0)
    drawn = np.exp(0.4 * np.minimum(examples.margin, 9), dtype=float)
    drawn /= drawn[false].sum()
    offset = np.log(TRUE / odds / (FALSE * drawn)).astype(np.float32)
    shares = np.cumsum(drawn[false])[:-1]

    def loss(random: np.random.Generator, _: int) -> Tensor:
        decoys = false[np.searchsorted(shares, random.random(FALSE))]
        rows = np.concatenate([random.choice(true, TRUE), decoys])
        bases = stages.with_short_flanks(examples.bases[rows], random)
        with trainer.autocast():
            logits = reader(trainer.tensor(bases), trainer.tensor(examples.outlines[rows]))
        return F.binary_cross_entropy_with_logits(
            logits + trainer.tensor(offset[rows]), trainer.tensor(examples.target[rows])
        )

    trainer.fit("reader", reader, loss, stages.steps_for(25, len(true), TRUE, effort), 4e-3, 0.25)


def _report(model: str, words: str, weigher: ExonScorer, loci: Sequence[Locus]) -> Report:
    """How well the scores that it subtracts find the sites of genes that it has not seen."""

    def calls() -> Iterator[Calls]:
        for locus in loci:
            track = Track([locus.codes])
            (scanned,) = weigher.scanner.scan([(dna.decode(locus.codes), "+")])
            exons = find_candidates(track, weigher.scanner.tables)
            found = weigher.sites(track, exons, scanned.position + track.starts[0], scanned.score)
            yield found._replace(position=found.position - track.starts[0])

    return metrics.report(model, words, calls(), weigher.scanner.tables, loci)
