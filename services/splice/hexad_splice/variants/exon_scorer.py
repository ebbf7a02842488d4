"""Score candidate exons by their own bases alone.

The spliceosome does not read codons, so a new stop codon should not look like a lost site. The
networks here have no reading-frame input. The annotation, or else the scanner on the reference,
says where an exon is in use; that raises the odds of both alleles alike.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load

from hexad.models.store import Bundle
from hexad.runtime import Graph, in_batches, load_graphs
from hexad_splice.dna import A, C, Codes, Floats, G, Ints, T
from hexad_splice.scanner.chain import Doubles
from hexad_splice.scanner.exons import (
    BODY,
    FIRST,
    FLANK,
    LAST,
    LONGEST,
    OUTLINE,
    outline,
    pairs,
    site_windows,
    spans,
)
from hexad_splice.scanner.scan import EXON_BYTES, Scanner, load_scanner
from hexad_splice.scanner.screen import ACCEPTOR, DONOR, screen
from hexad_splice.scanner.track import UNIT, Track, fixed_point, running_sum
from hexad_splice.variants.config import ENHANCER_TABLES, MOTIF_COLUMNS, VariantConfig
from hexad_splice.variants.trees import TREES, Trees

ENHANCERS = "enhancers.safetensors"
NO_ENHANCERS = np.zeros((ENHANCER_TABLES, 5**6), np.float32)
SOFTNESS = 0.7  # scales the log odds, so that a strong exon still has room to weaken
IN_USE = 0.1  # the sum of the known sites' scores at which an exon gets half of the boost
SUREST = 12.0  # log odds; beyond this, sums of odds would lose the small ones
WORTH_READING = -9.0  # the motif network's log odds from which the slower reader is asked too


class Candidates(NamedTuple):
    """Half-open on a track. Each end of an exon over LONGEST stands as a first or a last exon."""

    start: Ints
    end: Ints
    shape: Ints
    owner: Ints

    def where(self, rows: np.ndarray) -> "Candidates":
        """The rows that a mask or an array of indices picks."""
        return Candidates(*(column[rows] for column in self))


def find_candidates(track: Track, tables: Mapping[str, Floats]) -> Candidates:
    """Each site that passes the scanner's screen, alone and paired with those within LONGEST."""
    donors, acceptors = (screen(track, kind, tables).position for kind in (DONOR, ACCEPTOR))
    left, right = pairs(track, acceptors, donors, acceptors + LONGEST)
    start, end, shape = spans(acceptors[left], donors[right], donors, acceptors)
    return Candidates(start, end, shape, track.owner(np.where(shape == FIRST, end - 1, start)))


def enhancer_sums(track: Track, enhancers: Floats) -> np.ndarray:
    """[table, place]: running sums of the hexamers' scores, in multiples of 1/UNIT."""
    return np.stack([running_sum(fixed_point(table).take(track.k6)) for table in enhancers])


def exon_inputs(track: Track, exons: Candidates, enhancers: Floats) -> tuple[Codes, Floats]:
    """The bases at each exon's ends, and its outline followed by its mean enhancer scores."""
    start, end, shape, _ = exons
    bases = site_windows(track, start, end)
    # The networks know only GT-AG and GC-AG, so an annotated AT-AC intron is shown as GT-AG.
    bases[shape != FIRST, 0, FLANK - 2 : FLANK] = A, G
    is_gc = (bases[:, 1, BODY] == G) & (bases[:, 1, BODY + 1] == C)
    bases[(shape != LAST) & ~is_gc, 1, BODY : BODY + 2] = G, T
    sums = enhancer_sums(track, enhancers)
    totals = sums[:, np.maximum(end - 7, start + 1)] - sums[:, start + 1]
    means = totals * (5 / UNIT) / (end - start + 10)
    return bases, np.column_stack([outline(start, end, shape), means.T]).astype(np.float32)


class ExonScorer(NamedTuple):
    """A `splice-variants` model, loaded."""

    scanner: Scanner
    graphs: Mapping[str, Graph]  # always the reader
    enhancers: Floats
    boost: float  # log odds, for an exon that is known to be in use
    trees: Trees | None = None

    def score(self, track: Track, exons: Candidates) -> Floats:
        """[exon, column]: the log odds, then the MOTIF_COLUMNS, then the enhancer scores.

        An exon is read once, however many alleles leave its bases as they are.
        """
        bases, features = exon_inputs(track, exons, self.enhancers)
        rows = np.hstack([bases.reshape(-1, 2 * (FLANK + BODY)), features.copy("C").view(np.uint8)])
        _, first, copy = np.unique(rows.view(f"V{rows.shape[1]}")[:, 0], True, True)
        return self.read(bases[first], features[first])[copy]

    def read(self, bases: Codes, features: Floats) -> Floats:
        """`score`, from the result of `exon_inputs`."""
        motifs = np.zeros((len(bases), len(MOTIF_COLUMNS)), np.float32)
        if len(bases) and "motifs" in self.graphs:
            motifs = in_batches(self.graphs["motifs"], 32, bases, features)
        logits = motifs[:, 0].copy()
        if (rows := logits > WORTH_READING).any():
            read = in_batches(self.graphs["reader"], 32, bases[rows], features[rows, :OUTLINE])
            logits[rows] = (logits[rows] + read) / 2 if "motifs" in self.graphs else read
        return np.column_stack([logits, motifs, features[:, OUTLINE:]])

    def boosted(self, exons: Candidates, logits: Floats, known: Ints, scores: Doubles) -> Doubles:
        """Softened log odds, raised for exons that hold one of the `known` junctions."""
        used = overlapping(known, known + 1, scores, exons.start, exons.end + 1)
        return SOFTNESS * logits + self.boost * used / (used + IN_USE)


def exon_usage(exons: Candidates, logits: Doubles) -> Doubles:
    """Each exon's probability, against no exon at all and against those that overlap it."""
    odds = np.exp(np.minimum(logits, SUREST))
    usage: Doubles = odds / (1 + overlapping(exons.start, exons.end, odds, exons.start, exons.end))
    return usage


def overlapping(starts: Ints, ends: Ints, weights: Doubles, low: Ints, high: Ints) -> Doubles:
    """For each span from `low` to `high`, the total weight of the spans that overlap it."""

    def before(places: Ints, limits: Ints) -> Doubles:
        order = np.argsort(places)
        sums = np.concatenate([[0], np.cumsum(weights[order])])
        return sums[np.searchsorted(places[order], limits)]

    return np.maximum(before(starts, high) - before(ends, low + 1), 0)


def load_exon_scorer(bundle: Bundle, device: str) -> ExonScorer:
    """The model in a `splice-variants` bundle, on "cpu" or "cuda"."""
    config = VariantConfig.of(bundle)

    def build() -> Any:
        from hexad_splice.variants.networks import networks_of

        return networks_of(config)

    half = ["reader"]
    graphs = load_graphs(bundle, config.graphs, build, device, 1, row_bytes=EXON_BYTES, half=half)
    enhancers = load(bundle.read(ENHANCERS))["hexamers"] if "motifs" in graphs else NO_ENHANCERS
    trees = Trees(**load(bundle.read(TREES))) if TREES in bundle.manifest.checksums else None
    scanner = load_scanner(bundle.part("scanner"), device)
    return ExonScorer(scanner, graphs, enhancers, config.boost, trees)
