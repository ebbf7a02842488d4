"""Choose the short windows of talk that the detector trains on.

Most of a meeting is plainly neither an action nor a decision, and reading it teaches little. So
windows are centred on the items, and on the sentences that a bag of words mistakes for items.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import LogisticRegression

from hexad_summarize.detection.detector import Head
from hexad_summarize.text.sentences import Sentence
from hexad_training.summarize import disguise
from hexad_training.summarize.data import Meeting
from hexad_training.summarize.labelling import labels, owner_names

# Of a file's windows: those centred on each kind of sentence, on hard negatives, and anywhere.
ON_HEADS = {Head.ACTION: 0.3, Head.DECISION: 0.22, Head.WITHDRAWS: 0.08, Head.CONTENT: 0.03}
ON_HARD, ANYWHERE = 0.34, 0.06
HARD_SHARE = 0.04  # of a file's negatives
FEWEST_WORDS, MOST_WORDS = 55, 105  # in a window
# How often a window is disguised.
RENAMED, UNPUNCTUATED, UNNAMED, SPLICED, CUT_UP = 0.6, 0.08, 0.06, 0.04, 0.06


@dataclass(frozen=True)
class Line:
    """A sentence with its label for each head (NaN is unknown), and the owners it may name."""

    sentence: Sentence
    marks: np.ndarray
    owners: list[str] | None

    def saying(self, text: str) -> "Line":
        """The same line with other words."""
        return replace(self, sentence=replace(self.sentence, text=text))


def file_weight(file: str, size: int, emphasis: Mapping[str, float]) -> float:
    """It grows only slowly with the file's sentences, so that a small one is still heard, and is
    multiplied by `emphasis`, whose keys are patterns of file names."""
    factors = [factor for pattern, factor in emphasis.items() if fnmatch(file, pattern)]
    return float(np.prod(factors) * size**0.25)


class Sampler:
    """Plans `count` windows, shared among the files by `file_weight`."""

    def __init__(
        self, meetings: Sequence[Meeting], count: int, emphasis: Mapping[str, float], seed: int
    ) -> None:
        usable = [m for m in meetings if m.actions is not None or m.decisions is not None]
        self._talks = [
            [Line(*x) for x in zip(m.sentences, labels(m), owner_names(m), strict=True)]
            for m in usable
        ]
        self._speakers = [disguise.speakers_of(meeting) for meeting in usable]
        self._names = [name.split()[0] for name in disguise.personal_names(meetings)]
        self._places = [(at, n) for at, talk in enumerate(self._talks) for n in range(len(talk))]
        lines = [line for talk in self._talks for line in talk]
        self.marks = np.array([line.marks for line in lines])
        files = np.array([m.file for m in usable for _ in m.sentences])
        odds = np.zeros(len(lines))
        for file, size in Counter(files).items():
            own = np.flatnonzero(files == file)
            odds[own] = file_weight(file, size, emphasis) * _odds([lines[n] for n in own])
        # Systematic sampling: in so few steps, chance would skip many items and repeat others.
        random = np.random.default_rng(seed)
        points = (np.arange(count) + random.random()) / count * odds.sum()
        self._centres = random.permutation(np.searchsorted(odds.cumsum(), points))

    def window(self, number: int, random: np.random.Generator) -> list[Line]:
        """The numbered window of the plan, disguised at random."""
        words = int(random.integers(FEWEST_WORDS, MOST_WORDS))
        lines = self._passage(self._centres[number], words, random)
        if random.random() < SPLICED:  # another subject and another voice
            lines = [*self._passage(random.choice(self._centres), 50, random), *lines]
        if random.random() < CUT_UP:
            lines = [piece for line in lines for piece in _captions(line, random)]
        if random.random() < UNPUNCTUATED:
            lines = [line.saying(disguise.as_captions(line.sentence.text)) for line in lines]
        if random.random() < UNNAMED:
            lines = [replace(x, sentence=replace(x.sentence, speaker=None)) for x in lines]
        return lines

    def _passage(self, place: int, words: int, random: np.random.Generator) -> list[Line]:
        at, centre = self._places[place]
        talk = self._talks[at]
        edges = np.cumsum([0, *(line.sentence.length + 1 for line in talk)])
        start = min(edges[centre] - words * random.uniform(0.3, 0.7), edges[-1] - words)
        first, last = np.searchsorted(edges, [start, max(start, 0) + words])
        lines = talk[first : max(last, centre + 1)]
        if random.random() >= RENAMED:
            return lines
        swap = disguise.swapper(disguise.drawn(self._speakers[at], self._names, random), {})
        return [
            replace(
                line.saying(swap(line.sentence.text)),
                owners=line.owners and [*line.owners, *map(swap, line.owners)],
            )
            for line in lines
        ]


def _odds(lines: Sequence[Line]) -> np.ndarray:
    """The chance of each of a file's sentences to be the centre of a window."""
    marks = np.array([line.marks for line in lines])
    kinds = [(marks[:, head] == 1, share) for head, share in ON_HEADS.items()]
    kinds += [(_hard_negatives(lines, marks), ON_HARD), (np.ones(len(lines)), ANYWHERE)]
    odds = np.sum([share * own / max(own.sum(), 1) for own, share in kinds], axis=0)
    return odds / odds.sum()


def _hard_negatives(lines: Sequence[Line], marks: np.ndarray) -> np.ndarray:
    items = marks[:, [Head.ACTION, Head.DECISION]]
    positive = (items == 1).any(1)
    labelled = ~np.isnan(items).all(0)
    negative = (items[:, labelled] == 0).all(1)
    if not (positive.any() and negative.any()):
        return np.zeros(len(lines), bool)
    hashed = HashingVectorizer(ngram_range=(1, 2), token_pattern=r"[\w']+", n_features=2**17)
    table, known = hashed.transform(x.sentence.text for x in lines), positive | negative
    model = LogisticRegression(C=0.3, class_weight="balanced", solver="liblinear", random_state=0)
    scores = model.fit(table[known], positive[known]).decision_function(table)
    return negative & (scores >= np.quantile(scores[negative], 1 - HARD_SHARE))


def _captions(line: Line, random: np.random.Generator) -> list[Line]:
    """Often cut in two, as a caption's end cuts a sentence."""
    if line.sentence.length < 9 or random.random() < 0.4:
        return [line]
    words, rest = line.sentence.text.split(), line.marks.copy()
    at = random.integers(4, len(words) - 3)
    rest[Head.TOPIC] *= 0
    rest[Head.CONTINUES] = 1 if 1 in line.marks[: Head.SALIENT] else np.nan
    return [
        line.saying(" ".join(words[:at])),
        replace(line.saying(" ".join(words[at:])), marks=rest),
    ]
