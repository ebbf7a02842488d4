"""What the default method is told of an exon: its sites, their rivals and its reading frames."""

from collections.abc import Mapping, Sequence

import numpy as np

from hexad.runtime import Graph, in_batches
from hexad_splice.dna import Codes, Floats, Ints
from hexad_splice.exon_class.flanked import INTRON
from hexad_splice.scanner import screen
from hexad_splice.scanner.exons import INTERNAL, SHORTEST, frame_features, outline, site_windows
from hexad_splice.scanner.frames import Frames
from hexad_splice.scanner.track import Track

RIVALS = 8  # for each site: the strongest, with the near ones favoured
OWN_FEATURES, COMPETITOR_FEATURES = 6, 14


def describe(
    sequences: Sequence[Codes], tables: Mapping[str, Floats], reader: Graph
) -> tuple[Floats, Floats, Floats, Floats]:
    """The reader's features, the exon's own features, [exon, site, rival, feature], and its frames.

    `reader` gives a row of the scanner's log odds for an exon, and then its features.
    """
    track = Track(sequences)
    start, end = track.starts + INTRON, track.ends - INTRON

    def read(start: Ints, end: Ints) -> Floats:
        features = outline(start, end, np.full_like(start, INTERNAL))
        return in_batches(reader, 32, site_windows(track, start, end), features)

    own, strengths = read(start, end), []
    rivals = np.zeros((len(start), 2, RIVALS, COMPETITOR_FEATURES), np.float32)
    for side, (kind, site) in enumerate(((screen.ACCEPTOR, start), (screen.DONOR, end - 1))):
        at, margin = screen.margins(track, kind, tables)
        strengths.append(margin[np.searchsorted(at, site)])
        row = track.owner(at)
        inward = (at - site[row]) * (1, -1)[side]
        fits = np.flatnonzero((inward != 0) & (inward <= (end - start)[row] - SHORTEST))
        fits = fits[np.lexsort((np.log(abs(inward[fits])) - margin[fits], row[fits]))]
        rank = np.arange(len(fits)) - np.searchsorted(row[fits], row[fits])
        kept = fits[rank < RIVALS]
        at, margin, row, inward = at[kept], margin[kept], row[kept], inward[kept]
        if not len(at):
            continue
        odds = (read(start[row], at + 1) if side else read(at, end[row]))[:, 0]
        away = np.abs(inward)
        features = [
            np.ones(len(at)),
            *(x / 4 for x in (margin, odds, margin - strengths[side][row], odds - own[row, 0])),
            *(inward > 0, np.log1p(away) / 2, away % 3 == 0, away == 3, away == 4),
            *(away <= limit for limit in (2, 6, 12, 24)),
        ]
        rivals[row, side, rank[rank < RIVALS]] = np.stack(features, 1)
    shape = np.full_like(start, INTERNAL)
    columns = (end - start) % 3 == 0, *(x / 4 for x in (own[:, 0], *strengths))
    plain = np.column_stack([outline(start, end, shape)[:, 3:], *columns]).astype(np.float32)
    frames = frame_features(track, Frames(track, tables["coding"]), start, end, shape)
    return own[:, 1:], plain, rivals, frames
