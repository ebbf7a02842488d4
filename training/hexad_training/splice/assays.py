"""Score a variant model against measured effects, given in a VCF's INFO field."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.loaded import Model
from hexad.models.store import Bundle, Report
from hexad_splice.formats import gtf
from hexad_training.splice.data import INDEX_SUFFIXES

RESAMPLES = 1_000


def measure(truth: np.ndarray, scores: np.ndarray, units: np.ndarray) -> dict[str, float]:
    """The interval draws whole `units` again, since the variants of one exon move together."""
    low, high = np.quantile(resampled(truth, scores, units), [0.025, 0.975])
    found = {
        "average_precision": average_precision_score(truth, scores),
        "average_precision_low": low,
        "average_precision_high": high,
        "auc": roc_auc_score(truth, scores),
    }
    return {name: round(float(value), 4) for name, value in found.items()}


def resampled(truth: np.ndarray, scores: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Average precisions. The draws are the same for any scores, so two sets can be subtracted."""
    unit = np.unique(units, return_inverse=True)[1]
    count, random = unit.max() + 1, np.random.default_rng(0)
    draws = (random.multinomial(count, np.full(count, 1 / count))[unit] for _ in range(RESAMPLES))
    return np.array(
        [average_precision_score(truth, scores, sample_weight=x) for x in draws if x[truth].any()]
    )


def scored(
    bundle: Bundle, data: Sequence[Source], key: str, distance: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Each record's truth, largest delta and stretch of 10 kb, and how many were not scored."""
    variants = [x for x in data if x.suffix in ("vcf", "bcf")]
    genes = [str(x.path) for x in data if x.suffix in gtf.SUFFIXES]
    others = (*INDEX_SUFFIXES, *gtf.SUFFIXES, "vcf", "bcf")
    genomes = [str(x.path) for x in data if x.suffix not in others]
    if len(genomes) != 1 or len(genes) > 1:
        raise BadInput("give the VCF with one FASTA file, and at most one annotation")
    model = Model(bundle)
    given = {"reference": genomes[0], "annotation": next(iter(genes), None), "distance": distance}
    options = model.task.options.parse(given, local=True)
    rows, unscored = [], 0
    for batch, _ in model.batches(model.task.read(variants, options)):
        model.predict(batch, options)
        for result in batch:
            if not (result.output and result.saved):
                raise BadInput(str(result.error))
            info = dict(x.partition("=")[::2] for x in result.saved.cells[0][1].cells[7].split(";"))
            if info.get(key) not in ("0", "1"):
                raise BadInput(f"{result.place}: INFO needs {key}=0 or 1; or use --set truth=KEY")
            deltas = [x.delta for x in result.output.alleles if x.delta is not None]
            unit = f"{result.output.chrom}:{result.output.pos // 10_000}"
            rows.append((info[key] == "1", max(deltas, default=0), unit))
            unscored += not deltas
    if len({row[0] for row in rows}) < 2:
        raise BadInput(f"the variants need both {key}=0 and {key}=1")
    truth, scores, units = map(np.array, zip(*rows, strict=True))
    return truth, scores, units, unscored


def report(bundle: Bundle, data: Sequence[Source], key: str, distance: int) -> Report:
    truth, scores, units, unscored = scored(bundle, data, key, distance)
    words = (
        f"all {len(truth):,} variants, {truth.sum():,} of them with {key}=1; no variant is ever "
        "learnt from, though their genes may be. The 95% interval resamples stretches of 10 kb"
    )
    return Report(
        model=bundle.manifest.name,
        split=words + f"; {unscored:,} could not be scored, and count as 0" * bool(unscored),
        metrics=measure(truth, scores, units),
        baseline=measure(truth, np.zeros(len(truth)), units),
        baseline_method="the same score for every variant",
        headline="average_precision",
    )
