"""Stage two: pair sites into candidate exons, and describe each to the networks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hexad.runtime.numerics import sigmoid
from hexad_splice.dna import A, C, Codes, Floats, G, Ints, N
from hexad_splice.scanner.frames import Frames
from hexad_splice.scanner.screen import ACCEPTOR, DONOR, outside_repeats, screen
from hexad_splice.scanner.track import Track, running_sum

INTERNAL, FIRST, LAST = range(3)  # shapes: both sites, a donor alone, an acceptor alone
SHORTEST = 6
LONGEST = 400
LONGEST_OPEN = 8_000  # an exon may be this long if a reading frame stays open through it
MOST_DONORS = 64  # for one acceptor
CONTEXT = 1_500  # how far an exon's own description looks
FLANK, BODY = 72, 100  # bases of intron and of exon that the reader sees at each site
RINGS = (0, 65, 130, 400, 1_200, 3_600, 12_000)  # distances within which neighbours are counted
REACH = 2 * LONGEST_OPEN + RINGS[-1] + CONTEXT + 2 * FLANK  # no base farther from its start counts

OUTLINE, FEATURES, FRAME_FEATURES, NEIGHBOUR_FEATURES = 5, 29, 20, 2 * len(RINGS) - 1
BLOCK = 4_096


@dataclass
class Exons:
    """Candidate exons as columns. `start` and `end` are half-open positions on a track.

    The outer end of a first or last exon is not sought: they are given the length BODY.
    """

    start: Ints
    end: Ints
    shape: Ints
    owner: Ints  # which of the track's sequences
    features: Floats  # [exon, TRAITS]
    frames: Floats  # [exon, phase, FRAME_TRAITS]; the phase is the codon's bases before the exon

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: NDArray[Any]) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    @classmethod
    def join(cls, blocks: Sequence[Self]) -> Self:
        """The candidates of all `blocks`, in order."""
        return cls(*(np.concatenate([getattr(b, c.name) for b in blocks]) for c in fields(cls)))

    @property
    def anchor(self) -> Ints:
        """A position that is surely inside the exon's sequence."""
        return np.where(self.shape == FIRST, self.end - 1, self.start)


def find_exons(track: Track, tables: Mapping[str, Floats]) -> Iterator[Exons]:
    """Every candidate exon, a block at a time: repeats can hold far more than genes do."""
    donors, acceptors = (
        outside_repeats(track, screen(track, x, tables)) for x in (DONOR, ACCEPTOR)
    )
    frames = Frames(track, tables["coding"])
    is_c, is_g = track.codes == C, track.codes == G
    counts = [running_sum(x) for x in (is_c | is_g, is_c[:-1] & is_g[1:], track.codes != N)]
    for at in range(0, max(len(donors.position), len(acceptors.position), 1), BLOCK):
        opening, closing = acceptors.block(at, BLOCK), donors.block(at, BLOCK)
        left, right = _open_pairs(track, frames, opening.position, donors.position)
        opens, closes = opening.position, closing.position
        start, end, shape = spans(opens[left], donors.position[right], closes, opens)
        owner = track.owner(np.where(shape == FIRST, end - 1, start))
        features = [
            *outline(start, end, shape).T,
            ((end - start) % 3 == 0) & (shape == INTERNAL),
            np.concatenate([opening.score[left], np.zeros(len(closes)), opening.score]) / 4,
            np.concatenate([donors.score[right], closing.score, np.zeros(len(opens))]) / 4,
            *_composition(counts, start, end, track.starts[owner], track.ends[owner]),
        ]
        phases = frame_features(track, frames, start, end, shape)
        yield Exons(start, end, shape, owner, _table(features), phases)


def spans(acceptors: Ints, donors: Ints, first: Ints, last: Ints) -> tuple[Ints, Ints, Ints]:
    """Starts, ends and shapes: of paired sites, then of lone donors and lone acceptors."""
    return (
        np.concatenate([acceptors, first + 1 - BODY, last]),
        np.concatenate([donors + 1, first + 1, last + BODY]),
        np.repeat([INTERNAL, FIRST, LAST], [len(donors), len(first), len(last)]),
    )


def outline(start: Ints, end: Ints, shape: Ints) -> Floats:
    """The first OUTLINE features: the shape, the log of the length in 120s, and its square."""
    length = np.log((end - start) / 120)
    return _table([*(shape == one for one in (INTERNAL, FIRST, LAST)), length, length**2])


def _table(columns: Sequence[NDArray[Any]]) -> Floats:
    return np.array(columns, np.float32).T


def _open_pairs(track: Track, frames: Frames, acceptors: Ints, donors: Ints) -> tuple[Ints, Ints]:
    open_until = np.max([frames.stops.after(acceptors + shift) for shift in range(3)], axis=0) + 2
    limit = np.clip(open_until, acceptors + LONGEST, acceptors + LONGEST_OPEN)
    return pairs(track, acceptors, donors, limit)


