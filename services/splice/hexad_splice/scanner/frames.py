"""Reading frames: where stop and start codons lie, and how much a stretch looks like protein."""

import numpy as np
from numpy.typing import NDArray

from hexad_splice.dna import Codes, Floats, Ints
from hexad_splice.scanner.track import UNIT, Track, fixed_point

TAA, TAG, TGA, NNN, ATG = 75, 77, 85, 124, 17  # as words of Track.k3
_FRAME = 1 << 40


def is_stop(codons: Codes) -> NDArray[np.bool_]:
    return (codons == TAA) | (codons == TAG) | (codons == TGA)


class _Codons:
    """Positions sorted by frame first, so that one search finds the nearest in the same frame."""

    def __init__(self, positions: Ints) -> None:
        by_frame = [positions[positions % 3 == frame] + frame * _FRAME for frame in range(3)]
        self.keys = np.concatenate([[-_FRAME], *by_frame, [4 * _FRAME]])

    def after(self, at: Ints) -> Ints:
        """The first at or after each position; far beyond the track where there is none."""
        base = at % 3 * _FRAME
        return self.keys[np.searchsorted(self.keys, base + at)] - base

    def before(self, at: Ints) -> Ints:
        base = at % 3 * _FRAME
        return self.keys[np.searchsorted(self.keys, base + at) - 1] - base


class Frames:
    """A track's start and stop codons, and its coding potential, in each reading frame."""

    def __init__(self, track: Track, coding: Floats) -> None:
        """`coding` holds the log odds, protein against intron, of a codon after another."""
        k3 = track.k3
        # NNN ends a frame too, which keeps one sequence's frames out of the next.
        self.stops = _Codons(np.flatnonzero(is_stop(k3) | (k3 == NNN)))
        self.starts = _Codons(np.flatnonzero(k3 == ATG))
        scores = fixed_point(coding).take(track.k6[: len(track.k6) // 3 * 3])
        self._sums = np.cumsum(scores.reshape(-1, 3), axis=0, dtype=np.int32).ravel()

    def coding(self, start: Ints, end: Ints) -> Floats:
        """Log odds that the whole codons from `start` to `end` code for protein."""
        last = self._sums.take(np.maximum(end - 6, start - 3), mode="clip")
        return (last - self._sums.take(start - 3, mode="clip")).astype(np.float32) / np.float32(
            UNIT
        )
