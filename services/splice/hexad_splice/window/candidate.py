"""Find a window's candidate, and cut windows to size around it."""

import re
from collections.abc import Sequence

import numpy as np

from hexad_splice import dna
from hexad_splice.dna import Codes, G, N

KINDS = {"GT": "donor", "GU": "donor", "AG": "acceptor"}
_CANDIDATE = re.compile("(?=G[TU]|AG)", re.IGNORECASE)
SOUGHT = 1_000  # bases on each side, for the nearest candidate


def centred(sequence: str, at: int) -> Codes:
    """With N added so that the candidate, which starts at `at`, starts at the middle."""
    if sequence[at : at + 2].upper() not in KINDS:
        raise ValueError(_no_candidate(sequence, at))
    after = len(sequence) - at
    return np.pad(dna.encode(sequence), (max(after - at, 0), max(at - after, 0)), constant_values=N)


def _no_candidate(sequence: str, at: int) -> str:
    found = f"bases {at + 1} and {at + 2} are {sequence[at : at + 2].upper()!r}, not GT or AG"
    starts = [x.start() for x in _CANDIDATE.finditer(sequence, at - SOUGHT, at + SOUGHT)]
    if not starts:
        return f"{found}, and there is none near; give a window of the sense strand"
    near = min(starts, key=lambda start: abs(start - at))
    side = f"{abs(near - at)} to the {'left' if near < at else 'right'}"
    return (
        f"{found}; the nearest is {sequence[near : near + 2].upper()} at position {near + 1}, "
        f"{side}. Centre the window on it, or use --set position={near + 1}"
    )


def are_donors(windows: Sequence[Codes]) -> np.ndarray:
    return np.array([window[len(window) // 2] == G for window in windows], bool)


def resized(windows: Sequence[Codes], length: int) -> Codes:
    """[window, base], cut or filled with N around the middle."""
    rows = np.full((len(windows), length), N, np.uint8)
    for row, window in zip(rows, windows, strict=True):
        shift = length // 2 - len(window) // 2
        part = window[max(-shift, 0) : length - shift]
        row[max(shift, 0) :][: len(part)] = part
    return rows
