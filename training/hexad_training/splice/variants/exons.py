"""Train the two exon networks to tell annotated exons from the other candidates of a gene."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from hexad.runtime import in_batches, torch_graph
from hexad_splice import dna
from hexad_splice.dna import Codes, Floats
from hexad_splice.formats.gtf import Span
from hexad_splice.scanner.exons import INTERNAL, LONGEST, OUTLINE
from hexad_splice.scanner.track import Track
from hexad_splice.variants.exon_scorer import Candidates, exon_inputs, find_candidates
from hexad_splice.variants.networks import MotifNetwork
from hexad_training.common.trainer import Trainer
from hexad_training.splice import stages
from hexad_training.splice.loci import NO_SITE, Locus
from hexad_training.splice.lookups import tracks

MOST_DECOYS = 1_500_000
CANDIDATES = 0.04  # about so many for each base
TRUE, FALSE = 64, 128  # in a batch
U12_DONOR, U12_COPIES = dna.encode("ATCCT").tobytes(), 4  # bases +3 to +7 of a minor intron


class Examples(NamedTuple):
    """The networks' inputs for some candidates, and their targets: 1, `stages.MINOR` or 0."""

    bases: Codes
    features: Floats
    target: Floats


def examples_of(
    loci: Sequence[Locus],
    tables: Mapping[str, Floats],
    enhancers: Floats,
    share: float,
    random: np.random.Generator,
) -> Iterator[Examples]:
    """Every real exon among the candidates, and a `share` of the rest."""
    for track, some in tracks(loci):
        exons = find_candidates(track, tables)
        cut = [
            replace(x, exons=_in_pieces(x.exons), minor_exons=_in_pieces(x.minor_exons))
            for x in some
        ]
        target = stages.targets(track, cut, exons)
        rows = (target > 0) | (random.random(len(target)) < share)
        minor = _before_u12_introns(track, cut)
        kept = Candidates(*map(np.concatenate, zip(exons.where(rows), minor, strict=True)))
        target = np.concatenate([target[rows], np.ones(len(minor.start), np.float32)])
        yield Examples(*exon_inputs(track, kept, enhancers), target)


def _in_pieces(exons: frozenset[Span]) -> frozenset[Span]:
    """A long exon's ends are scored apart."""
    long = {(a, b) for a, b in exons if a != NO_SITE and b - a > LONGEST}
    return (exons - long) | {end for a, b in long for end in ((a, NO_SITE), (NO_SITE, b))}


def _before_u12_introns(track: Track, loci: Sequence[Locus]) -> Candidates:
    """Several copies of each, since they are rare and the screen passes few of their donors."""
    found = [
        (origin + start, origin + end, INTERNAL, owner)
        for owner, (origin, locus) in enumerate(zip(track.starts.tolist(), loci, strict=True))
        for start, end in sorted(locus.exons)
        if NO_SITE not in (start, end) and locus.codes[end + 2 : end + 7].tobytes() == U12_DONOR
    ]
    return Candidates(*np.array(found * U12_COPIES, np.int64).reshape(-1, 4).T)


def fit_networks(
    trainer: Trainer,
    networks: nn.ModuleDict,
    examples: Examples,
    decoy_share: float,
    gene_exons: int,
    effort: float,
) -> None:
    """A short first run finds the hard decoys, and both networks then see those more often.

    `decoy_share` of the genes' decoys are among the `examples`, beside `gene_exons` real ones.
    """
    motifs, reader = networks["motifs"], networks["reader"]
    assert isinstance(motifs, MotifNetwork)
    for measured in (motifs.branch_points, motifs.donor_strength):
        measured.requires_grad_(False)
    count = int((examples.target > 0).sum())

    def motif_logits(bases: Tensor, features: Tensor) -> list[tuple[float, Tensor]]:
        exon, acceptor, _, donor, _ = motifs(bases, features).T
        return [(1, exon), (0.15, acceptor + donor)]  # so the two sites' scores stand alone too

    def reader_logits(bases: Tensor, features: Tensor) -> list[tuple[float, Tensor]]:
        with trainer.autocast():
            return [(1, reader(bases, features[:, :OUTLINE]))]

    def fit(stage: str, module: nn.Module, logits: Logits, epochs: float, rate: float) -> None:
        loss = _loss(trainer, logits, examples, hardness, decoy_share * gene_exons)
        steps = stages.steps_for(epochs, count, TRUE, effort)
        trainer.fit(stage, module, loss, steps, rate, 0.25 if module is reader else 0.1)

    hardness = np.ones(len(examples.target))
    fit("first-motifs", motifs, motif_logits, 2, 5e-3)
    first = in_batches(torch_graph(motifs), 256, examples.bases, examples.features)[:, 0]
    hardness = np.exp(0.6 * first.clip(-12, 0), dtype=float)
    fit("motifs", motifs, motif_logits, 14, 5e-3)
    fit("reader", reader, reader_logits, 5, 3e-3)


Logits = Callable[[Tensor, Tensor], list[tuple[float, Tensor]]]  # each with its weight in the loss


def _loss(
    trainer: Trainer, logits: Logits, examples: Examples, hardness: np.ndarray, odds: float
) -> Callable[[np.random.Generator, int], Tensor]:
    """Decoys are drawn by their `hardness`, and an offset undoes the bias of the draw.

    So a network still learns what a site's strength is worth, which hard decoys alone would hide.
    """
    true, false = np.flatnonzero(examples.target > 0), np.flatnonzero(examples.target == 0)
    drawn = hardness / hardness[false].sum()
    offsets = np.log(TRUE / odds / (FALSE * drawn)).astype(np.float32)
    shares = np.cumsum(drawn[false])[:-1]

    def loss(random: np.random.Generator, _: int) -> Tensor:
        decoys = false[np.searchsorted(shares, random.random(FALSE))]
        rows = np.concatenate([random.choice(true, TRUE), decoys])
        bases = stages.with_short_flanks(examples.bases[rows], random)
        features, target, offset = (
            trainer.tensor(x[rows]) for x in (examples.features, examples.target, offsets)
        )
        errors = [
            weight * F.binary_cross_entropy_with_logits(x + offset, target)
            for weight, x in logits(trainer.tensor(bases), features)
        ]
        return sum(errors[1:], errors[0])

    return loss
