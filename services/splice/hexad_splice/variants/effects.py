"""Score the sites that a variant can reach, on the reference and on the alternate allele."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hexad.runtime import in_batches
from hexad.runtime.numerics import sigmoid
from hexad_splice.dna import Floats, Ints
from hexad_splice.scanner.chain import Doubles
from hexad_splice.scanner.scan import Calls, log_odds
from hexad_splice.variants.alleles import ABSENT, AllelePair, Bools, PairedTrack
from hexad_splice.variants.exon_scorer import ExonScorer
from hexad_splice.variants.features import site_features
from hexad_splice.variants.usage import Junctions, junction_usage, lookup

FAINT = 1e-4  # the least usage that is told from none
LEAST_LOSS = 0.6  # of an annotated site whose outer bases are gone
MOST_STRETCH = 6  # of a variant's changes by the trees, which so cannot make one out of nothing


class Site(NamedTuple):
    """One row of `Sites`, with its scores rounded."""

    is_donor: bool
    on_ref: int
    on_alt: int
    partner: int
    rank: int
    destroyed: bool
    ref: float
    alt: float


class Sites(NamedTuple):
    """The sites of several allele pairs as columns. Junctions count from each allele's start."""

    pair: Ints
    is_donor: Bools
    on_ref: Ints  # ABSENT for a site that only the alternate allele has
    on_alt: Ints  # ABSENT where the variant takes it away
    partner: Ints  # the other end of its likeliest exon on the alternate allele, or ABSENT
    rank: Ints  # above 0 for an annotated site
    destroyed: Bools  # it is annotated, and its intron's outer bases are gone
    usage: Doubles  # [site, allele]

    def where(self, rows: np.ndarray) -> "Sites":
        """The rows that a mask or an array of indices picks."""
        return Sites(*(column[rows] for column in self))

    @property
    def change(self) -> Doubles:
        """Each site's gain, or if negative its loss."""
        return self.usage[:, 1] - self.usage[:, 0]

    def largest(self, values: Doubles, count: int) -> Doubles:
        """For each of `count` pairs, the largest of its sites' `values`, or 0 if that is more."""
        found = np.zeros(count)
        np.maximum.at(found, self.pair, values)
        return found

    def by_pair(self, count: int) -> list[list[Site]]:
        """The sites of each of `count` pairs."""
        found: list[list[Site]] = [[] for _ in range(count)]
        columns = (column.tolist() for column in (*self[:-1], *self.usage.round(4).T))
        for pair, *row in zip(*columns, strict=True):
            found[pair].append(Site(*row))
        return found


def score_sites(scorer: ExonScorer, pairs: Sequence[AllelePair], calls: Sequence[Calls]) -> Sites:
    """The sites with their final scores. `calls` are the scanner's, on each reference.

    A pair's result does not depend on the others.
    """
    sites, features = compare_alleles(scorer, pairs, calls)
    logits = site_logits(sites)
    if "calibrator" in scorer.graphs and len(logits):
        logits = in_batches(scorer.graphs["calibrator"], 1024, logits, features)
    scored = with_scores(sites, logits)
    if scorer.trees and len(logits):
        return blended(scored, scorer.trees(variant_features(sites, features, len(pairs))))
    return scored


def site_logits(sites: Sites) -> Floats:
    """[site, allele]: the log odds that the calibrator starts from."""
    return log_odds(sites.usage.clip(FAINT, 1 - FAINT)).astype(np.float32)


def with_scores(sites: Sites, logits: Floats) -> Sites:
    """A site that an allele lacks scores 0 on it, and a destroyed one is a loss whatever else."""
    ref, alt = np.where(sites.usage > 0, sigmoid(logits), 0).T
    ref = np.where(sites.destroyed, np.maximum(ref, LEAST_LOSS), ref)
    alt = np.where(sites.destroyed, np.minimum(alt, ref - LEAST_LOSS), alt)
    return sites._replace(usage=np.column_stack([ref, alt]))


