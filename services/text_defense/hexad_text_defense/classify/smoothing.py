"""Randomised smoothing's two base classifiers. Each sees only the words that a sample keeps."""

from collections.abc import Mapping, Sequence

import numpy as np

from hexad_text_defense.classify.certificate import BaseClassifier
from hexad_text_defense.classify.config import Method
from hexad_text_defense.classify.lexicon import label_pmi
from hexad_text_defense.classify.masking import Mask, Masked
from hexad_text_defense.classify.purifier import Purifier
from hexad_text_defense.words import keys

PRIORS = (1, 8)  # pseudo-counts, for two smoothings of a word's PMI with a label
MOST_REMEMBERED = 200_000
WORDS_AT_ONCE = 8192


def word_features(purifier: Purifier, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """For each word alone, the classifier's log odds, and the training texts of each label that
    held it. A word such as "U.S.-led" goes by its rarest part."""
    lexicon = purifier.lexicon
    odds = np.log(purifier.classify(words).clip(1e-6))
    rarest = [min(keys(word), key=lexicon.count, default="") for word in words]
    return odds - odds.mean(1, keepdims=True), lexicon.table(rarest)


def features(odds: np.ndarray, counts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Features for each word and label. All labels share them, so one small network serves."""
    total = counts.sum(-1, keepdims=True)
    own = np.stack([odds / 2, *(label_pmi(counts, shares, prior) for prior in PRIORS)], -1)
    common = np.concatenate([own.max(-2), np.log1p(total) / 4], -1)[..., None, :]
    return np.concatenate([own, np.repeat(common, own.shape[-2], -2)], -1).astype(np.float32)


class BagOfWords:
    """Adds up each kept word's evidence, so a sample costs next to nothing, and fills nothing."""

    def __init__(self, purifier: Purifier, weights: Mapping[str, np.ndarray]) -> None:
        self.purifier, self.weights = purifier, weights
        self.evidence: dict[str, np.ndarray] = {}

    def prepare(self, words: Sequence[str]) -> Mapping[str, np.ndarray]:
        """Evidence by word, for `words` at least. Those that are new are scored in batches."""
        if len(self.evidence) > MOST_REMEMBERED:
            self.evidence = {}  # not cleared: another thread may be reading it
        known, weights = self.evidence, self.weights
        new = sorted({word for word in words if word not in known})
        for start in range(0, len(new), WORDS_AT_ONCE):
            some = new[start : start + WORDS_AT_ONCE]
            given = features(*word_features(self.purifier, some), weights["shares"]).astype(float)
            hidden = np.tanh(given @ weights["inner"] + weights["inner_bias"])
            evidence = hidden @ weights["outer"] + given @ weights["direct"] + weights["bias"]
            known |= zip(some, evidence, strict=True)
        return known


def add_up(known: Mapping[str, np.ndarray], words: Sequence[str]) -> BaseClassifier:
    """The base classifier for one text's `words`, from what `BagOfWords.prepare` gave."""
    evidence = np.array([known[word] for word in words])
    return lambda places: evidence[places].sum(1).argmax(1)


def mask_and_fill(
    purifier: Purifier, words: Sequence[str], method: Method, random: np.random.Generator
) -> BaseClassifier:
    """The paper's base classifier: refill every masked word, and classify."""

    def masked(kept: set[int]) -> Masked:
        between = [""]
        for place, word in enumerate(words):
            between[-1] += " " * bool(place) + (word if place in kept else "")
            between += [""] * (place not in kept)
        return Masked(between, [Mask()] * (len(between) - 1), random)

    def classify(places: np.ndarray) -> np.ndarray:
        votes, size = [], max(1, WORDS_AT_ONCE // len(words))
        for start in range(0, len(places), size):
            copies = [masked(set(kept)) for kept in places[start : start + size].tolist()]
            filled = purifier.filler.fill(copies, method.temperature)
            votes.append(purifier.classify(filled).argmax(1))
        return np.concatenate(votes)

    return classify
