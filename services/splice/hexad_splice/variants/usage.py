"""How much each junction near a variant is used on each allele, as its exons compete."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hexad_splice.dna import Floats, Ints
from hexad_splice.scanner.chain import Doubles
from hexad_splice.scanner.exons import FIRST, FLANK, INTERNAL, LAST
from hexad_splice.scanner.scan import Calls
from hexad_splice.variants.alleles import ABSENT, MAIN_TRANSCRIPT, PAD, Bools, PairedTrack
from hexad_splice.variants.exon_scorer import (
    SUREST,
    Candidates,
    ExonScorer,
    exon_usage,
    find_candidates,
    overlapping,
)

CALLED = 0.1  # the scanner's score from which a site's exons compete, however far from the variant
LEAD = 2.0  # log odds by which a main transcript's exon is taken to lead its rivals, at least


class Known(NamedTuple):
    """The junctions that the annotation or the scanner vouches for, on both alleles."""

    keys: Ints  # twice the place on the track, plus 1 for a donor; sorted
    scanned: Doubles
    rank: Ints

    @property
    def score(self) -> Doubles:
        """1 for an annotated junction, and else the scanner's score."""
        return np.maximum(self.scanned, self.rank > 0)


class Junctions(NamedTuple):
    """Candidate junctions on a track as columns, in order."""

    at: Ints
    is_donor: Bools
    usage: Doubles
    rank: Ints  # above 0 where it is annotated
    partner: Ints  # the other end of its likeliest internal exon, or ABSENT
    exon: Candidates  # its likeliest exon
    scores: Floats  # that exon's, from `ExonScorer.score`
    known: Known


def lookup(keys: Ints, wanted: Ints) -> Ints:
    """The index of each wanted key among sorted `keys`, or ABSENT."""
    rows = np.searchsorted(keys, wanted)
    return np.where(np.append(keys, np.iinfo(np.int64).max)[rows] == wanted, rows, ABSENT)


def picked(values: np.ndarray, rows: Ints) -> np.ndarray:
    """The `values` in some rows, and zeros for ABSENT."""
    return np.concatenate([values, np.zeros((1, *values.shape[1:]), values.dtype)])[rows]


def junction_usage(scorer: ExonScorer, track: PairedTrack, calls: Sequence[Calls]) -> Junctions:
    """The junctions of every exon that a variant can change, and of the exons in use beside it."""
    annotated, ranks = track.annotated()
    known = _known(track, calls, annotated, ranks)
    carried, kept = track.carried_over(annotated)
    found = _relevant(track, find_candidates(track, scorer.scanner.tables), known)
    columns = zip(annotated, carried.where(kept), found, strict=True)
    exons = Candidates(*map(np.concatenate, columns))
    identity = exons.start << 12 | np.minimum(exons.end - exons.start, 1023) << 2 | exons.shape
    _, first, row = np.unique(identity, True, True)
    exons, on_ref, on_alt = exons.where(first), row[: len(kept)], row[len(kept) :][: kept.sum()]

    scores = scorer.score(track, exons)
    logits = scorer.boosted(exons, scores[:, 0], known.keys >> 1, known.score)
    # The annotation says which exon wins on the reference; both alleles get the same raise.
    odds = np.exp(np.minimum(logits, SUREST))
    odds[on_ref] = 0
    rivals = 1 + overlapping(exons.start, exons.end, odds, annotated.start, annotated.end)
    lacking = np.log(rivals) + LEAD * (ranks == MAIN_TRANSCRIPT) - logits[on_ref]
    raised = np.zeros(len(logits))
    np.maximum.at(raised, np.concatenate([on_ref, on_alt]), np.append(lacking, lacking[kept]))
    return _junctions(exons, scores, exon_usage(exons, logits + raised), known)


def exon_ends(exons: Candidates) -> tuple[Ints, Ints]:
    """Each site of each exon as twice its junction, plus 1 for a donor; and that exon's row."""
    donors, acceptors = np.flatnonzero(exons.shape != LAST), np.flatnonzero(exons.shape != FIRST)
    keys = np.concatenate([2 * exons.end[donors] + 1, 2 * exons.start[acceptors]])
    return keys, np.concatenate([donors, acceptors])


def _known(track: PairedTrack, calls: Sequence[Calls], annotated: Candidates, ranks: Ints) -> Known:
    position, is_donor, score = map(np.concatenate, zip(*calls, strict=True))
    origins = np.repeat(track.starts[::2], [len(x.position) for x in calls])
    keys, rows = exon_ends(annotated)
    keys = np.concatenate([2 * (origins + position + is_donor) + is_donor, keys])
    at, is_donor, owner = keys >> 1, keys % 2 == 1, track.owner(keys >> 1)
    # A site that the variant takes away stays where it was, for its rivals to take over.
    place = at - track.starts[owner]
    place = np.where(place <= PAD, place, np.maximum(place + track.growth[owner // 2], PAD))
    moved = track.matches(at, is_donor)[0]
    moved = np.where(moved == ABSENT, track.starts[owner + 1] + place, moved)
    keys, site = np.unique(np.concatenate([keys, 2 * moved + is_donor]), return_inverse=True)
    scanned, rank = np.zeros(len(keys)), np.zeros(len(keys), np.int64)
    np.maximum.at(scanned, site, np.tile(np.append(score, np.zeros(len(rows))), 2))
    np.maximum.at(rank, site, np.tile(np.append(np.zeros(len(score), int), ranks[rows]), 2))
    return Known(keys, scanned, rank)


def _relevant(track: PairedTrack, exons: Candidates, known: Known) -> Candidates:
    first, last = track.starts[exons.owner] + PAD, track.ends[exons.owner] - PAD
    near = (exons.end + FLANK > first) & (exons.start - FLANK < last)
    keys, rows = exon_ends(exons)
    doubted = rows[picked(known.score, lookup(known.keys, keys)) < CALLED]
    in_use = (np.bincount(doubted, minlength=len(near)) == 0) & (exons.shape == INTERNAL)
    return exons.where(near | in_use)


def _junctions(exons: Candidates, scores: Floats, usage: Doubles, known: Known) -> Junctions:
    """A junction's usage is the sum over the exons that end in it."""
    keys, rows = exon_ends(exons)
    keys, site, counts = np.unique(keys, return_inverse=True, return_counts=True)
    last, is_donor = np.cumsum(counts) - 1, keys % 2 == 1
    best = rows[np.lexsort((usage[rows], site))[last]]
    paired = exons.where(rows[np.lexsort((usage[rows], exons.shape[rows] == INTERNAL, site))[last]])
    partner = np.where(paired.shape == INTERNAL, np.where(is_donor, *paired[:2]), ABSENT)
    totals = np.bincount(site, usage[rows], len(keys)).astype(float)
    rank = picked(known.rank, lookup(known.keys, keys))
    return Junctions(
        keys >> 1, is_donor, totals, rank, partner, exons.where(best), scores[best], known
    )
