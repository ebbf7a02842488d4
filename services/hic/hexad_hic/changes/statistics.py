"""Test differences in strength, against sampling noise and the variation between libraries."""

import math
from typing import NamedTuple

import numpy as np

from hexad_hic.changes.measure import Groups
from hexad_hic.tads.boundaries import BoundaryConfig

PRIOR_DEGREES = 6  # the weight of the common variance, beside one boundary's own scatter


class ChangeConfig(BoundaryConfig):
    """The caller's settings, and the least that a strength varies between libraries of one sample.

    Sampling noise alone would call a third of the boundaries changed between deep replicates.
    """

    variation: float = 0.03  # a standard deviation, in natural logarithms
    relative_variation: float = 0.04  # and as a share of the strength; the two add in squares


class Estimates(NamedTuple):
    """Each condition's strengths with their variances, both [condition, boundary]."""

    means: np.ndarray
    variances: np.ndarray


def estimate(
    strengths: np.ndarray, sampling: np.ndarray, groups: Groups, config: ChangeConfig
) -> Estimates:
    """Average replicates, given their `strengths` and `sampling` variances as [map, boundary].

    Replicates that scatter more than `config` allows raise the variation of all boundaries, and
    one that scatters more than the rest raises its own, as in a moderated quasi-likelihood test.
    """
    typical = np.average(strengths, 0, 1 / (sampling + config.variation**2))
    library = config.variation**2 + (config.relative_variation * typical) ** 2 + 1e-12

    def fit(scale: float) -> tuple[Estimates, np.ndarray]:
        weights = 1 / (sampling + scale * library)
        means = np.array([np.average(strengths[x], 0, weights[x]) for x in map(list, groups)])
        variances = np.array([1 / weights[x].sum(0) for x in map(list, groups)])
        squares = np.zeros(len(typical))
        for mean, group in zip(means, map(list, groups), strict=True):
            squares += (weights[group] * (strengths[group] - mean) ** 2).sum(0)
        return Estimates(means, variances), squares

    degrees, scale = len(strengths) - len(groups), 1.0
    found, squares = fit(scale)
    if degrees and squares.mean() > degrees:
        # Few boundaries measure it poorly, so it is taken about a standard error higher.
        allowed = degrees / (1 + math.sqrt(2 / (degrees * len(typical))))
        while squares.mean() > allowed:
            found, squares = fit(scale := 1.05 * scale)
    own = np.maximum((PRIOR_DEGREES + squares) / (PRIOR_DEGREES + degrees), 1)
    return found._replace(variances=found.variances * own)


def p_values(scores: np.ndarray) -> np.ndarray:
    """Return the two-sided tail of each standard normal score."""
    return np.array([math.erfc(abs(x) / math.sqrt(2)) for x in scores])


def q_values(p: np.ndarray) -> np.ndarray:
    """Adjust p-values by Benjamini and Hochberg's method.

    SciPy has it too, but importing its statistics takes longer than comparing a chromosome.
    """
    order, q = np.argsort(-p), np.empty(len(p))
    q[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return q