def variant_features(sites: Sites, features: Floats, count: int) -> Floats:
    """[pair, feature], for the trees, from the result of `compare_alleles`.

    They see the site that gains most, the one that loses most, and the one that was most in use.
    """
    logits, change = site_logits(sites), sites.change
    own = np.column_stack([features, logits, np.diff(logits), change])
    columns = []
    for lead in (change, -change, sites.usage[:, 0]):
        order = np.lexsort((-lead.round(4), sites.pair))  # so that rounding errors settle no tie
        pairs, first = np.unique(sites.pair[order], return_index=True)
        columns.append(np.zeros((count, own.shape[1])))
        columns[-1][pairs] = own[order[first]]
    for rows in (sites.is_donor, ~sites.is_donor, sites.rank > 0, sites.rank == 0, True):
        columns += [sites.largest(sign * change * rows, count) for sign in (1, -1)]
    columns.append(sites.largest(np.abs(change), count))
    return np.column_stack(columns).astype(np.float32)


def blended(sites: Sites, chances: Doubles) -> Sites:
    """Scales each variant's changes, to bring the largest half way to the trees' probability."""
    deltas = sites.largest(np.abs(sites.change), len(chances))
    stretch = np.minimum((1 + chances / deltas.clip(1e-9)) / 2, MOST_STRETCH)[sites.pair]
    ref, alt = sites.usage.T
    moved = (ref + stretch * sites.change).clip(0, 1)
    alt = np.where(sites.destroyed | (alt == 0), alt, moved)
    return sites._replace(usage=np.column_stack([ref, alt]))


def compare_alleles(
    scorer: ExonScorer, pairs: Sequence[AllelePair], calls: Sequence[Calls]
) -> tuple[Sites, Floats]:
    """The sites with their usage before calibration, and the calibrator's features of each."""
    track = PairedTrack(pairs, scorer.scanner.tables)
    found = junction_usage(scorer, track, calls)
    ref, alt, intact = _matched(track, found)
    either = np.where(ref == ABSENT, alt, ref)
    usage = np.column_stack([np.where(x == ABSENT, 0, found.usage[x]) for x in (ref, alt)])
    rank = np.where(ref == ABSENT, 0, found.rank[ref])
    pair = track.owner(found.at[either]) // 2

    def counted(junctions: Ints, rows: Ints, allele: int) -> Ints:
        lacking = (rows == ABSENT) | (junctions[rows] == ABSENT)
        return np.where(lacking, ABSENT, junctions[rows] - track.starts[2 * pair + allele])

    places = counted(found.at, ref, 0), counted(found.at, alt, 1), counted(found.partner, alt, 1)
    sites = Sites(pair, found.is_donor[either], *places, rank, (rank > 0) & ~intact, usage)
    rows = np.flatnonzero((usage.max(1) > FAINT) | (rank > 0))
    return sites.where(rows), site_features(track, found, ref[rows], alt[rows], scorer.enhancers)


def _matched(track: PairedTrack, found: Junctions) -> tuple[Ints, Ints, Bools]:
    """Each site's rows on both alleles, or ABSENT, and whether its outer bases are intact."""
    is_ref = track.owner(found.at) % 2 == 0
    # Where a deletion in a repeat merges two sites, the one that was in use lives on.
    ref = np.lexsort((-found.usage, -found.rank))
    ref = ref[is_ref[ref]]
    places, intact = track.matches(found.at[ref], found.is_donor[ref])
    wanted = lookup(2 * found.at + found.is_donor, 2 * places + found.is_donor[ref])
    alt, first = np.full(len(ref), ABSENT), np.unique(wanted, return_index=True)[1]
    alt[first] = wanted[first]
    new = np.setdiff1d(np.flatnonzero(~is_ref), alt)
    return (
        np.concatenate([ref, np.full(len(new), ABSENT)]),
        np.concatenate([alt, new]),
        np.concatenate([intact, np.ones(len(new), bool)]),
    )
