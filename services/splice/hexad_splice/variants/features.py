"""Describe each site and what a variant does to it, for the calibrator."""

import numpy as np

from hexad_splice.dna import Floats, Ints
from hexad_splice.scanner.exons import INTERNAL, LONGEST
from hexad_splice.scanner.scan import log_odds
from hexad_splice.scanner.track import UNIT
from hexad_splice.variants.alleles import (
    ABSENT,
    AG,
    MAIN_TRANSCRIPT,
    PAD,
    Bools,
    PairedTrack,
    has_slipped,
)
from hexad_splice.variants.exon_scorer import enhancer_sums, overlapping
from hexad_splice.variants.schemas import REACH
from hexad_splice.variants.usage import Junctions, lookup, picked

TRUSTED = 0.5  # the least score of a known junction that counts as an exon's end
FAR = 400
CLEAR = 7  # bases from an exon's end, beyond which a change touches no hexamer of its site
AG_EXCLUSION_ZONE = (-22, -3)  # an AG that starts here hinders the acceptor


def site_features(
    track: PairedTrack, found: Junctions, ref: Ints, alt: Ints, enhancers: Floats
) -> Floats:
    """[site, config.FEATURES]. `ref` and `alt` are each site's rows in `found`, or ABSENT."""
    either = np.where(ref == ABSENT, alt, ref)
    at, is_donor, known = found.at[either], found.is_donor[either], found.known
    owner = track.owner(at)
    own = _own_features(found)
    annotated = np.array([pair.exons is not None for pair in track.pairs])[owner // 2]
    rank = picked(found.rank, ref)
    scanned = picked(known.scanned, lookup(known.keys, 2 * at + is_donor)) * (ref != ABSENT)
    # An exon's scores: both networks', the motif network's, its signals', and the enhancer sums.
    lengths = np.where(found.exon.shape == INTERNAL, found.exon.end - found.exon.start, 100)
    scores = np.column_stack([found.scores[:, :-2], found.scores[:, -2:] * (lengths[:, None] + 10)])
    changes = (picked(scores, alt) - picked(scores, ref)) / np.array([1, 1, 1, 1, 1, 1, 5, 5])
    comparable = (ref != ABSENT) & (alt != ABSENT)
    comparable &= found.exon.shape[ref] == found.exon.shape[alt]
    changes = np.where(comparable[:, None], changes, 0)
    # The networks read only the ends of a long exon, but its enhancers count throughout.
    around = _ends_of_long_exon(track, 2 * at + is_donor) & (alt != ABSENT)
    if around.any():
        sums = enhancer_sums(track, enhancers)
        totals = (sums[:, track.ends] - sums[:, track.starts]).T / UNIT
        changes[around, -2:] = totals[owner[around] + 1] - totals[owner[around]]
    columns = [
        is_donor,
        annotated,
        rank == MAIN_TRANSCRIPT,
        rank > 0,
        np.sqrt(scanned),
        _inside_annotated_exon(track, at),
        *(_nearness(track, found, 2 * at + kind) for kind in (is_donor, ~is_donor)),
        *picked(own, ref).T,
        ref == ABSENT,
        # From here on they depend on the alternate allele.
        alt == ABSENT,
        *picked(own, alt).T,
        _nearness(track, found, 2 * picked(found.partner, alt) + ~is_donor),
        np.log1p(np.abs(track.growth[owner // 2])) / 2,
        np.exp(-_distance_from_variant(track, at) / 10),
        _inside_annotated_exon(track, track.starts[owner] + PAD),
        np.exp(-_distance_from_variant(track, at) / 60),
        np.arcsinh(_depth_of_variant(track, at, is_donor) / 2) / 4,
        *(np.tanh(changes / 4) * 2).T,
        *_junction_changes(track, found.at[ref], found.at[alt], is_donor)
        * (ref != ABSENT)
        * (alt != ABSENT),
    ]
    return np.array(columns, np.float32).T.copy()


def _ends_of_long_exon(track: PairedTrack, keys: Ints) -> Bools:
    """Which reference junctions end a long annotated exon that holds their variant, in reach."""
    ends = [
        2 * (origin + at) + is_donor
        for origin, pair in zip(track.starts[::2].tolist(), track.pairs, strict=True)
        for start, end, shape, _ in pair.exons or ()
        if shape == INTERNAL and end - start > LONGEST
        if start + CLEAR <= PAD and len(pair.ref) - PAD <= end - CLEAR
        for is_donor, at in enumerate((start, end))
        if PAD - REACH <= at <= len(pair.ref) - PAD + REACH
    ]
    return np.isin(keys, ends)


def _junction_changes(track: PairedTrack, ref: Ints, alt: Ints, is_donor: Bools) -> np.ndarray:
    """[2, site]: AGs gained between branch point and acceptor, and a donor's slip."""
    zone = np.arange(*AG_EXCLUSION_ZONE)
    counts = [(track.k3[x[:, None] + zone] // 5 == AG).sum(1) for x in (ref, alt)]
    on_ref, on_alt = (x - track.starts[track.owner(x)] for x in (ref, alt))
    slipped = has_slipped(on_ref, on_alt, (track.ends - track.starts)[track.owner(alt)])
    return np.stack([2 * np.sign(counts[1] - counts[0]) * ~is_donor, 10 * (slipped & is_donor)])


def _own_features(found: Junctions) -> Floats:
    """[junction, 10]: its usage, and the scores, shape and length of its likeliest exon."""
    exon, _, acceptor, branch, donor, measured, *enhancers = found.scores.T
    columns = [
        log_odds(found.usage.clip(1e-4, 1 - 1e-4)) / 5,
        (exon.clip(-12, 8) + 4) / 5,
        *(np.tanh(x / 6) for x in (acceptor, branch, donor, measured / 2)),
        *enhancers,
        found.exon.shape != INTERNAL,
        np.log((found.exon.end - found.exon.start) / 120),
    ]
    return np.array(columns, np.float32).T


def _nearness(track: PairedTrack, found: Junctions, keys: Ints) -> np.ndarray:
    """From 1 at a trusted junction of the kind that each key names, to 0 at FAR bases from one."""
    trusted = found.known.keys[found.known.score >= TRUSTED]
    # Kinds and sequences are moved far apart, so that one search serves them all.
    places, wanted = ((x >> 1) + FAR * track.owner(x >> 1) + (x % 2 << 40) for x in (trusted, keys))
    places = np.concatenate([[-(1 << 50)], np.sort(places), [1 << 50]])
    after = np.searchsorted(places, wanted)
    distance = np.minimum(places[after] - wanted, wanted - places[after - 1])
    return np.asarray(1 - np.log1p(np.minimum(distance, FAR) / 10) / np.log1p(FAR / 10))


def _inside_annotated_exon(track: PairedTrack, places: Ints) -> np.ndarray:
    """On either allele. An exon's own junctions count as inside it."""
    spans = []
    for index, pair in enumerate(track.pairs):
        for allele, growth in enumerate((0, int(track.growth[index]))):
            origin, size = int(track.starts[2 * index + allele]), len(pair[allele] or "")
            for exon in pair.exons or ():
                moved = (x if x <= PAD else max(x + growth, PAD) for x in exon[:2])
                spans.append([origin + min(max(x, -1), size + 1) for x in moved])
    starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
    return overlapping(starts, ends + 1, np.ones(len(starts)), places, places + 1) > 0.5


def _distance_from_variant(track: PairedTrack, at: Ints) -> Ints:
    owner = track.owner(at)
    return np.maximum(track.starts[owner] + PAD - at, at - track.ends[owner] + PAD).clip(0)


def _depth_of_variant(track: PairedTrack, at: Ints, is_donor: Bools) -> Ints:
    """How far into each site's intron the variant lies; negative on the side of its exon."""
    owner = track.owner(at)
    after = (track.starts[owner] + PAD + 1 - at).clip(0)
    before = (at - track.ends[owner] + PAD + 1).clip(0)
    return np.where(is_donor, after - before, before - after)
