"""How well domains fit a map."""

from collections.abc import Sequence

import numpy as np

from hexad_hic import band as bands


def _sums(values: np.ndarray, domains: Sequence[range]) -> np.ndarray:
    """[domain, side, distance]: within each domain, and between it and the next."""
    width = values.shape[1]
    running = np.zeros((len(values) + 1, width))
    np.cumsum(values, 0, float, running[1:])
    distance = np.arange(width)
    starts, stops = np.array([(x.start, x.stop) for x in domains]).T[..., None]

    def between(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """The pixels from each domain to the bins `low` to before `high`."""
        first = np.clip(low - distance, starts, stops)
        return running[np.clip(high - distance, first, stops), distance] - running[first, distance]

    following = (np.append(x[1:], [[0]], 0) for x in (starts, stops))
    return np.stack([between(starts, stops), between(*following)], 1) * (distance > 0)


def measure(
    counts: np.ndarray, bias: np.ndarray, domains: Sequence[range]
) -> tuple[np.ndarray, np.ndarray]:
    """Each domain's score and its quality, which is NaN if it has no neighbour.

    Quality is the mean contact within it, less that with its neighbours. Any cut has some, since
    neighbours lie further apart. The score allows for distance: it is the share by which contacts
    with the neighbours fall short of those within, from 0 to 1.
    """
    exposure = bands.product(bias, counts.shape[1])
    inside = exposure > 0
    contacts = counts / (exposure + np.float32(1e-30)) * inside
    seen, pixels = _sums(contacts, domains), _sums(inside, domains)
    for sums in (seen, pixels):
        sums[1:, 1] += sums[:-1, 1].copy()  # the neighbour before, too
    with np.errstate(divide="ignore", invalid="ignore"):
        within, between = (seen.sum(-1) / pixels.sum(-1)).T
        due = np.nansum(pixels[:, 1] * (seen[:, 0] / pixels[:, 0]), -1)
        shortfall = 1 - (seen[:, 1] * (pixels[:, 0] > 0)).sum(-1) / due
    return np.nan_to_num(shortfall, neginf=0).clip(0, 1), within - between
