"""Learn single splicing signals from measurements: branch points, donors and exonic enhancers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from sklearn.linear_model import Ridge
from torch import Tensor
from torch.nn import functional as F

from hexad.files import Source
from hexad.io.tables import Row
from hexad_splice import dna
from hexad_splice.dna import A, Codes, Floats, G, N
from hexad_splice.variants.networks import BranchPoints, DonorStrength
from hexad_training.common.trainer import Trainer
from hexad_training.splice.data import cell, naming, offsets

BATCH = 256
HEXAMER = 5 ** np.arange(5, -1, -1)  # a word's digits times these give its place in Track.k6
INTRON = BranchPoints.FARTHEST + BranchPoints.BEFORE
EXON = 20  # bases after the acceptor in a table of branch points


class Table(NamedTuple):
    """A file's rows."""

    source: Source
    rows: Sequence[Row]


def _codes(source: Source, row: Row, column: str, length: int | None = None) -> Codes:
    codes = dna.encode(dna.checked(cell(source, row, column)))
    if length not in (None, len(codes)):
        raise ValueError(f"its {column} must have {length} bases")
    return codes


def fit_branch_points(trainer: Trainer, network: BranchPoints, table: Table, effort: float) -> None:
    """Raises the share of each intron's probability that lies on its mapped branch points."""
    introns, labels = [], []
    for row in table.rows:
        with naming(table.source, row):
            intron = _codes(table.source, row, "sequence")[:-EXON]
            if len(intron) < INTRON or intron[-2:].tolist() != [A, G]:
                continue  # another kind of acceptor, which the scanner does not call
            places = np.arange(network.PLACES) + len(intron) - network.FARTHEST
            if (found := np.isin(places, offsets(row, "branchpoints"))).any():
                introns.append(intron[-INTRON:])
                labels.append(found)
    with naming(table.source, table.rows[0]):
        if not introns:
            raise ValueError(f"each sequence must be an intron's end, then {EXON} bases of exon")
    bases, is_branch = trainer.tensor(np.stack(introns)).long(), trainer.tensor(np.stack(labels))

    def loss(random: np.random.Generator, _: int) -> Tensor:
        rows = trainer.tensor(random.integers(len(bases), size=BATCH))
        logits = network(bases[rows]).log_softmax(1).masked_fill(~is_branch[rows], -1e4)
        return -logits.logsumexp(1).mean() + network.triplets.square().sum() * 2 / len(bases)

    trainer.fit("branch-points", network, loss, int(600 * effort) + 1, 0.03)


def fit_donors(trainer: Trainer, network: DonorStrength, table: Table, effort: float) -> None:
    """Each column that ends in `_psi` is a minigene, with a threshold of its own."""
    columns = [name for name in table.rows[0].cells if name.endswith("_psi")]
    words, percents = [], []
    for row in table.rows:
        with naming(table.source, row):
            words.append(_codes(table.source, row, "sequence", 9))
            percents.append([float(row.cells[name] or "nan") for name in columns])
    bases = trainer.tensor(np.stack(words)).long()
    shares = trainer.tensor(np.array(percents, np.float32) / 100).clamp(0, 1)
    thresholds = torch.nn.Parameter(torch.full((len(columns),), -3.0))

    def loss(random: np.random.Generator, _: int) -> Tensor:
        rows = trainer.tensor(random.integers(len(bases), size=4 * BATCH))
        logits, known = network(bases[rows])[:, None] + thresholds, shares[rows].isfinite()
        return F.binary_cross_entropy_with_logits(logits[known], shares[rows][known])

    both = torch.nn.ParameterList([*network.parameters(), thresholds])
    trainer.fit("donors", both, loss, int(1500 * effort) + 1, 0.02, 0.02)


def fit_enhancers(table: Table) -> Floats:
    """Each hexamer's effect on the log odds of inclusion, from random exons of one minigene.

    Ridge regression on the counts of words of three to six bases, folded into one table.
    """
    exons, inclusion = list[Codes](), []
    for row in table.rows:
        with naming(table.source, row):
            exons.append(_codes(table.source, row, "sequence", len(exons[0]) if exons else None))
            inclusion.append(float(cell(table.source, row, "psi")))
    bases = np.stack(exons)
    varying = np.flatnonzero((bases != bases[0]).any(0))
    words = sliding_window_view(bases[:, max(varying[0] - 3, 0) : varying[-1] + 4], 6, 1) @ HEXAMER
    counts = _counts(words, 5**6)
    every = np.arange(5**6)
    parts = [every[:, None] // 5 ** np.arange(7 - k) % 5**k for k in (3, 4, 5, 6)]
    spelling = sparse.hstack([_counts(x, 5**k) / x.shape[1] for k, x in enumerate(parts, 3)])
    psi = np.clip(inclusion, 0.02, 0.98)
    weights = Ridge(100, solver="lsqr").fit(counts @ spelling, np.log(psi / (1 - psi))).coef_
    return _centred(spelling @ weights)


def _counts(words: np.ndarray, size: int) -> sparse.csr_array:
    starts = np.arange(0, words.size + 1, words.shape[1])
    return sparse.csr_array((np.ones(words.size), words.ravel(), starts), (len(words), size))


def read_hexamers(table: Table) -> Floats:
    """Published enhancer scores; a hexamer that is not listed has 0."""
    scores = np.zeros(5**6)
    for row in table.rows:
        with naming(table.source, row):
            word = _codes(table.source, row, "hexamer", 6) @ HEXAMER
            scores[word] = float(cell(table.source, row, "score"))
    return _centred(scores)


def _centred(scores: np.ndarray) -> Floats:
    """With a mean of 0 and a spread of 1/3, and 0 for words that hold an N."""
    known = (np.indices((5,) * 6) != N).all(0).ravel()
    scaled = (scores - scores[known].mean()) / (3 * scores[known].std() + 1e-9)
    return np.where(known, scaled, 0).astype(np.float32)
