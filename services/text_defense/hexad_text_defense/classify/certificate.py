"""How many words may be replaced without changing a smoothed classifier's label.

The smoothed classifier keeps k of a text's n words, drawn uniformly, has a base classifier vote on
those alone, and answers with the likeliest vote. If d words are replaced, a draw that keeps none of
them votes as before. So each label's chance moves by at most the chance of keeping one of them, 1 -
C(n - d, k) / C(n, k), and the label stands while its lead is more than twice that. This is the
paper's Theorem 1 with beta = 1.
"""

from collections.abc import Callable
from itertools import combinations
from math import comb, sqrt

import numpy as np

# From rows of the kept words' places to a label for each. It must not depend on the other words.
BaseClassifier = Callable[[np.ndarray], np.ndarray]
PLACES_AT_ONCE = 2**18
CHOOSING = 0.1  # further samples, as a share of those that bound the label, choose it


def kept_count(words: int, rate: float | None) -> int:
    """How many of a text's words a sample keeps: all but the share `rate`, or else by its length.

    Replacing words changes no text's length, so texts within a radius share their count.
    """
    return max(1, round(sqrt(words) / 5 if rate is None else (1 - rate) * words))


def draw(words: int, kept: int, samples: int, random: np.random.Generator) -> np.ndarray:
    """Uniform subsets, sorted. Repeats are drawn again, which favours no place."""
    places = random.integers(words, size=(samples, kept))
    while True:
        places.sort(1)
        repeats = places[:, 1:] == places[:, :-1]
        if not repeats.any():
            return places
        places[:, 1:][repeats] = random.integers(words, size=repeats.sum())


def tally(
    base: BaseClassifier,
    words: int,
    kept: int,
    labels: int,
    samples: int,
    random: np.random.Generator,
) -> np.ndarray:
    """The base classifier's votes for each label, over so many random `samples`."""
    counts, size = np.zeros(labels, int), max(1, PLACES_AT_ONCE // kept)
    for start in range(0, samples, size):
        places = draw(words, kept, min(size, samples - start), random)
        counts += np.bincount(base(places), minlength=labels)
    return counts


def least_lead(counts: np.ndarray, label: int, confidence: float) -> float:
    """A lower bound on a label's chance less the next one's, from Clopper-Pearson bounds."""
    from scipy.special import betaincinv

    def lowest(count: int, risk: float) -> float:
        return float(betaincinv(count, counts.sum() - count + 1, risk)) if count else 0

    if len(counts) == 2:
        return 2 * lowest(counts[label], 1 - confidence) - 1
    risk = (1 - confidence) / 2  # half for the label, and half shared among its rivals
    own = lowest(counts[label], risk)
    rival = 1 - lowest(counts.sum() - np.delete(counts, label).max(), risk / (len(counts) - 1))
    return own - min(rival, 1 - own)


def radius(lead: float, words: int, kept: int) -> int | None:
    """The words that may be replaced, given a label's `lead`; None if it may have none."""
    if lead <= 0:
        return None
    replaced, untouched = 0, 1.0
    while True:
        untouched *= (words - replaced - kept) / (words - replaced)
        if lead <= 2 * (1 - untouched) + 1e-12:  # rounding must not decide a tie for us
            return replaced
        replaced += 1


def certify(
    base: BaseClassifier,
    words: int,
    kept: int,
    labels: int,
    samples: int,
    confidence: float,
    random: np.random.Generator,
) -> tuple[int, np.ndarray, int | None]:
    """The label, the votes that bound it, and its radius. Other samples chose it: the bound holds
    only for a label that was fixed beforehand."""
    label = int(tally(base, words, kept, labels, int(CHOOSING * samples) + 1, random).argmax())
    counts = tally(base, words, kept, labels, samples, random)
    return label, counts, radius(least_lead(counts, label, confidence), words, kept)


def certify_exactly(
    base: BaseClassifier, words: int, kept: int, labels: int
) -> tuple[int, np.ndarray, int]:
    """As `certify`, from every draw, so it is certain. The first label wins a tie."""
    counts = np.bincount(base(np.array([*combinations(range(words), kept)])), minlength=labels)
    label, replaced = int(counts.argmax()), 0
    lead = np.delete(counts[label] - counts - (np.arange(labels) < label), label).min()
    while lead >= 2 * (comb(words, kept) - comb(words - replaced - 1, kept)):
        replaced += 1
    return label, counts, replaced
