"""The default: a network centred on the candidate, weighed together with the scanner's call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hexad.models.store import Bundle
from hexad.runtime import Graph, cores, in_batches, load_graphs
from hexad_splice import dna
from hexad_splice.dna import Codes, Floats, G, N
from hexad_splice.scanner import screen
from hexad_splice.scanner.exons import BODY, FIRST, LAST, frame_features
from hexad_splice.scanner.frames import Frames
from hexad_splice.scanner.scan import EXON_BYTES, Scanner, load_scanner, log_odds
from hexad_splice.scanner.track import Track
from hexad_splice.window.candidate import are_donors, resized
from hexad_splice.window.config import BANDS, SPAN

ABSENT, SUREST = -10, 6  # the scanner's log odds for a site that it does not call, and their cap


def network_inputs(bases: Codes, tables: Mapping[str, Floats]) -> tuple[Codes, Floats, Floats]:
    """The bases, the strengths of partner and rival sites, and the exon side's reading frames."""
    track, is_donor = Track(list(bases)), bases[:, SPAN // 2] == G
    site = track.starts + SPAN // 2 + np.where(is_donor, -1, 2)
    near = np.full((len(bases), 2, len(BANDS)), -4, np.float32)
    for kind in screen.KINDS:
        at, margin = screen.margins(track, kind, tables)
        row = track.owner(at)
        depth = (at - site[row]) * np.where(is_donor[row], 1, -1)
        band = np.searchsorted(BANDS[1:], depth, "right")
        np.maximum.at(near, (row, 1 * (is_donor[row] != (kind is screen.DONOR)), band), margin)
    start, shape = np.where(is_donor, site + 1 - BODY, site), np.where(is_donor, FIRST, LAST)
    frames = frame_features(track, Frames(track, tables["coding"]), start, start + BODY, shape)
    return bases, (np.logaddexp(near, 0) / 4).reshape(len(bases), -1).astype(np.float32), frames


@dataclass(frozen=True)
class Stack:
    """The loaded default classifier. Call it with windows of base codes."""

    scanner: Scanner
    graph: Graph
    mix: Sequence[float]  # the weights of the network and the scanner, and a shift

    @classmethod
    def load(cls, bundle: Bundle, device: str) -> "Stack":
        """The classifier and its scanner in `bundle`, on `device`."""

        def build() -> Any:
            from hexad_splice.window.networks import StackNetworks

            return StackNetworks()

        names = ["site"]
        graphs = load_graphs(
            bundle, names, build, device, cores(), row_bytes=EXON_BYTES, half=names
        )
        scanner = load_scanner(bundle.part("scanner"), device)
        return cls(scanner, graphs["site"], bundle.manifest.config["mix"])

    def __call__(self, windows: Sequence[Codes]) -> tuple[Floats, Floats]:
        """Each window's log odds, and its embedding."""
        read = self.read(windows)
        own, scanned, shift = self.mix
        logits = own * read[:, 0] + scanned * self.scanned(windows) + shift
        return logits.astype(np.float32), read[:, 1:]

    def read(self, windows: Sequence[Codes]) -> Floats:
        """[window, 1 + embedding] from the network alone."""
        batches = (resized(windows[at : at + 1024], SPAN) for at in range(0, len(windows), 1024))
        tables = self.scanner.tables
        return np.concatenate(
            [in_batches(self.graph, 64, *network_inputs(x, tables)) for x in batches]
        )

    def scanned(self, windows: Sequence[Codes]) -> Floats:
        """The scanner's log odds for each window's candidate."""
        # Without its padding, a window is what the scanner was calibrated on: a cut from a gene.
        texts = [dna.decode(window).strip("N") for window in windows]
        calls, found = self.scanner.scan([(text, "+") for text in texts]), []
        for window, is_donor, call in zip(windows, are_donors(windows), calls, strict=True):
            site = len(window) // 2 + (-1 if is_donor else 2) - np.argmax(window != N)
            found.append(call.score[(call.position == site) & (call.is_donor == is_donor)].sum())
        return log_odds(np.array(found)).clip(ABSENT, SUREST).astype(np.float32)
