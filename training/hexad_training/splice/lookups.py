"""Fit the scanner's look-up tables: the screen, the codon table and the baseline."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hexad_splice.dna import Codes, Floats, Ints, N
from hexad_splice.scanner import screen
from hexad_splice.scanner.frames import is_stop
from hexad_splice.scanner.screen import Kind
from hexad_splice.scanner.track import Track
from hexad_training.common.trainer import Trainer
from hexad_training.splice.loci import Locus

PASSING = {"donor": 0.06, "acceptor": 0.12}  # the share of false candidates that the screen passes
BASELINE_WINDOW = {"donor": (-2, 7), "acceptor": (-20, 3)}
MOST_DECOYS = 400_000
SIDE = 80  # bases kept on each side of a candidate
REGION_SCALE = 0.2  # a region sums dozens of words, so each should move less than a motif's


def tracks(loci: Sequence[Locus], size: int = 1_000_000) -> Iterator[tuple[Track, Sequence[Locus]]]:
    first = total = 0
    for index, locus in enumerate(loci, 1):
        total += len(locus.codes)
        if total >= size or index == len(loci):
            yield Track([x.codes for x in loci[first:index]]), loci[first:index]
            first, total = index, 0


def candidate_windows(
    kind: Kind, genes: Sequence[Locus], exons: Sequence[Locus], random: np.random.Generator
) -> tuple[Codes, Codes, float]:
    """Windows around the true sites and a sample of the false, and the odds of a true one."""
    share = min(1, MOST_DECOYS / (0.08 * sum(len(locus.codes) for locus in genes)))
    true, false, counts = [], [], np.zeros(2)
    for loci in (genes, exons):
        for track, some in tracks(loci):
            at = screen.candidates(track, kind)
            known = [
                start + p
                for start, x in zip(track.starts, some, strict=True)
                for p in x.sites[kind.name]
            ]
            is_true = np.isin(at, known)
            true.append(track.windows(at[is_true] - SIDE, 2 * SIDE))
            if loci is genes:
                counts += is_true.sum(), (~is_true).sum()
                false.append(
                    track.windows(at[~is_true & (random.random(len(at)) < share)] - SIDE, 2 * SIDE)
                )
    return np.unique(np.concatenate(true), axis=0), np.concatenate(false), counts[0] / counts[1]


class _Screen(nn.Module):
    def __init__(self, kind: Kind) -> None:
        super().__init__()
        self.kind = kind
        self.motif = nn.Parameter(torch.zeros(len(kind.motif), 5**3))
        self.regions = nn.Parameter(torch.zeros(len(kind.regions), 5**5))
        self.bias = nn.Parameter(torch.tensor([-2.0]))

    def forward(self, windows: Tensor) -> Tensor:
        """The same sum as `screen.score`, in a form that has gradients."""
        codes = windows.long()
        k3 = codes[:, :-2] * 25 + codes[:, 1:-1] * 5 + codes[:, 2:]
        k5 = k3[:, :-2] * 25 + k3[:, 2:] % 25
        total = self.motif.gather(1, k3[:, [SIDE + at for at in self.kind.motif]].T).sum(0)
        for table, (start, end) in zip(self.regions, self.kind.regions, strict=True):
            words = k5[:, SIDE + start : SIDE + end]
            total = total + table.gather(0, words.flatten()).view_as(words).sum(1) * REGION_SCALE
        return total + self.bias


def fit_screen(
    trainer: Trainer, kind: Kind, true: Codes, false: Codes, steps: int, base: Mapping[str, Floats]
) -> dict[str, Floats]:
    """Logistic regression, drawn towards a base model's tables, or else towards zero."""
    module = _Screen(kind).to(trainer.device)
    if base:
        module.motif.data = trainer.tensor(base[f"{kind.name}.motif"].copy())
        module.regions.data = trainer.tensor(base[f"{kind.name}.regions"] / REGION_SCALE)
    priors = [(table, table.detach().clone()) for table in (module.motif, module.regions)]
    labels = trainer.tensor(np.repeat(np.array([1, 0], np.float32), [128, 896]))

    def loss(random: np.random.Generator, _: int) -> Tensor:
        windows = np.concatenate([random.choice(true, 128), random.choice(false, 896)])
        penalty = sum((table - prior).square().sum() for table, prior in priors)
        error = F.binary_cross_entropy_with_logits(module(trainer.tensor(windows)), labels)
        return error + penalty * 0.3 / len(true)

    trainer.fit(f"{kind.name}-screen", module, loss, steps, 0.03)
    with torch.no_grad():
        decoys = module(trainer.tensor(false[:: len(false) // 50_000 + 1])) - module.bias
        tables = {
            "motif": module.motif,
            "regions": module.regions * REGION_SCALE,
            "cutoff": decoys.quantile(1 - PASSING[kind.name])[None],
        }
        return {
            f"{kind.name}.{name}": table.detach().cpu().numpy() for name, table in tables.items()
        }


def fit_baseline(kind: Kind, true: Codes, false: Codes, odds: float) -> Floats:
    """A position weight matrix, [position, base], whose sum over a window is the log odds."""
    start, end = BASELINE_WINDOW[kind.name]
    shares = [
        ((windows[:, SIDE + start : SIDE + end, None] == np.arange(5)).sum(0) + 1)
        / (len(windows) + 5)
        for windows in (true, false)
    ]
    matrix: Floats = np.log(shares[0] / shares[1]).astype(np.float32)
    matrix[:, N] = 0
    return matrix + np.float32(np.log(odds) / len(matrix))


def _open_runs(codes: Codes) -> list[Ints]:
    """For each frame, the codon pairs of its longest stretch without a stop."""
    track = Track([codes])
    runs = []
    for first in track.starts[0] + np.arange(3):
        codons = track.k3[first : track.ends[0] - 2 : 3]
        stops = np.flatnonzero(is_stop(codons))
        edges = np.concatenate([[-1], stops, [len(codons)]])
        longest = np.diff(edges).argmax()
        runs.append(
            track.k6[first::3][edges[longest] + 1 : max(edges[longest + 1] - 1, 0)].astype(np.int64)
        )
    return runs


def fit_coding(genes: Sequence[Locus], exons: Sequence[Locus], base: Floats | None) -> Floats:
    """No CDS annotation is needed: a transcript's longest open frame is taken to be its protein."""
    background = sum(np.bincount(track.k6, minlength=5**6) for track, _ in tracks(genes))
    runs = []
    for locus in genes:
        spliced = np.concatenate([locus.codes[a:b] for a, b in max(locus.transcripts, key=len)])
        runs.append(max(_open_runs(spliced), key=len))
    table = _log_odds(np.concatenate(runs), np.asarray(background))
    for locus in exons:
        ((start, end),) = locus.exons
        body = locus.codes[start:end][:400]
        if whole := [run for run in _open_runs(body) if len(run) >= len(body) // 3 - 2]:
            runs.append(max(whole, key=lambda run: float(table[run].sum())))
    pairs = np.concatenate(runs)
    table = _log_odds(pairs, np.asarray(background))
    trust = np.float32(len(pairs) / (len(pairs) + 100_000))
    return table if base is None else trust * table + (1 - trust) * base


def _log_odds(pairs: Ints, background: Ints) -> Floats:
    known = (np.indices((5,) * 6) != N).all(0).reshape(125, 125)

    def following(counts: Ints) -> np.ndarray:
        # Where pairs are few, this falls back on how common each codon is.
        table = counts.reshape(125, 125) * known
        smoothed = table + 200 * (table.sum(0) + 1) / (table.sum() + 125)
        return np.asarray(smoothed / smoothed.sum(1, keepdims=True))

    odds = np.log(following(np.bincount(pairs, minlength=5**6)) / following(background))
    table: Floats = (odds.clip(-3, 3) * known).astype(np.float32).ravel()
    return table
