"""How well domains fit a map."""

from collections.abc import Sequence

import numpy as np

from hexad_hic.matrix import bands


def _sums(contacts: np.ndarray, inside: np.ndarray, domains: Sequence[range]) -> np.ndarray:
    """Of contacts and of pixels, [domain, side, distance]: within each, and with the next."""
    width = contacts.shape[1]
    sums = np.zeros((2, len(domains), 2, width))
    numbers = np.full(len(contacts), -1, np.int32)
    for number, bins in enumerate(domains):
        numbers[bins.start : bins.stop] = number
    reached = bands.bin2_values(numbers, width)
    for number, bins in enumerate(domains):
        far = domains[min(number + 1, len(domains) - 1)].stop - bins.start
        piece = np.s_[bins.start : bins.stop, 1:far]
        for side in (0, 1):
            counted = inside[piece] & (reached[piece] == number + side)
            sums[0, number, side, 1:far] = (contacts[piece] * counted).sum(0)
            sums[1, number, side, 1:far] = counted.sum(0)
    return sums


def measure(
    counts: np.ndarray, bias: np.ndarray, domains: Sequence[range]
) -> tuple[np.ndarray, np.ndarray]:
    """Return each domain's score and its TAD quality, which is NaN if it has no neighbour.

    Quality is the mean balanced contact within a domain less that with its neighbours. Any cut has
    some, since neighbours lie further apart. The score corrects for distance: it is the fraction, 0
    to 1, by which contacts with the neighbours fall short of those within.
    """
    weights = bands.product(1 / np.where(bias > 0, bias, np.inf), counts.shape[1])
    observed, pixels = _sums(counts * weights, weights > 0, domains)
    for sums in (observed, pixels):
        sums[1:, 1] += sums[:-1, 1].copy()  # the neighbour before, too
    with np.errstate(divide="ignore", invalid="ignore"):
        within, between = (observed.sum(-1) / pixels.sum(-1)).T
        expected = np.nansum(pixels[:, 1] * (observed[:, 0] / pixels[:, 0]), -1)
        shortfall = 1 - (observed[:, 1] * (pixels[:, 0] > 0)).sum(-1) / expected
    return np.nan_to_num(shortfall, neginf=0).clip(0, 1), within - between
