"""Scan sequences for splice sites: the four stages in order, in pieces, on all cores.

Every score is centred on a candidate and looks no farther than `exons.REACH`, and the chain runs
over whole sequences, so the way a sequence is cut into pieces has no bearing on the result.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load

from hexad.cancellation import ThreadPool
from hexad.models.store import Bundle
from hexad.runtime import Graph, cores, in_batches, load_graphs
from hexad.runtime.numerics import sigmoid
from hexad_splice import dna
from hexad_splice.dna import Floats, Ints
from hexad_splice.scanner.chain import Doubles, Links, exon_chances
from hexad_splice.scanner.exons import (
    BODY,
    FIRST,
    FLANK,
    LAST,
    REACH,
    Exons,
    find_exons,
    neighbours,
    site_windows,
)
from hexad_splice.scanner.track import GAP, Track

PIECE = 1_000_000
PROPOSED = -8.0  # the least log odds with which an exon goes on to the judge
JUDGED = -8.0  # and to the chain
GRAPHS = ("proposer", "judge", "linker")
# What a bundle's weights assume. Raise `design` with any change to the features or the networks.
CONFIG = {"design": 1, "flank": FLANK, "body": BODY, "reach": REACH}
TABLES = "tables.safetensors"
EXON_BYTES = 150e3  # of a GPU's memory, while an exon is read


class Calls(NamedTuple):
    """The sites of one strand, ordered by `position`: from 0, on the sequence as given."""

    position: Ints
    is_donor: np.typing.NDArray[np.bool_]
    score: Doubles


Columns = tuple[np.ndarray, ...]  # exons' shapes, then the fields of Links


class _Piece(NamedTuple):
    strand: int  # its index among the strands being scanned
    start: int
    end: int


def propose(track: Track, tables: Mapping[str, Floats], proposer: Graph) -> tuple[Exons, Floats]:
    """The candidate exons that are worth a closer look, with their log odds."""
    kept, logits = [], []
    for exons in find_exons(track, tables):
        odds = np.zeros(0, np.float32)
        if len(exons):
            odds = in_batches(proposer, 512, exons.features, exons.frames)
        kept.append(exons[odds > PROPOSED])
        logits.append(odds[odds > PROPOSED])
    return Exons.join(kept), np.concatenate(logits)


def log_odds(chances: Doubles) -> Doubles:
    chances = chances.clip(1e-12, 1 - 1e-9)
    return np.log(chances / (1 - chances))


def calibrated(chances: Doubles, calibration: Floats) -> Doubles:
    slope, shift = calibration
    return sigmoid(slope * log_odds(chances) + shift)


class Scanner:
    """A loaded scanner: its look-up tables and its networks. It scans `piece` bases at a time."""

    def __init__(
        self, tables: Mapping[str, Floats], graphs: Mapping[str, Graph], piece: int = PIECE
    ) -> None:
        self.tables, self.graphs, self.piece = tables, graphs, piece

    def scan(
        self, strands: Sequence[tuple[str, str]], progress: Callable[[int], None] = lambda _: None
    ) -> list[Calls]:
        """Calls for each (sequence, "+" or "-"). `progress` is told of bases as they are done."""
        groups = list(self._groups([len(sequence) for sequence, _ in strands]))
        calls: list[Calls] = []
        found: list[Columns] = []
        pool = ThreadPool(cores())
        try:
            linked = (pool.map if len(groups) > 1 else map)(partial(self._link, strands), groups)
            for group, columns in zip(groups, linked, strict=True):
                found += columns
                progress(sum(piece.end - piece.start for piece in group))
                # A strand is chained as soon as it is whole, so that only one is held at a time.
                last = group[-1]
                if last.end == len(strands[last.strand][0]):
                    calls += self._chain(strands, range(len(calls), last.strand + 1), found)
        finally:
            pool.shutdown(cancel_futures=True)  # on Ctrl-C, do not finish the chromosome first
        return calls

    def _groups(self, lengths: Sequence[int]) -> Iterator[list[_Piece]]:
        """Long sequences are cut, and short ones gathered, into batches of about one piece."""
        group: list[_Piece] = []
        size = 0
        for strand, length in enumerate(lengths):
            for start in range(0, length, self.piece):
                group.append(_Piece(strand, start, min(start + self.piece, length)))
                size += group[-1].end - start + GAP
                if size >= self.piece or length > self.piece:
                    yield group
                    group, size = [], 0
        if group:
            yield group

    def _link(self, strands: Sequence[tuple[str, str]], group: Sequence[_Piece]) -> list[Columns]:
        """The exons of some pieces, if they have any."""
        strand, start, end = np.array(group).T
        origin = np.maximum(start - REACH, 0)
        stretches = zip(strand.tolist(), origin.tolist(), (end + REACH).tolist(), strict=True)
        track = Track([dna.encode(strands[i][0], strands[i][1], a, b) for i, a, b in stretches])
        exons, logits = propose(track, self.tables, self.graphs["proposer"])
        if not len(exons):
            return []
        bases = site_windows(track, exons.start, exons.end)
        logits = in_batches(self.graphs["judge"], 32, bases, exons.features, logits)
        context = neighbours(exons, logits)
        shift = (origin - track.starts)[exons.owner]
        anchor = exons.anchor + shift
        keep = (logits > JUDGED) & (anchor >= start[exons.owner]) & (anchor < end[exons.owner])
        if not keep.any():
            return []
        exons, shift = exons[keep], shift[keep]
        moves = in_batches(self.graphs["linker"], 512, exons.features, exons.frames, context[keep])
        return [(exons.shape, strand[exons.owner], exons.start + shift, exons.end + shift, moves)]

    def _chain(
        self, strands: Sequence[tuple[str, str]], which: range, found: list[Columns]
    ) -> list[Calls]:
        """Empties `found`. A site's probability is the sum over the exons that end in it."""
        if not found:
            return [Calls(np.zeros(0, np.int64), np.zeros(0, bool), np.zeros(0))] * len(which)
        shape, *columns = (np.concatenate(column) for column in zip(*found, strict=True))
        found.clear()
        links = Links(*columns)
        chances = exon_chances(links)
        donors, acceptors = shape != LAST, shape != FIRST
        owner = np.concatenate([links.owner[donors], links.owner[acceptors]])
        at = np.concatenate([links.end[donors] - 1, links.start[acceptors]])
        ends = [len(strands[i][0]) - 1 if strands[i][1] == "-" else -1 for i in which]
        flip = np.array(ends)[owner - which.start]
        at = np.where(flip < 0, at, flip - at)
        keys = owner << 34 | at << 1 | (np.arange(len(at)) < donors.sum())
        keys, site = np.unique(keys, return_inverse=True)
        totals = np.zeros(len(keys))
        np.add.at(totals, site, np.concatenate([chances[donors], chances[acceptors]]))
        position, is_donor = (keys >> 1) % (1 << 33), keys % 2 == 1
        score = calibrated(totals, self.tables["calibration"])
        cuts = np.searchsorted(keys >> 34, np.arange(which.start, which.stop + 1)).tolist()
        return [Calls(position[a:b], is_donor[a:b], score[a:b]) for a, b in pairwise(cuts)]


def load_scanner(bundle: Bundle, device: str) -> Scanner:
    bundle.config(CONFIG["design"])  # refuses one that is newer

    def build() -> Any:
        from hexad_splice.scanner.networks import Networks

        return Networks()

    # One thread a graph: the scanner runs a piece on each core, array work included.
    # The linker's weights reach e to the 30th, far past half precision.
    half = ["proposer", "judge"]
    graphs = load_graphs(bundle, GRAPHS, build, device, 1, row_bytes=EXON_BYTES, half=half)
    return Scanner(load(bundle.read(TABLES)), graphs)
