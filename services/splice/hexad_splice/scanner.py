"""Scan sequences for splice sites: the four stages in order, in pieces, on all cores.

Every score is centred on a candidate and looks no farther than `exons.REACH`, and the chain runs
over whole sequences, so the way a sequence is cut into pieces has no bearing on the result.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load

from hexad.runtime import Graph, cores, load_graphs
from hexad.store import Bundle
from hexad_splice import dna
from hexad_splice.chain import Doubles, Links, exon_chances
from hexad_splice.dna import Floats, Ints
from hexad_splice.exons import FIRST, LAST, REACH, Exons, find_exons, neighbours, site_windows
from hexad_splice.track import GAP, Track

PIECE = 1_000_000
PROPOSED = -8.0  # the least log odds with which an exon goes on to the judge
JUDGED = -8.0  # and to the chain
GRAPHS = ("proposer", "judge", "linker")
TABLES = "tables.safetensors"


class Calls(NamedTuple):
    """The sites of one strand, ordered by `position`: from 0, on the sequence as given."""

    position: Ints
    is_donor: np.typing.NDArray[np.bool_]
    score: Doubles


class _Piece(NamedTuple):
    strand: int  # its index among the strands being scanned
    start: int
    end: int


def in_batches(graph: Graph, size: int, *inputs: np.ndarray) -> Floats:
    """Batches that fit the cache run much faster than one large one."""
    starts = range(0, len(inputs[0]), size)
    return np.concatenate([graph(*(x[at : at + size] for x in inputs)) for at in starts])


def propose(track: Track, tables: Mapping[str, Floats], proposer: Graph) -> tuple[Exons, Floats]:
    """The candidate exons that are worth a closer look, with their log odds."""
    kept, logits = [], [np.zeros(0, np.float32)]
    for exons in find_exons(track, tables):
        odds = in_batches(proposer, 512, exons.traits, exons.frames) if len(exons) else logits[0]
        kept.append(exons[odds > PROPOSED])
        logits.append(odds[odds > PROPOSED])
    return Exons.join(kept), np.concatenate(logits)


def log_odds(chances: Doubles) -> Doubles:
    chances = chances.clip(1e-12, 1 - 1e-9)
    return np.log(chances / (1 - chances))


def calibrated(chances: Doubles, calibration: Floats) -> Doubles:
    slope, shift = calibration
    scores: Doubles = 1 / (1 + np.exp(-slope * log_odds(chances) - shift))
    return scores


class Scanner:
    def __init__(
        self, tables: Mapping[str, Floats], graphs: Mapping[str, Graph], piece: int = PIECE
    ) -> None:
        self.tables, self.graphs, self.piece = tables, graphs, piece

    def scan(
        self, strands: Sequence[tuple[str, str]], progress: Callable[[int], None] = lambda _: None
    ) -> list[Calls]:
        """Calls for each (sequence, "+" or "-"). `progress` is told of bases as they are done."""
        groups = list(self._groups([len(sequence) for sequence, _ in strands]))
        found = []
        pool = ThreadPoolExecutor(cores())
        try:
            each = pool.map if len(groups) > 1 else map
            for group, columns in zip(
                groups, each(partial(self._link, strands), groups), strict=True
            ):
                found += columns
                progress(sum(piece.end - piece.start for piece in group))
        finally:
            pool.shutdown(cancel_futures=True)  # on Ctrl-C, do not finish the chromosome first
        if not found:
            return [Calls(np.zeros(0, np.int64), np.zeros(0, bool), np.zeros(0))] * len(strands)
        shape, *links = (np.concatenate(column) for column in zip(*found, strict=True))
        del found
        return self._calls(strands, shape, Links(*links))

    def _groups(self, lengths: Sequence[int]) -> Iterator[list[_Piece]]:
        """Long sequences are cut, and short ones gathered, into lots of about one piece."""
        group: list[_Piece] = []
        size = 0
        for strand, length in enumerate(lengths):
            for start in range(0, length, self.piece):
                group.append(_Piece(strand, start, min(start + self.piece, length)))
                size += group[-1].end - start + GAP
                if size >= self.piece:
                    yield group
                    group, size = [], 0
        if group:
            yield group

    def _link(
        self, strands: Sequence[tuple[str, str]], group: Sequence[_Piece]
    ) -> list[tuple[np.ndarray, ...]]:
        """The shapes and the Links columns of the exons of some pieces, if they have any."""
        strand, start, end = np.array(group).T
        origin = np.maximum(start - REACH, 0)
        stretches = zip(strand.tolist(), origin.tolist(), (end + REACH).tolist(), strict=True)
        track = Track([dna.encode(strands[i][0], strands[i][1], a, b) for i, a, b in stretches])
        exons, logits = propose(track, self.tables, self.graphs["proposer"])
        if not len(exons):
            return []
        bases = site_windows(track, exons.start, exons.end)
        logits = in_batches(self.graphs["judge"], 32, bases, exons.traits, logits)
        context = neighbours(exons, logits)
        shift = (origin - track.starts)[exons.owner]
        anchor = exons.anchor + shift
        keep = (logits > JUDGED) & (anchor >= start[exons.owner]) & (anchor < end[exons.owner])
        if not keep.any():
            return []
        exons, shift = exons[keep], shift[keep]
        moves = in_batches(self.graphs["linker"], 512, exons.traits, exons.frames, context[keep])
        return [(exons.shape, strand[exons.owner], exons.start + shift, exons.end + shift, moves)]

    def _calls(self, strands: Sequence[tuple[str, str]], shape: Ints, links: Links) -> list[Calls]:
        """A site's probability is the sum over the exons that end in it."""
        chances = exon_chances(links)
        donors, acceptors = shape != LAST, shape != FIRST
        owner = np.concatenate([links.owner[donors], links.owner[acceptors]])
        at = np.concatenate([links.end[donors] - 1, links.start[acceptors]])
        flip = np.array([len(text) - 1 if strand == "-" else -1 for text, strand in strands])[owner]
        at = np.where(flip < 0, at, flip - at)
        keys = owner << 34 | at << 1 | (np.arange(len(at)) < donors.sum())
        keys, site = np.unique(keys, return_inverse=True)
        totals = np.zeros(len(keys))
        np.add.at(totals, site, np.concatenate([chances[donors], chances[acceptors]]))
        position, is_donor = (keys >> 1) % (1 << 33), keys % 2 == 1
        score = calibrated(totals, self.tables["calibration"])
        cuts = np.searchsorted(keys >> 34, np.arange(len(strands) + 1)).tolist()
        return [Calls(position[a:b], is_donor[a:b], score[a:b]) for a, b in pairwise(cuts)]


def load_scanner(bundle: Bundle, device: str) -> Scanner:
    def build() -> Any:
        from hexad_splice.networks import Networks

        return Networks(**bundle.manifest.config)

    # One thread a graph: the scanner runs a piece on each core, array work included.
    return Scanner(load(bundle.read(TABLES)), load_graphs(bundle, GRAPHS, build, device, threads=1))
