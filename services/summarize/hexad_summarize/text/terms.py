"""The words that set a part of a meeting apart: said where it matters, and seldom elsewhere."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from hexad.runtime.numerics import sigmoid
from hexad_summarize.text import words
from hexad_summarize.text.sentences import Sentence

COMMON_FILE = "common.json"  # for each stem, the share of the training meetings that use it
RARE = 0.02  # the share of a stem that is not listed


class Terms:
    """A meeting's key terms, from each sentence's salience and the stems' usual frequencies."""

    def __init__(
        self, sentences: Sequence[Sentence], salience: np.ndarray, common: Mapping[str, float]
    ) -> None:
        speakers = {sentence.speaker or "" for sentence in sentences}
        names = {stem for speaker in speakers for stem in words.content(speaker)}
        self._chances, self._common = sigmoid(salience), common
        self._spelling: dict[str, str] = {}
        self.stems = [self._stems(sentence.text, names) for sentence in sentences]
        self._said = Counter(stem for own in self.stems for stem in own)

    def _stems(self, text: str, names: set[str]) -> list[str]:
        found = []
        for word in words.WORD.findall(text):
            stem = words.stem(word)
            if len(word) > 2 and word.isalpha() and words.bare(word) not in words.EMPTY:
                self._spelling.setdefault(stem, word)
                found.append(stem)
        return [stem for stem in dict.fromkeys(found) if stem not in names]

    def weights(self, lines: Iterable[int]) -> dict[str, float]:
        """By stem, the heaviest first. A word said only once may be a slip, and counts for less."""
        mass: dict[str, float] = {}
        for line in lines:
            for stem in self.stems[line]:
                mass[stem] = mass.get(stem, 0) + self._chances[line]
        found = {
            stem: value**0.7 * -np.log(self._common.get(stem, RARE)) * min(self._said[stem], 2) / 2
            for stem, value in mass.items()
        }
        return dict(sorted(found.items(), key=lambda pair: -pair[1]))

    def spelt(self, stems: Iterable[str]) -> list[str]:
        """Each stem as the meeting spelt it."""
        return [self._spelling[stem] for stem in stems]
