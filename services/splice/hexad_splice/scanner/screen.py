"""Stage one: a linear score for every GT, GC and AG, which about one position in 80 passes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hexad_splice.dna import A, C, Floats, G, Ints, T
from hexad_splice.scanner.track import UNIT, Track, fixed_point, running_sum


@dataclass(frozen=True)
class Kind:
    """A kind of site. Offsets count from the exon's base at the junction."""

    name: str
    motif: tuple[int, ...]  # where the triplets start that are scored by position
    regions: tuple[tuple[int, int], ...]  # where 5-mers are scored by composition


DONOR = Kind("donor", tuple(range(-3, 6)), ((-70, -6), (7, 50)))
ACCEPTOR = Kind("acceptor", (*range(-30, -6, 2), -6, -5, -4, -1, 0), ((2, 66), (-70, -30)))
KINDS = (DONOR, ACCEPTOR)
COPIES, REPEAT_REACH = 4, 800  # so many within so many bases, on each side, make a tandem repeat


class Sites(NamedTuple):
    """Candidate sites of one kind: their positions on a track, and their screening scores."""

    position: Ints
    score: Floats

    def block(self, start: int, size: int) -> "Sites":
        """`size` sites from the index `start`."""
        return Sites(self.position[start : start + size], self.score[start : start + size])


def candidates(track: Track, kind: Kind) -> Ints:
    codes = track.codes
    if kind is DONOR:
        found = np.flatnonzero((codes[1:-1] == G) & ((codes[2:] == T) | (codes[2:] == C)))
    else:
        found = np.flatnonzero((codes[:-2] == A) & (codes[1:-1] == G)) + 2
    # A dinucleotide at the very edge has no exon base to report.
    return found[~np.isin(found, np.concatenate([track.starts - 1, track.ends]))]


def score(track: Track, kind: Kind, at: Ints, tables: Mapping[str, Floats]) -> Floats:
    total = np.zeros(len(at), np.float32)
    first = at + kind.motif[0]
    for offset, table in zip(kind.motif, tables[f"{kind.name}.motif"], strict=True):
        total += table.take(track.k3[offset - kind.motif[0] :].take(first))
    for (start, end), table in zip(kind.regions, tables[f"{kind.name}.regions"], strict=True):
        sums = running_sum(fixed_point(table).take(track.k5))
        total += (sums.take(at + end) - sums.take(at + start)).astype(np.float32) / UNIT
    return total


def margins(track: Track, kind: Kind, tables: Mapping[str, Floats]) -> Sites:
    """Every candidate, in order, scored by how far it clears the cut-off."""
    at = candidates(track, kind)
    return Sites(at, score(track, kind, at, tables) - tables[f"{kind.name}.cutoff"])


def screen(track: Track, kind: Kind, tables: Mapping[str, Floats]) -> Sites:
    """The sites that pass."""
    at, margin = margins(track, kind, tables)
    return Sites(at[margin > 0], margin[margin > 0])


def outside_repeats(track: Track, sites: Sites) -> Sites:
    """Leaves out the inner copies of a site in a tandem repeat, which can hold thousands.

    A copy has the same twelve bases. Those at both ends of the repeat stay, since one may be real.
    """
    at = sites.position
    words = track.k6[at - 6].astype(np.int64) * 5**6 + track.k6[at]
    keys = words << 34 | (at + REPEAT_REACH * track.owner(at))
    order = np.argsort(keys)
    is_close = keys[order[COPIES:]] - keys[order[:-COPIES]] < REPEAT_REACH
    kept = np.ones(len(at), bool)
    kept[order[COPIES:-COPIES][is_close[:-COPIES] & is_close[COPIES:]]] = False
    return Sites(at[kept], sites.score[kept])
