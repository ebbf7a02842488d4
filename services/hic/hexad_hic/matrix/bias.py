"""Matrix balancing: a pixel's count is its two bins' biases times their true contact frequency."""

import numpy as np

from hexad_hic.matrix import bands

ITERATIONS = 15
MIN_COVERAGE = 0.1  # of the median coverage
PSEUDOCOUNT = 1  # added to each bin's observed and expected coverage


def mappable(band: np.ndarray) -> np.ndarray:
    """Return a mask without the low-coverage bins, whose noise balancing would amplify."""
    observed = bands.coverage(band, np.arange(band.shape[1]) > 0)
    return (
        observed > MIN_COVERAGE * np.median(observed[observed > 0])
        if observed.any()
        else observed > 0
    )


def fit_bias(band: np.ndarray, valid_bins: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Fit a bias per bin at which its coverage matches that expected from the distance decay.

    `weights` has one for each diagonal. Unlike ICE, this does not inflate bins beside a gap or a
    chromosome end.
    """
    width, bias = band.shape[1], valid_bins.astype(float)
    distance_decay = bands.expected(band, bands.product(valid_bins, width)) * weights
    kernel = np.concatenate([distance_decay[:0:-1], distance_decay])
    observed = bands.coverage(band, weights) + PSEUDOCOUNT
    for _ in range(ITERATIONS):
        expected = np.convolve(bias, kernel)[width - 1 : width - 1 + len(bias)] + PSEUDOCOUNT
        bias = np.sqrt(bias * observed / expected)
    return bias.astype(np.float32)


def balanced_bias(band: np.ndarray, valid_bins: np.ndarray) -> np.ndarray:
    """Fit biases ignoring the first two diagonals, as cooler does: they hold ligation artefacts."""
    return fit_bias(band, valid_bins, np.arange(band.shape[1]) >= 2)


def hichip_bias(band: np.ndarray, valid_bins: np.ndarray) -> np.ndarray:
    """A power of each bin's coverage, fitted by Poisson regression with distance held equal.

    The pull-down makes coverage follow the protein's peaks. All contacts measure it, those inside
    a bin too, and one exponent is all there is to fit, so it holds on very shallow maps.
    """
    from scipy.optimize import minimize_scalar

    width = band.shape[1]
    observed = bands.coverage(band, np.ones(width)).astype(float) + PSEUDOCOUNT
    log_coverage = np.log(observed / np.median(observed[valid_bins]))
    contacts = band[:, 1:].sum(0, float)
    weighted = bands.coverage(band, np.arange(width) >= 1) @ log_coverage

    def negative_log_likelihood(power: float) -> float:
        exposure = bands.product(np.exp(power * log_coverage) * valid_bins, width)[:, 1:].sum(0)
        return contacts @ np.log(exposure + 1e-9) - power * weighted

    power = minimize_scalar(negative_log_likelihood, bounds=(0, 1.5), options={"xatol": 1e-3}).x
    return (np.exp(power * log_coverage) * valid_bins).astype(np.float32)


def is_inverted(bias: np.ndarray, coverage: np.ndarray) -> bool:
    """Whether biases clearly fall as coverage rises, as if weights that divide were multiplied."""
    if len(bias) < 30 or not (np.ptp(bias) and np.ptp(coverage)):
        return False
    return bool(np.corrcoef(np.log(bias), np.log(coverage))[0, 1] < -0.6)


def is_raw_counts(band: np.ndarray) -> bool:
    """Whether every value is an integer."""
    return bool((band == np.rint(band)).all())


def count_unit(band: np.ndarray) -> float:
    """Return one contact's value: 1 for raw counts, or else estimated from the Poisson noise."""
    near = band[:, :64]
    if is_raw_counts(near):
        return 1
    mean = float(near[near > 0].mean())
    near, valid_bins = near / mean * 1000, bands.covered(near)  # swamps the pseudocounts
    exposure = bands.product(balanced_bias(near, valid_bins), near.shape[1])
    expected = exposure * bands.expected(near, exposure)
    # A pixel less two neighbours plus the fourth of their square: smooth structure cancels.
    corners = (np.s_[:-1, 3:-1], np.s_[:-1, 4:], np.s_[1:, 2:-2], np.s_[1:, 3:-1])
    a, b, c, d = (near[x] / (expected[x] + 1e-9) for x in corners)
    inside = np.logical_and.reduce([expected[x] > 0 for x in corners])
    variance = ((a - b - c + d) ** 2 * inside).sum(0)
    poisson = sum((near[x] / (expected[x] + 1e-9) ** 2 * inside).sum(0) for x in corners)
    assert isinstance(poisson, np.ndarray)
    ratios = variance[poisson > 0] / poisson[poisson > 0]
    return mean / 1000 * max(float(np.median(ratios)) if len(ratios) else 0, 1e-2)
