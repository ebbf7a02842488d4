"""Lay out both alleles of a variant on one strand, and match their splice junctions.

Everything here reads along the transcribed strand, so a gene and its mirror image score alike.
A junction is the boundary between two bases: an exon runs from one up to the next.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from hexad_splice import dna
from hexad_splice.dna import A, C, Floats, G, Ints, T
from hexad_splice.scanner import screen
from hexad_splice.scanner.exons import BODY, FIRST, FLANK, INTERNAL, LAST, LONGEST
from hexad_splice.scanner.track import Track
from hexad_splice.variants.edits import shared_ends
from hexad_splice.variants.exon_scorer import Candidates
from hexad_splice.variants.schemas import REACH

Bools = NDArray[np.bool_]
Place = TypeVar("Place", int, Ints)
PAD = REACH + FLANK + 8  # all that the farthest site's own score reads
ABSENT = -1
UNANNOTATED, OTHER_TRANSCRIPT, MAIN_TRANSCRIPT = range(3)
GT, GC, AG = 5 * G + T, 5 * G + C, 5 * A + G


class AnnotatedExon(NamedTuple):
    """Half-open on an `AllelePair`'s reference; it may reach beyond it."""

    start: int
    end: int
    shape: int
    rank: int  # OTHER_TRANSCRIPT or MAIN_TRANSCRIPT


class AllelePair(NamedTuple):
    """Both alleles on the transcribed strand, with PAD unchanged bases on each side."""

    ref: str
    alt: str
    exons: tuple[AnnotatedExon, ...] | None = None  # None where no transcript is annotated


def has_slipped(on_ref: Place, on_alt: Place, alt_length: Place) -> Any:
    """Whether a deletion that can be spelt from a donor's +1 leaves its GT, but a little earlier.

    Takes the donor's junction on each allele, and the alternate allele's length; or arrays of them.
    """
    return (on_alt != ABSENT) & (on_alt < on_ref) & (on_ref <= alt_length - PAD)


class PairedTrack(Track):
    """Each pair's reference, with an even `owner`, and then its alternate allele."""

    def __init__(self, pairs: Sequence[AllelePair], tables: Mapping[str, Floats]) -> None:
        super().__init__([dna.encode(text) for pair in pairs for text in pair[:2]])
        self.pairs, self._tables = pairs, tables
        shared = [shared_ends(pair.ref[PAD:-PAD], pair.alt[PAD:-PAD]) for pair in pairs]
        self._head, self._tail = np.array(shared).T + PAD
        self.growth: Ints = np.diff(self.ends - self.starts)[::2]

    def dinucleotides(self, junctions: Ints, is_donor: Bools) -> Ints:
        """The intron's two outer bases at each junction, in base 5."""
        first = junctions - 2 * ~is_donor
        return 5 * self.codes[first].astype(np.int64) + self.codes[first + 1]

    def matches(self, junctions: Ints, is_donor: Bools) -> tuple[Ints, Bools]:
        """Each reference junction on the alternate allele or ABSENT, and whether it is intact.

        Its match leaves the exon as it is. If the intron's outer bases are not there, it leaves
        the intron as it is, and the indel falls in the exon. A GT that became GC is not intact.
        """
        pair = self.owner(junctions) // 2
        start, end, growth = self.starts[2 * pair], self.ends[2 * pair], self.growth[pair]
        at = junctions - start + self.starts[2 * pair + 1]
        from_left = np.where((junctions - start <= self._head[pair]) | (growth == 0), at, ABSENT)
        from_right = np.where(end - junctions <= self._tail[pair], at + growth, ABSENT)
        by_exon, by_intron = np.where(is_donor, [from_left, from_right], [from_right, from_left])
        own, tried, intact = self.dinucleotides(junctions, is_donor), [], []
        for place in (by_exon, by_intron):
            found = np.where(place == ABSENT, ABSENT, self.dinucleotides(place, is_donor))
            intact.append((found == own) | ((own == GC) & (found == GT)))
            tried.append(np.where(is_donor, (found == GT) | (found == GC), found == AG))
        chosen = np.select([*intact, *tried], [by_exon, by_intron] * 2, ABSENT)
        # A duplication that can be read as exonic gives the expected transcript with either copy.
        exonic = np.where(
            is_donor, end - junctions < self._tail[pair], junctions - start < self._head[pair]
        )
        twice = intact[0] & intact[1] & (growth != 0) & exonic
        for kind, rows in ((screen.DONOR, twice & is_donor), (screen.ACCEPTOR, twice & ~is_donor)):
            if rows.any():
                copies = np.stack([by_exon[rows], by_intron[rows]])
                scores = screen.score(self, kind, (copies - is_donor[rows]).ravel(), self._tables)
                chosen[rows] = np.choose(scores.reshape(2, -1).argmax(0), copies)
        return chosen, intact[0] | intact[1]

    def annotated(self) -> tuple[Candidates, Ints]:
        """The annotated exons whose sites lie on the references, and their ranks."""
        found = []
        for index, pair in enumerate(self.pairs):
            origin, size = int(self.starts[2 * index]), len(pair.ref)
            for start, end, shape, rank in pair.exons or ():
                opens = shape != FIRST and 2 <= start <= size - 2
                closes = shape != LAST and 2 <= end <= size - 2
                pieces = [(start, start + BODY, LAST)] * opens + [(end - BODY, end, FIRST)] * closes
                if opens and closes and end - start <= LONGEST:
                    pieces = [(start, end, INTERNAL)]
                found += [(origin + a, origin + b, form, 2 * index, rank) for a, b, form in pieces]
        *columns, ranks = np.array(found, np.int64).reshape(-1, 5).T
        return Candidates(*columns), ranks

    def carried_over(self, exons: Candidates) -> tuple[Candidates, Bools]:
        """Reference exons on the alternate allele, and which of them still have their sites."""
        is_donor = np.ones(len(exons.start), bool)
        start = self.matches(np.where(exons.shape == FIRST, exons.end, exons.start), ~is_donor)[0]
        end = self.matches(np.where(exons.shape == LAST, exons.start, exons.end), is_donor)[0]
        start = np.where(exons.shape == FIRST, end - BODY, start)
        end = np.where(exons.shape == LAST, start + BODY, end)
        kept = (start > 0) & (end > start)
        return Candidates(start, end, exons.shape, exons.owner + 1), kept
