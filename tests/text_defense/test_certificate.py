from collections import Counter
from functools import cache
from itertools import combinations, product
from math import comb

import numpy as np
import pytest
from scipy.stats import binom, binomtest, chisquare

from hexad_text_defense.classify.certificate import (
    certify,
    certify_exactly,
    draw,
    least_lead,
    radius,
)

WORDS, VOCABULARY = 10, 3


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("kept", "labels"), [(1, 2), (1, 3), (2, 2), (2, 3)])
def test_no_replacement_within_the_radius_changes_a_toy_models_label(kept, labels, exact):
    """Exhaustive: every text within the radius, and every mask of each."""
    random, subsets = np.random.default_rng(1), np.array([*combinations(range(WORDS), kept)])
    # The toy's vote is any function of the kept words: word 0 is for label 0, and others are not.
    table = random.integers(1, labels, (VOCABULARY,) * kept)
    table[(0,) * kept] = 0

    @cache
    def smoothed(text):
        counts = np.bincount(table[*np.array(text)[subsets].T], minlength=labels)
        return counts.argmax()

    def labels_within(text, most):
        found = set()
        for places in combinations(range(WORDS), most):
            for words in product(range(VOCABULARY), repeat=most):
                changed = np.array(text)
                changed[list(places)] = words
                found.add(smoothed(tuple(changed)))
        return found

    radii, tight = [], 0
    for share in (1, 0.95, 0.9, 0.8, 0.7, 0.5, 0.2, 0):
        text = random.integers(1, VOCABULARY, WORDS) * (random.random(WORDS) > share)
        given = (lambda places, text=text: table[*text[places].T]), WORDS, kept, labels
        label, _, found = (
            certify_exactly(*given) if exact else certify(*given, 20_000, 0.999, random)
        )
        if found is not None:
            assert labels_within(text, found) == {label}
            tight += found < 4 and labels_within(text, found + 1) != {label}
            radii.append(found)
    assert max(radii) >= 2
    assert tight  # one word more does flip some, so a looser bound would fail above


def test_masks_are_uniform_over_sets_of_whole_words():
    counts = Counter(map(tuple, draw(7, 3, 35_000, np.random.default_rng(0))))
    assert set(counts) == set(combinations(range(7), 3))
    assert chisquare(list(counts.values())).pvalue > 0.01


def test_the_bound_is_clopper_pearson_and_holds_as_often_as_it_says():
    exact = binomtest(80, 100, alternative="greater").proportion_ci(0.95).low
    assert least_lead(np.array([20, 80]), 1, 0.95) == pytest.approx(2 * exact - 1)
    wrong = [n for n in range(101) if least_lead(np.array([n, 100 - n]), 0, 0.95) > 0.4]
    assert 0.02 < binom.pmf(wrong, 100, 0.7).sum() <= 0.05
    draws = np.random.default_rng(0).multinomial(100, [0.5, 0.2, 0.2, 0.1], 1000)
    assert np.mean([least_lead(counts, 0, 0.95) > 0.3 for counts in draws]) <= 0.05


def test_the_radius_follows_the_theorem_with_beta_1():
    for lead, words, kept in product([0.11, 0.47, 0.99], [1, 10, 46, 300], [1, 2, 7]):
        if kept <= words:
            safe = [
                lead > 2 * (1 - comb(words - d, kept) / comb(words, kept)) for d in range(words + 1)
            ]
            assert radius(lead, words, kept) == safe.index(False) - 1
    assert radius(0.99, 40, 28) == 0  # masking 30% certifies nothing
    assert radius(0, 40, 2) is None


def test_the_samples_that_choose_the_label_do_not_bound_it():
    answers = iter([0, 1])
    label, counts, found = certify(
        lambda places: np.full(len(places), next(answers)),
        20,
        2,
        2,
        100,
        0.95,
        np.random.default_rng(0),
    )
    assert (label, counts.tolist(), found) == (0, [0, 100], None)
