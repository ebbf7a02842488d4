"""Train the scanner's networks, each on the candidates that the one before lets through."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hexad.runtime import in_batches, torch_graph
from hexad_splice.dna import Codes, Floats, Ints, N
from hexad_splice.scanner.chain import Links, move_chances
from hexad_splice.scanner.exons import (
    BODY,
    FIRST,
    FLANK,
    INTERNAL,
    LAST,
    OUTLINE,
    Exons,
    find_exons,
    neighbours,
    outline,
    site_windows,
)
from hexad_splice.scanner.networks import Judge, Linker, Proposer, Reader
from hexad_splice.scanner.scan import JUDGED, propose
from hexad_splice.scanner.track import Track
from hexad_splice.variants.exon_scorer import Candidates
from hexad_training.common.trainer import Trainer
from hexad_training.splice.loci import NO_SITE, Locus
from hexad_training.splice.lookups import tracks

MINOR = 0.4  # the reader's target for an exon that only a minor isoform has
MOST_DECOYS = 1_000_000
DOUBT = 1.5  # noise on the judge's log odds, which are surer on its own genes than on new ones
CERTAIN = 1e8  # multiplies a known exon's weight, so that the chain takes all that it can of them


@dataclass(frozen=True)
class Examples:
    """Candidate exons of every gene and its variations. Owners are numbered throughout."""

    exons: Exons
    gene: Ints
    bases: Codes
    proposed: Floats
    target: Floats  # 1, MINOR or 0


def targets(track: Track, loci: Sequence[Locus], exons: Exons | Candidates) -> Floats:
    origin = track.starts[exons.owner]
    start = np.where(exons.shape == FIRST, NO_SITE, exons.start - origin)
    end = np.where(exons.shape == LAST, NO_SITE, exons.end - origin)
    known = {(i, *exon): MINOR for i, locus in enumerate(loci) for exon in locus.minor_exons}
    known |= {(i, *exon): 1 for i, locus in enumerate(loci) for exon in locus.exons}
    keys = zip(exons.owner.tolist(), start.tolist(), end.tolist(), strict=True)
    return np.array([known.get(key, 0) for key in keys], np.float32)


def _with_variations(genes: Sequence[Locus], seed: int) -> Iterator[tuple[Track, list[Locus]]]:
    random = np.random.default_rng(seed)
    for gene in genes:
        loci = [gene, *gene.variations(random)]
        yield Track([locus.codes for locus in loci]), loci


def steps_for(epochs: float, count: int, batch: int, effort: float) -> int:
    """Small data sets get more epochs, since a network needs some steps to learn anything."""
    return int(max(epochs * count / batch, 200) * effort) + 1


def fit_proposer(
    trainer: Trainer,
    proposer: Proposer,
    genes: Sequence[Locus],
    tables: Mapping[str, Floats],
    effort: float,
) -> None:
    share = min(1, MOST_DECOYS / (0.03 * sum(len(gene.codes) for gene in genes)))
    random = np.random.default_rng(trainer.seed)
    found: tuple[list[Exons], list[Exons]] = [], []
    for track, loci in _with_variations(genes, trainer.seed):
        for exons in find_exons(track, tables):
            known = targets(track, loci, exons) == 1
            found[0].append(exons[known])
            found[1].append(exons[~known & (random.random(len(exons)) < share)])
    true, false = map(Exons.join, found)
    labels = trainer.tensor(np.repeat(np.array([1, 0], np.float32), [64, 448]))
    # Batches are far richer in exons than a gene is; this keeps the outputs true to a gene.
    enrichment = np.log((64 / 448) / (len(true) * share / len(false)))

    def loss(random: np.random.Generator, _: int) -> Tensor:
        batch = Exons.join(
            [
                true[random.integers(len(true), size=64)],
                false[random.integers(len(false), size=448)],
            ]
        )
        logits = proposer(trainer.tensor(batch.features), trainer.tensor(batch.frames))
        return F.binary_cross_entropy_with_logits(logits + enrichment, labels)

    trainer.fit("proposer", proposer, loss, steps_for(25, len(true), 64, effort), 1e-2, 0.02)


def collect(
    proposer: Proposer, genes: Sequence[Locus], tables: Mapping[str, Floats], seed: int
) -> Examples:
    blocks, columns, owners = [], [], 0
    for index, (track, loci) in enumerate(_with_variations(genes, seed)):
        exons, logits = propose(track, tables, torch_graph(proposer))
        bases = site_windows(track, exons.start, exons.end)
        columns.append((np.full(len(exons), index), bases, logits, targets(track, loci, exons)))
        exons.owner += owners
        owners += len(loci)
        blocks.append(exons)
    return Examples(Exons.join(blocks), *map(np.concatenate, zip(*columns, strict=True)))


def _table_examples(loci: Sequence[Locus]) -> Iterator[tuple[Codes, Floats]]:
    """What a reader is given for each exon of the tables."""
    for track, some in tracks(loci):
        start, end = (np.array([next(iter(x.exons)) for x in some]) + track.starts[:, None]).T
        yield site_windows(track, start, end), outline(start, end, np.full_like(start, INTERNAL))


def fit_judge(
    trainer: Trainer, judge: Judge, examples: Examples, table_exons: Sequence[Locus], effort: float
) -> Floats:
    """Returns the examples' log odds."""
    own = examples.bases, examples.exons.features[:, :OUTLINE]
    bases, outlines = map(np.concatenate, zip(own, *_table_examples(table_exons), strict=True))
    target = np.concatenate([examples.target, np.ones(len(table_exons), np.float32)])
    _fit_reader(trainer, judge.reader, bases, outlines, target, effort)
    read = in_batches(torch_graph(judge.reader), 256, *own)

    inputs = [trainer.tensor(x) for x in (examples.proposed, read, own[1])]
    labels = trainer.tensor(examples.target == 1).float()

    def loss(random: np.random.Generator, _: int) -> Tensor:
        rows = trainer.tensor(random.integers(len(read), size=8192))
        return F.binary_cross_entropy_with_logits(
            judge.combine(*(x[rows] for x in inputs)), labels[rows]
        )

    judge.to(trainer.device)
    trainer.fit("judge", nn.ParameterList([judge.mix]), loss, 300, 0.05)
    with torch.no_grad():
        return judge.combine(*inputs).cpu().numpy()


