"""How visible each bin is. A pixel's count is its bins' biases times what the genome does."""

import numpy as np

from hexad_hic.matrix import band as bands

ROUNDS = 15
FAINT = 0.1  # of the median coverage
PRIOR = 1  # contacts that every bin is taken to have seen and expected


def mappable(band: np.ndarray) -> np.ndarray:
    """Without the bins that are so faint that balancing would blow their noise up."""
    seen = bands.coverage(band, np.arange(band.shape[1]) > 0)
    return seen > FAINT * np.median(seen[seen > 0]) if seen.any() else seen > 0


def fit_bias(band: np.ndarray, usable: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Biases at which each bin has the contacts that its distances lead one to expect.

    Unlike plain balancing, it does not inflate the bins beside a gap or an end.
    """
    width, bias = band.shape[1], usable.astype(float)
    decay = bands.expected(band, bands.product(usable, width)) * weights
    kernel = np.concatenate([decay[:0:-1], decay])
    seen = bands.coverage(band, weights) + PRIOR
    for _ in range(ROUNDS):
        due = np.convolve(bias, kernel)[width - 1 : width - 1 + len(bias)] + PRIOR
        bias = np.sqrt(bias * seen / due)
    return bias.astype(np.float32)


def balanced_bias(band: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Without the first two diagonals, which hold the artefacts of ligation."""
    return fit_bias(band, usable, np.arange(band.shape[1]) >= 2)


def hichip_bias(band: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """A power of each bin's coverage, fitted by Poisson regression with distance held equal.

    The pull-down makes coverage follow the protein's peaks. All contacts measure it, those inside
    a bin too, and one exponent is all there is to fit, so it holds on very shallow maps.
    """
    from scipy.optimize import minimize_scalar

    width = band.shape[1]
    seen = bands.coverage(band, np.ones(width)).astype(float) + PRIOR
    level = np.log(seen / np.median(seen[usable]))
    contacts = band[:, 1:].sum(0, float)
    weighted = bands.coverage(band, np.arange(width) >= 1) @ level

    def misfit(power: float) -> float:
        exposure = bands.product(np.exp(power * level) * usable, width)[:, 1:].sum(0)
        return contacts @ np.log(exposure + 1e-9) - power * weighted

    power = minimize_scalar(misfit, bounds=(0, 1.5), options={"xatol": 1e-3}).x
    return (np.exp(power * level) * usable).astype(np.float32)


def are_counts(band: np.ndarray) -> bool:
    return bool((band == np.rint(band)).all())


def unit(band: np.ndarray) -> float:
    """What one contact is worth: 1 for counts, and judged by the noise for normalised values."""
    near = band[:, :64]
    if are_counts(near):
        return 1
    mean = float(near[near > 0].mean())
    near, usable = near / mean * 1000, bands.covered(near)  # so deep that the priors have no say
    exposure = bands.product(balanced_bias(near, usable), near.shape[1])
    due = exposure * bands.expected(near, exposure)
    # A pixel less two neighbours plus the fourth of their square: smooth structure cancels.
    corners = (np.s_[:-1, 3:-1], np.s_[:-1, 4:], np.s_[1:, 2:-2], np.s_[1:, 3:-1])
    a, b, c, d = (near[x] / (due[x] + 1e-9) for x in corners)
    inside = np.logical_and.reduce([due[x] > 0 for x in corners])
    spread = ((a - b - c + d) ** 2 * inside).sum(0)
    poisson = sum((near[x] / (due[x] + 1e-9) ** 2 * inside).sum(0) for x in corners)
    assert isinstance(poisson, np.ndarray)
    ratios = spread[poisson > 0] / poisson[poisson > 0]
    return mean / 1000 * max(float(np.median(ratios)) if len(ratios) else 0, 1e-2)
