"""Estimate each row's true label, allowing that the given one may be wrong."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from hexad_text_defense.audit.phrases import Phrases
from hexad_text_defense.audit.ridge import Ridge

PENALTIES = (10, 0.3)  # one probe for broad labels, such as sentiment, and one for fine ones
SMOOTHING = 0.3  # naive Bayes' pseudo-count
NOISE, NOISE_WEIGHT = 0.03, 200  # the share of wrong labels expected, and its worth in rows
MOST_CELLS = 400_000  # rows times labels; a few weights need no more


def true_labels(
    phrases: Phrases, meanings: np.ndarray, labels: np.ndarray, kept: np.ndarray
) -> np.ndarray:
    """For each row, the posterior probability of each label being its true one.

    Two linear probes on the `meanings` and naive Bayes on the n-grams learn from the `kept` rows,
    and predict each row leave-one-out. They are stacked by maximum likelihood, under a model in
    which some share of the labels was replaced by others at random.
    """
    given = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    models = [Ridge(meanings, kept, penalty).held_out(given) for penalty in PENALTIES]
    models.append(_naive_bayes(phrases, given * kept[:, None]))
    scores = np.stack([(x - x.mean(1, keepdims=True)) for x in models], -1)
    scores /= scores.std((0, 1)) + 1e-9
    some = np.random.default_rng(0).permutation(np.flatnonzero(kept))[: MOST_CELLS // len(given.T)]
    weights, bias, noise = _stacked(scores[some].astype(float), given[some])
    return softmax(scores @ weights + bias + np.log(_transitions(given, noise)), 1)


def _naive_bayes(phrases: Phrases, given: np.ndarray) -> np.ndarray:
    """Each row's log likelihood under each label, with its own counts taken out."""
    counts, holds = phrases.holders @ given, phrases.holders.T
    lengths = np.asarray(holds.sum(1))[:, None]
    totals = counts.sum(0) + SMOOTHING * max(len(counts), 1) - given * lengths
    every, others = (holds @ np.log((counts - own).clip(0) + SMOOTHING) for own in (0, 1))
    likelihoods = np.where(given > 0, others, every) - lengths * np.log(totals)
    return (likelihoods / np.sqrt(lengths + 1)).astype(np.float32)  # n-grams are not independent


def _transitions(given: np.ndarray, noise: float) -> np.ndarray:
    """The probability of each row's given label, under each true one."""
    return np.where(given > 0, 1 - noise, noise / (given.shape[1] - 1))


def _stacked(scores: np.ndarray, given: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each model's weight, each label's bias, and the share of wrong labels."""
    count = scores.shape[-1]

    def loss(x: np.ndarray) -> tuple[float, np.ndarray]:
        prior, noise = softmax(scores @ x[:count] + x[count:-1], 1), expit(x[-1])
        joint = prior * _transitions(given, noise)
        posterior = joint / joint.sum(1, keepdims=True)
        errors, wrong = prior - posterior, len(given) - (posterior * given).sum()
        value = -np.log(joint.sum(1)).sum() + 0.05 * x[:-1] @ x[:-1]
        value -= NOISE_WEIGHT * (NOISE * np.log(noise) + (1 - NOISE) * np.log(1 - noise))
        slopes = np.append(np.einsum("nc,nck->k", errors, scores), errors.sum(0)) + 0.1 * x[:-1]
        return value, np.append(slopes, noise * len(given) - wrong + NOISE_WEIGHT * (noise - NOISE))

    start = np.concatenate([np.ones(count), np.zeros(given.shape[1]), [-3]])
    bounds = [(0, None)] * count + [(None, None)] * given.shape[1] + [(-7, -0.5)]
    found = minimize(loss, start, jac=True, bounds=bounds).x
    return found[:count], found[count:-1], float(expit(found[-1]))
