"""Weigh candidate exons by their own bases alone.

The spliceosome does not read codons, so a new stop codon should not look like a lost site. The
reader here is told nothing of reading frames. The scanner, which is, sees only the reference, and
says where an exon is in use; that raises the odds of both alleles alike.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hexad.models.store import Bundle
from hexad.runtime import Graph, in_batches, load_graphs
from hexad_splice.dna import Floats, Ints
from hexad_splice.scanner.chain import Doubles
from hexad_splice.scanner.exons import FIRST, LAST, LONGEST, outline, pairs, site_windows, spans
from hexad_splice.scanner.scan import EXON_BYTES, Calls, Scanner, load_scanner
from hexad_splice.scanner.screen import ACCEPTOR, DONOR, screen
from hexad_splice.scanner.track import Track

DESIGN = 1
SOFTNESS = 0.7  # scales the log odds, so that a strong exon still has room to weaken
IN_USE = 0.1  # the sum of the scanner's scores at which an exon gets half of the boost
SUREST = 12.0  # log odds; beyond this, sums of odds would lose the small ones


class Candidates(NamedTuple):
    """Half-open on a track. Each end of an exon over LONGEST stands as a first or a last exon."""

    start: Ints
    end: Ints
    shape: Ints
    owner: Ints
    margin: Floats  # by which its sites passed the screen

    def where(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(column[rows] for column in self))


def find_candidates(track: Track, tables: Mapping[str, Floats]) -> Candidates:
    (donors, closing), (acceptors, opening) = (screen(track, x, tables) for x in (DONOR, ACCEPTOR))
    left, right = pairs(track, acceptors, donors, acceptors + LONGEST)
    start, end, shape = spans(acceptors[left], donors[right], donors, acceptors)
    owner = track.owner(np.where(shape == FIRST, end - 1, start))
    margin = np.concatenate([opening[left] + closing[right], closing, opening])
    return Candidates(start, end, shape, owner, margin)


class ExonScorer(NamedTuple):
    scanner: Scanner
    reader: Graph
    boost: float  # log odds, for an exon where the scanner is sure of one

    def logits(self, track: Track, exons: Candidates) -> Floats:
        """An exon is read once, however many alleles leave its bases as they are."""
        if not len(exons.start):
            return np.zeros(0, np.float32)
        bases = site_windows(track, exons.start, exons.end)
        features = outline(exons.start, exons.end, exons.shape)
        rows = np.hstack([bases.reshape(len(bases), -1), features.copy("C").view(np.uint8)])
        _, first, copy = np.unique(rows.view(f"V{rows.shape[1]}")[:, 0], True, True)
        return in_batches(self.reader, 32, bases[first], features[first])[copy]

    def sites(self, track: Track, exons: Candidates, sites: Ints, scores: Doubles) -> Calls:
        """On the track. `sites` and `scores` are the scanner's."""
        used = _sum_before(sites, scores, exons.end + 1) - _sum_before(
            sites, scores, exons.start - 1
        )
        logits = SOFTNESS * self.logits(track, exons) + self.boost * used / (used + IN_USE)
        odds = np.exp(np.minimum(logits, SUREST))
        # An exon stands against none at all, and against those that overlap it.
        begun = _sum_before(exons.start, odds, exons.end)
        chance = odds / (1 + begun - _sum_before(exons.end, odds, exons.start + 1))
        donors, acceptors = exons.shape != LAST, exons.shape != FIRST
        marks = np.concatenate([2 * exons.end[donors] - 1, 2 * exons.start[acceptors]])
        marks, site = np.unique(marks, return_inverse=True)
        totals = np.bincount(site, np.concatenate([chance[donors], chance[acceptors]]))
        return Calls(marks >> 1, marks % 2 == 1, totals.astype(float))


def _sum_before(places: Ints, weights: Doubles, limits: Ints) -> Doubles:
    order = np.argsort(places)
    return np.concatenate([[0], np.cumsum(weights[order])])[np.searchsorted(places[order], limits)]


def load_exon_scorer(bundle: Bundle, device: str) -> ExonScorer:
    def build() -> Any:
        from hexad_splice.scanner.networks import LocalNetworks

        return LocalNetworks()

    boost = bundle.config(DESIGN)["boost"]
    names = ["reader"]
    reader = load_graphs(bundle, names, build, device, 1, row_bytes=EXON_BYTES, half=names)[
        "reader"
    ]
    return ExonScorer(load_scanner(bundle.part("scanner"), device), reader, boost)
