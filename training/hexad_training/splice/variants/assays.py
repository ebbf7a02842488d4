"""Score a variant model against measured effects, given in a VCF's INFO field."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson
from sklearn.metrics import average_precision_score, roc_auc_score

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import tables
from hexad.models.loaded import Model
from hexad.models.store import Bundle, Report
from hexad_splice.formats import gtf
from hexad_splice.variants.genome import Genome, open_genome
from hexad_training.splice.data import INDEX_SUFFIXES
from hexad_training.splice.variants.calibration import Cases
from hexad_training.splice.variants.measured import info_of, key_of

RESAMPLES = 1_000
VCF = ("vcf", "bcf")
THRESHOLDS = (0.2, 0.5, 0.8)
HELD_OUT = "held_out.json"  # each learnt variant's delta in cross-validation


def measure(truth: np.ndarray, scores: np.ndarray, units: np.ndarray) -> dict[str, float]:
    """The interval draws whole `units` again, since the variants of one exon move together."""
    low, high = np.quantile(resampled(truth, scores, units), [0.025, 0.975])
    found = {
        "average_precision": average_precision_score(truth, scores),
        "average_precision_low": low,
        "average_precision_high": high,
        "auc": roc_auc_score(truth, scores),
    }
    for threshold in THRESHOLDS:
        found[f"recall_at_{threshold}"] = np.mean(scores[truth] >= threshold)
        found[f"false_positives_at_{threshold}"] = np.mean(scores[~truth] >= threshold)
    return {name: round(float(value), 4) for name, value in found.items()}


def resampled(truth: np.ndarray, scores: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Average precisions. The draws are the same for any scores, so two sets can be subtracted."""
    unit = np.unique(units, return_inverse=True)[1]
    count, random = unit.max() + 1, np.random.default_rng(0)
    draws = (random.multinomial(count, np.full(count, 1 / count))[unit] for _ in range(RESAMPLES))
    return np.array(
        [average_precision_score(truth, scores, sample_weight=x) for x in draws if x[truth].any()]
    )


class Scored(NamedTuple):
    """A row for each record of a VCF."""

    truth: np.ndarray
    delta: np.ndarray  # the largest of its alleles, or NaN if none could be scored
    unit: np.ndarray  # its stretch of 10 kb
    is_learnt: np.ndarray  # then its delta is the one from cross-validation
    info: list[dict[str, str]]


def _references(data: Sequence[Source]) -> tuple[list[str], list[str]]:
    """The paths of the FASTA files, and of the annotations."""
    others = (*INDEX_SUFFIXES, *gtf.SUFFIXES, *tables.SUFFIXES, *VCF)
    genomes = [str(x.path.absolute()) for x in data if x.suffix not in others]
    return genomes, [str(x.path.absolute()) for x in data if x.suffix in gtf.SUFFIXES]


def genome_of(data: Sequence[Source]) -> Genome:
    """The first FASTA file with the first annotation."""
    genomes, annotations = _references(data)
    return open_genome(genomes[0], annotations[0])


def scored(bundle: Bundle, data: Sequence[Source], key: str, distance: int) -> Scored:
    """Scores the VCFs among `data`, whose INFO field `key` is 1 for a variant that disrupts."""
    genomes, genes = _references(data)
    if len(genomes) != 1 or len(genes) > 1:
        raise BadInput("give the VCF with one FASTA file, and at most one annotation")
    model = Model(bundle)
    given = {"reference": genomes[0], "annotation": next(iter(genes), None), "distance": distance}
    options = model.task.options.parse(given, local=True)
    learnt = orjson.loads(bundle.read(HELD_OUT)) if HELD_OUT in bundle.manifest.checksums else {}
    rows, infos = [], []
    for batch, _ in model.batches(model.task.read([x for x in data if x.suffix in VCF], options)):
        model.predict(batch, options)
        for result in batch:
            if not (result.input and result.output and result.saved):
                raise BadInput(str(result.error))
            infos.append(info := info_of(result.saved))
            if info.get(key) not in ("0", "1"):
                raise BadInput(f"{result.place}: INFO needs {key}=0 or 1; or use --set truth=KEY")
            deltas = [x.delta for x in result.output.alleles if x.delta is not None]
            held_out = learnt.get(key_of(result.input))
            delta = held_out[not genes] if held_out else max(deltas, default=np.nan)
            unit = f"{result.output.chrom}:{result.output.pos // 10_000}"
            rows.append((info[key] == "1", delta, unit, bool(held_out)))
    if len({row[0] for row in rows}) < 2:
        raise BadInput(f"the variants need both {key}=0 and {key}=1")
    truth, scores, units, is_learnt = map(np.array, zip(*rows, strict=True))
    return Scored(truth, scores, units, is_learnt, infos)


def report(bundle: Bundle, data: Sequence[Source], key: str, distance: int) -> Report:
    """The report of `hexad evaluate` on measured variants."""
    truth, scores, units, is_learnt, _ = scored(bundle, data, key, distance)
    words = f"all {len(truth):,} variants, {truth.sum():,} of them with {key}=1"
    if is_learnt.any():
        words += f"; {is_learnt.sum():,} were learnt from, and have their cross-validated scores"
    if unscored := np.isnan(scores).sum():
        words += f"; {unscored:,} could not be scored, and count as 0"
    words += ". The 95% interval resamples stretches of 10 kb"
    return _report(bundle.manifest.name, words, truth, np.nan_to_num(scores), units)


def cross_validation_report(model: str, cases: Cases, deltas: np.ndarray) -> Report:
    """On the patients' variants, with the annotation."""
    rows = (cases.key != "") & cases.annotated
    truth, genes = cases.effect[rows] == 1, cases.gene[rows]
    words = (
        f"cross-validation by gene: {rows.sum():,} variants of {len(set(genes)):,} genes, "
        f"{truth.sum():,} of them with SDV=1. The 95% interval resamples genes"
    )
    return _report(model, words, truth, deltas[rows], genes)


def held_out_scores(cases: Cases, deltas: np.ndarray) -> dict[str, list[float]]:
    """Each patient's variant with its cross-validated deltas: with the annotation, and without."""
    scores: dict[str, list[float]] = {}
    for row in np.flatnonzero(cases.key != ""):
        both = scores.setdefault(str(cases.key[row]), [0, 0])
        both[not cases.annotated[row]] = round(float(deltas[row]), 4)
    return scores


def _report(
    model: str, words: str, truth: np.ndarray, scores: np.ndarray, units: np.ndarray
) -> Report:
    return Report(
        model=model,
        split=words,
        metrics=measure(truth, scores, units),
        baseline=measure(truth, np.zeros(len(truth)), units),
        baseline_method="the same score for every variant",
        headline="average_precision",
    )
