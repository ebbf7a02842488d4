"""Fit the bag of words, and set thresholds on meetings that the detector was not trained on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from hexad_summarize.config import Thresholds
from hexad_summarize.detection import lexicon
from hexad_summarize.detection.actions import actions
from hexad_summarize.detection.decisions import decisions
from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.items import Item
from hexad_summarize.detection.lexicon import Lexicon
from hexad_summarize.detection.scoring import ScoredMeeting
from hexad_training.summarize.data import Meeting, Note
from hexad_training.summarize.labelling import labels
from hexad_training.summarize.matching import Tally, linked, tallied
from hexad_training.summarize.sampling import file_weight

ENOUGH = 25  # labelled items; with fewer, a fit or a threshold would be mostly noise
FEWEST = 4  # examples of a head, for its blend
GRID = np.arange(-3, 3.01, 0.25)
Scored = Sequence[tuple[Meeting, ScoredMeeting]]


def _table(rows: Sequence[list[int]], width: int) -> csr_array:
    """Each row's buckets, scaled to unit length."""
    counts = np.array([len(own) for own in rows])
    values = np.repeat(1 / np.sqrt(np.maximum(counts, 1)), counts)
    columns = np.array([column for own in rows for column in own], np.int32)
    starts = np.concatenate([[0], counts.cumsum()]).astype(np.int32)
    return csr_array((values, columns, starts), shape=(len(rows), width))


def _enough(*parts: Sequence[Meeting]) -> bool:
    return all(sum(len(linked(m.actions)) for m in part) >= ENOUGH for part in parts)


def fit_lexicon(train: Sequence[Meeting], dev: Scored) -> Lexicon | None:
    """The n-grams learn from the training meetings, and their blend with the encoder from `dev`,
    whose logits must be the encoder's own."""
    train = [m for m in train if m.actions is not None and m.decisions is not None]
    if not _enough(train, [meeting for meeting, _ in dev]):
        return None
    rows = [lexicon.word_ngrams(each.text) for meeting in train for each in meeting.sentences]
    table, marks = _table(rows, lexicon.BUCKETS), np.vstack([*map(labels, train)])
    weights = np.zeros((lexicon.BUCKETS, len(lexicon.HEADS)), np.float16)
    for column, head in enumerate(lexicon.HEADS):
        if known := _known(marks[:, head]):
            model = LogisticRegression(C=5, solver="liblinear", random_state=0)
            weights[:, column] = model.fit(table[known], marks[known, head]).coef_[0]
    found = np.vstack([lexicon.features(x.sentences, x.logits, weights) for _, x in dev])
    marks = np.vstack([labels(meeting) for meeting, _ in dev])
    blend = np.tile([1.0, 0, 0, 0], (len(lexicon.HEADS), 1))
    for column, head in enumerate(lexicon.HEADS):
        if known := _known(marks[:, head]):
            # Who speaks matters to whether something is settled, and too few show more than that.
            used = [0, 1, 2] if head == Head.DECISION else [0, 1]
            model = LogisticRegression(C=10).fit(found[known, column][:, used], marks[known, head])
            blend[column, [*used, -1]] = [*model.coef_[0], *model.intercept_]
    return Lexicon(weights, blend)


def _known(marks: np.ndarray) -> list[int]:
    """The sentences that have a label, or none if either label is too rare to learn."""
    learnable = min((marks == 0).sum(), (marks == 1).sum()) >= FEWEST
    return np.flatnonzero(learnable & ~np.isnan(marks)).tolist()


def thresholds(dev: Scored, start: Thresholds, emphasis: Mapping[str, float]) -> Thresholds:
    """Those with the best mean, over files, of F1 by item. Each grid is smoothed first."""
    best, sizes = start, Counter(meeting.file for meeting, _ in dev for _ in meeting.sentences)
    weights = {file: file_weight(file, size, emphasis) for file, size in sizes.items()}
    if _enough([meeting for meeting, _ in dev]):
        best = _searched(dev, weights, best, "clear", lambda m: m.actions, actions)
    if sum(len(linked(meeting.decisions)) for meeting, _ in dev) >= ENOUGH:
        best = _searched(dev, weights, best, "decision", lambda m: m.decisions, decisions)
    return best


def _searched(
    dev: Scored,
    weights: Mapping[str, float],
    start: Thresholds,
    name: str,
    notes_of: Callable[[Meeting], list[Note] | None],
    items_of: Callable[[ScoredMeeting], list[Item]],
) -> Thresholds:
    tries, scores = [start.model_copy(update={name: float(value)}) for value in GRID], []
    for limits in tries:
        tallies: dict[str, Tally] = defaultdict(Tally)
        for meeting, scored in dev:
            if notes_of(meeting) is not None:
                found = items_of(replace(scored, thresholds=limits))
                cited = [item.evidence(scored.sentences) for item in found]
                tallied(tallies[meeting.file], cited, linked(notes_of(meeting)), meeting.optional)
        scores.append(sum(weights[file] * tally.f() for file, tally in tallies.items()))
    return tries[int(gaussian_filter(scores, 1.5).argmax())]