def pairs(track: Track, acceptors: Ints, donors: Ints, limit: Ints) -> tuple[Ints, Ints]:
    """Indices of each acceptor and each donor after it, up to the acceptor's `limit`."""
    low = np.searchsorted(donors, acceptors + SHORTEST - 1)
    high = np.searchsorted(donors, np.minimum(limit, track.ends[track.owner(acceptors)]))
    counts = np.clip(high - low, 0, MOST_DONORS)
    left = np.repeat(np.arange(len(acceptors)), counts)
    return left, np.arange(len(left)) - np.repeat(np.cumsum(counts) - counts - low, counts)


def _composition(
    counts: Sequence[NDArray[np.int32]], start: Ints, end: Ints, low: Ints, high: Ints
) -> list[NDArray[Any]]:
    """GC, CpG and the share of unknown bases, in the exon and ever farther to each side."""
    spans = [(start, end)]
    for width in (70, 300, CONTEXT):
        spans += [(start - width, start), (end, end + width)]
    columns = []
    for left, right in spans:
        a, b = np.clip(left, low, high), np.clip(right, low, high)
        gc, cpg, known = ((sums.take(b) - sums.take(a)).astype(np.float32) for sums in counts)
        columns += [(gc - 0.45 * known) / (known + 1) * 8, np.sqrt(cpg / (known + 1)) * 6]
        columns.append(1 - known / (right - left))
    return columns


def frame_features(track: Track, frames: Frames, start: Ints, end: Ints, shape: Ints) -> Floats:
    """[exon, phase, FRAME_TRAITS]"""
    return np.stack([_in_phase(track, frames, start, end, shape, x) for x in range(3)], axis=1)


def _in_phase(
    track: Track, frames: Frames, start: Ints, end: Ints, shape: Ints, phase: int
) -> Floats:
    has_acceptor, has_donor = shape != FIRST, shape != LAST
    # Whole codons run from `first` to `last`; an open end is followed as far as its frame goes.
    first = np.where(has_acceptor, start, end - CONTEXT) + (3 - phase) % 3
    stretch = np.where(has_donor, end, start + CONTEXT) - first
    last = first + stretch // 3 * 3
    stop = np.where(has_acceptor, np.minimum(frames.stops.after(first), last), first)
    clear = np.where(has_donor, np.maximum(frames.stops.before(last) + 3, first), last)
    atg = np.minimum(frames.starts.after(clear), last)

    def coding(left: Ints, right: Ints) -> Floats:
        return np.arcsinh(frames.coding(left, right) / 3)

    def size(left: Ints, right: Ints) -> Floats:
        return np.log1p((right - left).astype(np.float32) / 10)

    def base(offset: int) -> Codes:
        return track.codes.take(atg + offset, mode="clip")

    kozak = (base(-3) == A) + 0.7 * (base(-3) == G) + 0.5 * (base(3) == G) + 0.3 * (base(-1) == C)
    columns = [
        (stop == last) & (shape == INTERNAL),  # open throughout: the networks rely on its place
        atg < last,
        kozak * (atg < last),
        frames.coding(first, stop) / (stop - first + 20) * 10,
        *(f(*span) for span in ((first, stop), (clear, last), (atg, last)) for f in (coding, size)),
        coding(first, np.minimum(first + 30, last)) * has_acceptor,
        coding(first - 48, first) * has_acceptor,
        coding(np.maximum(first, last - 30), last) * has_donor,
        coding(last, last + 48) * has_donor,
        *(has_acceptor & (phase == one) for one in range(3)),
        *(has_donor & (stretch % 3 == one) for one in range(3)),
    ]
    return _table(columns)


def site_windows(track: Track, start: Ints, end: Ints) -> Codes:
    """[exon, side, base]: the bases around each exon's two ends."""
    return track.windows(np.stack([start - FLANK, end - BODY], axis=1), FLANK + BODY)


def neighbours(exons: Exons, logits: Floats) -> Floats:
    """Each exon's own odds, and how many donors before it and acceptors after it are expected."""
    chance = sigmoid(logits)
    apart = exons.owner * 2 * RINGS[-1]
    start, end = exons.start + apart, exons.end + apart
    columns: list[NDArray[Any]] = [logits / 3]
    for sites, weight, origin in (
        (-end, chance * (exons.shape != LAST), -start),
        (start, chance * (exons.shape != FIRST), end),
    ):
        order = np.argsort(sites)
        sums = np.concatenate([[0], np.cumsum(weight[order])])
        within = sums[np.searchsorted(sites[order], origin + np.array(RINGS)[:, None])]
        columns += list(np.sqrt(np.diff(within, axis=0).clip(0)))
    return _table(columns)
