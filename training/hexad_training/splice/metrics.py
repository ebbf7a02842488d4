"""Score site calls inside annotated transcripts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hexad.models.store import Report
from hexad.progress import Meter
from hexad_splice import dna
from hexad_splice.dna import Floats
from hexad_splice.scanner import screen
from hexad_splice.scanner.chain import Doubles
from hexad_splice.scanner.scan import Calls, Scanner
from hexad_splice.scanner.track import Track
from hexad_splice.sites.schemas import DEFAULT_MIN_SCORE
from hexad_training.splice.loci import Locus
from hexad_training.splice.lookups import BASELINE_WINDOW

BASELINE = "a position weight matrix for each kind of site, fitted to the training data"
KINDS = [kind.name for kind in screen.KINDS]


class Scored(NamedTuple):
    """Each called site's score, and whether it is annotated."""

    score: Doubles
    is_true: NDArray[np.bool_]
    total: int  # every annotated site, those that were never called included


def scan(scanner: Scanner, loci: Sequence[Locus]) -> list[Calls]:
    with Meter("scanning", "bases", sum(len(locus.codes) for locus in loci)) as meter:
        return scanner.scan([(dna.decode(locus.codes), "+") for locus in loci], meter)


def baseline_calls(tables: Mapping[str, Floats], loci: Sequence[Locus]) -> Iterator[Calls]:
    for locus in loci:
        track, columns = Track([locus.codes]), []
        for kind in screen.KINDS:
            at, matrix = screen.candidates(track, kind), tables[f"{kind.name}.baseline"]
            windows = track.windows(at + BASELINE_WINDOW[kind.name][0], len(matrix))
            odds = np.exp(matrix[np.arange(len(matrix)), windows].sum(1, dtype=float))
            columns.append(
                (at - track.starts[0], np.full(len(at), kind is screen.DONOR), odds / (1 + odds))
            )
        yield Calls(*map(np.concatenate, zip(*columns, strict=True)))


def match(loci: Sequence[Locus], calls: Iterable[Calls]) -> dict[str, Scored]:
    """Only calls inside a transcript count: neighbouring genes are often left unannotated."""
    found: dict[str, list[tuple[Doubles, NDArray[np.bool_]]]] = {kind: [] for kind in KINDS}
    for locus, (position, is_donor, score) in zip(loci, calls, strict=True):
        start, end = locus.span
        for kind in KINDS:
            rows = (is_donor == (kind == "donor")) & (position >= start) & (position < end)
            found[kind].append((score[rows], np.isin(position[rows], locus.sites[kind])))
    return {
        kind: Scored(
            np.concatenate([score for score, _ in parts]),
            np.concatenate([is_true for _, is_true in parts]),
            sum(len(locus.sites[kind]) for locus in loci),
        )
        for kind, parts in found.items()
    }


def pooled(scored: Mapping[str, Scored]) -> Scored:
    score, is_true, totals = zip(*scored.values(), strict=True)
    return Scored(np.concatenate(score), np.concatenate(is_true), sum(totals))


def measure(scored: Mapping[str, Scored]) -> dict[str, float]:
    """Top-k is the share of true sites among the k best calls, k being the number of true sites."""
    top_k, average_precision = {}, []
    for kind, (score, is_true, total) in scored.items():
        ranked = is_true[np.lexsort((is_true, -score))]  # ties count against us
        top_k[f"top_k_{kind}"] = ranked[:total].sum() / total
        average_precision.append(
            (ranked.cumsum() / np.arange(1, len(ranked) + 1))[ranked].sum() / total
        )
    score, is_true, total = pooled(scored)
    called, notable = score >= DEFAULT_MIN_SCORE, score >= 0.1
    # The mean gap between score and truth, in tenths; the many scores near 0 would only flatter it.
    gaps = np.bincount((score[notable] * 10).astype(int).clip(max=9), (score - is_true)[notable])
    metrics = {
        "top_k": np.mean(list(top_k.values())),
        **top_k,
        "average_precision": np.mean(average_precision),
        "precision": is_true[called].sum() / max(called.sum(), 1),
        "recall": is_true[called].sum() / total,
        "calibration_error": np.abs(gaps).sum() / max(notable.sum(), 1),
    }
    return {name: round(float(value), 4) for name, value in metrics.items()}


def report(
    model: str,
    words: str,
    calls: Iterable[Calls],
    tables: Mapping[str, Floats],
    loci: Sequence[Locus],
) -> Report:
    return Report(
        model=model,
        split=words,
        metrics=measure(match(loci, calls)),
        baseline=measure(match(loci, baseline_calls(tables, loci))),
        baseline_method=BASELINE,
        headline="top_k",
    )