def with_short_flanks(bases: Codes, random: np.random.Generator) -> Codes:
    """Exons from tables may have short flanks, which must not give them away."""
    at, count = np.arange(FLANK + BODY), len(bases)
    depth = np.stack([FLANK - at, at - BODY + 1])  # into the intron, on each side
    flank = np.where(
        random.random((count, 1, 1)) < 0.1, random.integers(25, FLANK, (count, 2, 1)), FLANK
    )
    return np.where(depth > flank, np.uint8(N), bases)


def _fit_reader(
    trainer: Trainer, reader: Reader, bases: Codes, outlines: Floats, target: Floats, effort: float
) -> None:
    true, false = np.flatnonzero(target > 0), np.flatnonzero(target == 0)

    def loss(random: np.random.Generator, _: int) -> Tensor:
        rows = np.concatenate([random.choice(true, 64), random.choice(false, 192)])
        seen = with_short_flanks(bases[rows], random)
        with trainer.autocast():
            logits = reader(trainer.tensor(seen), trainer.tensor(outlines[rows]))
        return F.binary_cross_entropy_with_logits(logits, trainer.tensor(target[rows]))

    # With little data it takes far more weight decay to keep it from learning the exons by heart.
    decay = min(max(8_000 / len(true), 0.2), 3)
    trainer.fit("reader", reader, loss, steps_for(20, len(true), 64, effort), 4e-3, decay)


def fit_linker(
    trainer: Trainer, linker: Linker, examples: Examples, judged: Floats, effort: float
) -> None:
    """Raises the likelihood of the annotated chains, whose reading frames it has to find."""
    keep = judged > JUDGED
    exons, context = examples.exons[keep], neighbours(examples.exons, judged)[keep]
    known = examples.target[keep] == 1
    genes = np.split(np.arange(len(exons)), np.flatnonzero(np.diff(examples.gene[keep])) + 1)

    def loss(random: np.random.Generator, _: int) -> Tensor:
        chosen = random.choice(len(genes), min(4, len(genes)), replace=False)
        rows = np.concatenate([genes[index] for index in chosen])
        batch, true = exons[rows], known[rows]
        blurred = context[rows]
        blurred[:, 0] += random.normal(0, DOUBT / 3, len(rows))
        moves: Tensor = linker(*map(trainer.tensor, (batch.features, batch.frames, blurred)))
        links = Links(batch.owner, batch.start, batch.end, moves.detach().cpu().numpy())
        # The gradient by a move's log weight: how often all chains use it, less the annotated ones.
        gradient = move_chances(links)
        annotated = Links(*(column[true] for column in links))
        gradient[true] -= move_chances(annotated._replace(moves=annotated.moves * CERTAIN))
        return ((moves + 1e-30).log() * trainer.tensor(gradient).float()).sum() / 4

    trainer.fit("linker", linker, loss, steps_for(12, len(genes), 4, effort), 5e-3, 0.05)
