"""A TF-IDF SVM over pairs: the baseline for relations, and a judge independent of the steering."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from scipy.sparse import hstack
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from hexad_training.generation.data import Pair

Sides = Sequence[tuple[str, str]]


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[^\w\s]", text.lower())


def _bag(text: str) -> list[str]:
    words = _words(text)
    return [*words, *map(" ".join, pairwise(words))]


def _edges(text: str) -> list[str]:
    words = _words(text)
    return [f"first {words[:1]}", f"opening {words[:2]}", f"last {words[-1:]}"]


def fit_svm(pairs: Sequence[Pair]) -> Callable[[Sides], list[str]]:
    """Fit on each side's unigrams, bigrams and edge words.

    Return a function from pairs to labels.
    """
    if len(labels := {pair.label for pair in pairs}) == 1:
        return lambda sides: [*labels] * len(sides)
    known = [(pair.left, pair.right) for pair in pairs]
    vectorizers = [
        (side, TfidfVectorizer(analyzer=terms, sublinear_tf=True).fit(x[side] for x in known))
        for side in (0, 1)
        for terms in (_bag, _edges)
    ]

    def features(sides: Sides) -> object:
        blocks = [vectorizer.transform(x[side] for x in sides) for side, vectorizer in vectorizers]
        return hstack(blocks).tocsr()

    svm = LinearSVC(C=0.2, random_state=0)
    svm.fit(features(known), [pair.label for pair in pairs])
    return lambda sides: svm.predict(features(sides)).tolist()
