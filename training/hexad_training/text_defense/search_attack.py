"""Black-box attacks that query a classifier: DeepWordBug and TextFooler's greedy search."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from string import ascii_lowercase

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from hexad_text_defense.classify.spelling import cased_like
from hexad_text_defense.words import WORD

# From texts to each one's label index, and a row of scores for each.
Victim = Callable[[Sequence[str]], tuple[np.ndarray, np.ndarray]]
# From a lower-case word to what may replace it.
Substitutes = Callable[[str, np.random.Generator], Sequence[str]]
RANKING = 1 / 3  # of the queries, at most, find the words that matter


@dataclass(frozen=True)
class Outcome:
    """What a search ended with. `text` fooled the victim if `predicted` is not the true label."""

    text: str
    predicted: int
    queries: int
    changed: int  # words


def typos(word: str, random: np.random.Generator) -> list[str]:
    """DeepWordBug's four edits: a letter dropped, swapped with the next, replaced or inserted."""

    def edit(kind: int) -> str:
        cut, letter = random.integers(len(word) - 1), ascii_lowercase[random.integers(26)]
        start, rest = word[:cut], word[cut:]
        return start + (rest[1:], rest[1::-1] + rest[2:], letter + rest[1:], letter + rest)[kind]

    return [edit(kind) for kind in range(4)]


class Search:
    """Attacks on one text, whose true label is the index `label`.

    Each attack may ask the `victim` about `queries` texts and change the share `changed` of the
    words, rounded up. It ranks the words by how much deleting them lowers the true label's score,
    then gives each in turn the substitute that lowers it most. Stop words, and so most negations,
    are left alone.
    """

    def __init__(self, victim: Victim, text: str, label: int, queries: int, changed: float) -> None:
        self.victim, self.text, self.label, self.budget = victim, text, label, queries
        self.parts = WORD.split(text)  # the words are at the odd places
        self.most_changed = ceil(changed * (len(self.parts) // 2))
        labels, scores = victim([text])
        self.predicted, self.score, self.spent = int(labels[0]), scores[0, label], 1
        self.order = self._ranked() if self.predicted == label else []

    def _ranked(self) -> list[int]:
        """A long text has more words than queries, so neighbours are deleted together."""
        places = [
            place
            for place in range(1, len(self.parts), 2)
            if len(word := self.parts[place].lower()) > 2 and word.isalpha()
            if word not in ENGLISH_STOP_WORDS
        ]
        if (count := min(len(places), int(RANKING * self.budget))) < 2:
            return places
        groups = [group.tolist() for group in np.array_split(places, count)]
        shortened = [
            "".join(part for place, part in enumerate(self.parts) if place not in group)
            for group in map(set, groups)
        ]
        scores = self.victim(shortened)[1][:, self.label]
        self.spent += count
        return [place for index in np.argsort(scores, kind="stable") for place in groups[index]]

    def run(self, substitutes: Substitutes, random: np.random.Generator) -> Outcome:
        """One attack. The ranking is shared between attacks, and counts towards each budget."""
        parts, score, spent, changed = list(self.parts), self.score, self.spent, 0
        for place in self.order:
            if changed == self.most_changed or spent == self.budget:
                break
            word = parts[place]
            offered = dict.fromkeys(cased_like(x, word) for x in substitutes(word.lower(), random))
            if not (words := [x for x in offered if x != word][: self.budget - spent]):
                continue
            texts = ["".join([*parts[:place], x, *parts[place + 1 :]]) for x in words]
            labels, scores = self.victim(texts)
            spent += len(texts)
            best = np.lexsort((scores[:, self.label], labels == self.label))[0]
            if labels[best] != self.label:
                return Outcome(texts[best], int(labels[best]), spent, changed + 1)
            # A victim that gives only its label never shows progress, so there a tie is taken.
            if scores[best, self.label] < score or scores[best, self.label] == score == 1:
                parts[place], score, changed = words[best], scores[best, self.label], changed + 1
        return Outcome("".join(parts), self.predicted, spent, changed)
