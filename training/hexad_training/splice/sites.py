"""The `splice-sites` recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from pydantic import Field
from safetensors.numpy import load, save
from torch import Tensor, nn
from torch.nn import functional as F

from hexad.files import Source
from hexad.models.store import Bundle, Report
from hexad.recipe import Recipe, Trained, TrainingJob, TrainOptions
from hexad.runtime import load_weights, onnx_graph
from hexad.schema import Options
from hexad_splice.dna import Floats
from hexad_splice.scanner import screen
from hexad_splice.scanner.exons import neighbours
from hexad_splice.scanner.networks import Networks
from hexad_splice.scanner.scan import CONFIG, GRAPHS, TABLES, Scanner, load_scanner, log_odds
from hexad_training.common.export import export
from hexad_training.common.trainer import Trainer
from hexad_training.splice import data as dataset
from hexad_training.splice import lookups, metrics, stages
from hexad_training.splice.loci import Locus
from hexad_training.splice.splits import Split, named_groups, seen_by, seen_file, split, unseen

_GROUP = "the column that groups records in a table; by default chrom"


class SitesTraining(TrainOptions):
    """The options of the `splice-sites` recipe."""

    test: str | None = Field(None, description="groups to score on, such as chr1,chr5; else 15%")
    tune: str | None = Field(None, description="groups to calibrate on; else 8%")
    group: str | None = Field(None, description=_GROUP)
    isoforms: str | None = Field(
        None, description="annotations of minor isoforms to learn from, with commas between"
    )
    species: bool = Field(False, description="files that share a stem are a species of their own")
    effort: float = Field(1, gt=0, le=100, description="scales the number of steps")


class SitesEvaluation(Options):
    """The options for evaluating a scanner."""

    test: str | None = Field(None, description="score only these groups, such as chr1,chr5")
    group: str | None = Field(None, description=_GROUP)


class SitesRecipe(Recipe[SitesTraining]):
    """Train a splice-site scanner from FASTA with GTF or GFF3, and tables of groups or exons."""

    task = "splice-sites"
    options = SitesTraining
    evaluate_options = SitesEvaluation

    def sources(self, data: Sequence[Source], options: SitesTraining) -> list[Source]:
        return gene_sources(data, options)

    def train(self, job: TrainingJob, options: SitesTraining) -> Trained:
        parts = divided(job, options, seen_by(job.base))
        trainer = Trainer(job.checkpoints, job.device, options.seed)
        exons = sum(len(locus.exons) for locus in (*parts.train, *parts.exons))
        careful = replace(trainer, pace=trainer.pace_for(exons)) if job.base else trainer
        tables = _fit_tables(
            careful, parts, load(job.base.read(TABLES)) if job.base else {}, options.effort
        )

        torch.manual_seed(options.seed)
        networks = Networks()
        if job.base:
            load_weights(job.base, networks)
        stages.fit_proposer(careful, networks.proposer, parts.train, tables, options.effort)
        examples = stages.collect(networks.proposer, parts.train, tables, options.seed)
        judged = stages.fit_judge(careful, networks.judge, examples, parts.exons, options.effort)
        stages.fit_linker(careful, networks.linker, examples, judged, options.effort)

        features, frames = examples.exons.features, examples.exons.frames
        inputs: dict[str, Sequence[np.ndarray]] = {
            "proposer": (features, frames),
            "judge": (examples.bases, features, examples.proposed),
            "linker": (features, frames, neighbours(examples.exons, judged)),
        }
        inputs = {name: [x[:256] for x in batch] for name, batch in inputs.items()}
        files = export(networks, inputs, half=True)
        scanner = Scanner(tables, {name: onnx_graph(files[f"{name}.onnx"], 1) for name in GRAPHS})
        tables["calibration"] = _fit_calibration(trainer, scanner, parts.tune)
        files[TABLES] = save(tables)
        files |= seen_file(parts.seen)
        return Trained(files, CONFIG, _report(job.name, parts.words, scanner, parts.test))

    def evaluate(
        self, bundle: Bundle, data: Sequence[Source], options: SitesEvaluation, device: str
    ) -> Report:
        genes, words = unseen_genes(bundle, data, options)
        return _report(bundle.manifest.name, words, load_scanner(bundle, device), genes)


def listed_files(names: str | None) -> list[Source]:
    """The files that an option names, with commas between."""
    return [Source.of(name) for name in (names or "").split(",") if name]


def gene_sources(data: Sequence[Source], options: SitesTraining) -> list[Source]:
    named = [*data, *listed_files(options.isoforms)]
    return [s for s in dict.fromkeys(named) if s.suffix not in dataset.INDEX_SUFFIXES]


def divided(job: TrainingJob, options: SitesTraining, seen: set[int]) -> Split:
    read = dataset.load_species if options.species else dataset.load
    data = read(job.data, listed_files(options.isoforms), options.group)
    return split(data, options.test, options.tune, options.seed, seen)


def unseen_genes(
    bundle: Bundle, data: Sequence[Source], options: SitesEvaluation
) -> tuple[list[Locus], str]:
    genes = dataset.load(data, [], options.group).genes
    if options.test:
        groups = named_groups(options.test, (locus.group for locus in genes))
        genes = [locus for locus in genes if locus.group in groups]
    genes, words = unseen(genes, seen_by(bundle))
    return genes, f"genes that the model has not seen: scored inside the transcripts of {words}"


def _fit_tables(
    trainer: Trainer, parts: Split, base: Mapping[str, Floats], effort: float
) -> dict[str, Floats]:
    tables = {
        "coding": lookups.fit_coding(parts.train, parts.exons, base.get("coding")),
        "calibration": np.array([1, 0], np.float32),
    }
    random = np.random.default_rng(trainer.seed)
    for kind in screen.KINDS:
        true, false, odds = lookups.candidate_windows(kind, parts.train, parts.exons, random)
        tables[f"{kind.name}.baseline"] = lookups.fit_baseline(kind, true, false, odds)
        tables |= lookups.fit_screen(trainer, kind, true, false, max(int(1500 * effort), 100), base)
    return tables


def _fit_calibration(trainer: Trainer, scanner: Scanner, loci: Sequence[Locus]) -> Floats:
    """Platt scaling: a slope and a shift on the log odds. It leaves the order of sites alone."""
    score, is_true, _ = metrics.pooled(metrics.match(loci, metrics.scan(scanner, loci)))
    notable = score > 0.01
    logits, labels = (trainer.tensor(x[notable]).float() for x in (log_odds(score), is_true))
    line = nn.Parameter(torch.zeros(2))

    def loss(*_: object) -> Tensor:
        error = F.binary_cross_entropy_with_logits(
            logits * line[0].exp() + line[1], labels, reduction="sum"
        )
        return (error + 2 * line.square().sum()) / max(len(labels), 1)  # few sites move it little

    trainer.fit("calibration", nn.ParameterList([line]), loss, 200, 0.05)
    return np.array([line[0].exp().item(), line[1].item()], np.float32)


def _report(model: str, words: str, scanner: Scanner, loci: Sequence[Locus]) -> Report:
    return metrics.report(model, words, metrics.scan(scanner, loci), scanner.tables, loci)
