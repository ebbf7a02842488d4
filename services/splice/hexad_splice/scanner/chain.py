"""Stage four: weigh every way of chaining candidate exons into genes (forward-backward).

Between exons a strand is in one of six states. An exon moves it from one to another, so an exon
that keeps its neighbours' reading frame gains weight, and two that overlap share theirs.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hexad_splice.dna import Floats, Ints

OUTSIDE, LEADER, PHASE, TRAILER = 0, 1, 2, 5  # PHASE + 0, 1, 2 are introns within coding sequence
STATES = 6
SHORTEST_INTRON = 30
AT_EDGE = np.array([1, 0.05, 0.05, 0.05, 0.05, 0.01])  # a sequence may begin or end inside a gene

Doubles = NDArray[np.float64]


class Links(NamedTuple):
    """Candidate exons of several sequences; no path leads from one `owner` to another."""

    owner: Ints
    start: Ints
    end: Ints
    moves: Floats  # [exon, state before, state after]: the weight of that move


def _sweep(links: Links) -> tuple[Doubles, Doubles, Doubles]:
    """For each exon: the paths that can precede it (by state, and a log scale), and all paths."""
    order = np.lexsort((links.end, links.owner))
    owner = links.owner[order]
    apart = owner << 34
    first, after_last = (np.searchsorted(owner, owner, side) for side in ("left", "right"))
    # Row r + 1 sums the paths through the first r + 1 exons; row 0 is a sequence's edge.
    rows = np.arange(len(order))
    fits = np.searchsorted(
        apart + links.end[order], apart + links.start[order] - SHORTEST_INTRON, "right"
    )
    fits[fits == first] = 0
    rows[rows == first] = 0
    paths, scales = np.empty((len(order) + 1, STATES)), [0.0]
    paths[0] = AT_EDGE
    steps = zip(order.tolist(), rows.tolist(), fits.tolist(), paths[1:], strict=True)
    for exon, without, before, row in steps:
        # `without` holds all of `before`'s paths, so this factor cannot overflow.
        np.dot(paths[before], links.moves[exon], out=row)
        row *= math.exp(scales[before] - scales[without])
        row += paths[without]
        total = sum(row.tolist())
        row /= total
        scales.append(scales[without] + math.log(total))
    back, scale = np.argsort(order), np.array(scales)
    fits, after_last = fits[back], after_last[back]
    return paths[fits], scale[fits], scale[after_last] + np.log(paths @ AT_EDGE)[after_last]


def _both_ways(links: Links) -> tuple[Doubles, Doubles]:
    before, scale_before, whole = _sweep(links)
    mirrored = Links(links.owner, -links.end, -links.start, links.moves.transpose(0, 2, 1))
    after, scale_after, _ = _sweep(mirrored)
    return before * np.exp(scale_before + scale_after - whole)[:, None], after


def exon_chances(links: Links) -> Doubles:
    """The probability that each exon is used."""
    before, after = _both_ways(links)
    chances: Doubles = np.einsum("ei,eij,ej->e", before, links.moves, after)
    return chances


def move_chances(links: Links) -> Doubles:
    """The probability of each move of each exon: the gradient of the log of all paths' weight."""
    before, after = _both_ways(links)
    return before[:, :, None] * links.moves * after[:, None, :]
