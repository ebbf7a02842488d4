"""Fit the detector's cues, and set its thresholds on meetings that it was not trained on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from hexad_summarize.config import Thresholds
from hexad_summarize.detection import cues, items
from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.scoring import ScoredMeeting
from hexad_training.summarize.data import Meeting, Note
from hexad_training.summarize.labelling import labels
from hexad_training.summarize.matching import Tally, flagged, linked, matches

CAUTION = 0.5  # recall's weight against precision for decisions: a false one misleads
ENOUGH = 25  # labelled items; with fewer, a fit or a threshold would be mostly noise
GRID = np.arange(-3, 5.01, 0.25)
Read = Sequence[tuple[Meeting, ScoredMeeting]]


def _truth(meeting: Meeting) -> np.ndarray:
    return labels(meeting)[:, Head.ACTION] == 1


def _long(meeting: Meeting) -> bool:
    return meeting.actions is not None and cues.is_long(meeting.sentences)


def fit_cues(train: Sequence[Meeting], dev: Read) -> dict[str, np.ndarray] | None:
    """The n-grams learn from the training meetings, and the blend of all cues from the others."""
    # Where only actions are labelled, as in ICSI, many are missed, and n-grams would learn that.
    train = [m for m in train if _long(m) and linked(m.actions) and m.decisions is not None]
    dev = [pair for pair in dev if _long(pair[0])]
    if any(
        sum(len(linked(m.actions)) for m in part) < ENOUGH for part in (train, [m for m, _ in dev])
    ):
        return None
    found = [cues.ngrams(sentence.text) for meeting in train for sentence in meeting.sentences]
    counts = np.array([len(own) for own in found])
    values = np.repeat(1 / np.sqrt(np.maximum(counts, 1)), counts)
    columns = np.array([column for own in found for column in own], np.int32)
    starts = np.concatenate([[0], counts.cumsum()]).astype(np.int32)
    table = csr_array((values, columns, starts), shape=(len(found), cues.BUCKETS))
    lexical = LogisticRegression(C=10, max_iter=300).fit(table, np.hstack([*map(_truth, train)]))
    ngrams = lexical.coef_[0].astype(np.float16)
    rows = [cues.features(r.sentences, r.logits[:, Head.ACTION], r.people, ngrams) for _, r in dev]
    truth = np.hstack([_truth(meeting) for meeting, _ in dev])
    blend = LogisticRegression(max_iter=300).fit(np.vstack(rows)[:, :-1], truth)
    return {"ngrams": ngrams, "blend": np.append(blend.coef_[0], blend.intercept_)}


def thresholds(dev: Read, start: Thresholds) -> Thresholds:
    """The best mean, over files, of F1 by utterance and by item. The grid is smoothed first."""
    best = start
    if sum(len(linked(meeting.actions)) for meeting, _ in dev) >= ENOUGH:
        tries = [[Thresholds(clear=a, likely=b) for b in GRID[:17]] for a in GRID]
        scores = [
            [_f1(dev, x, lambda m: m.actions, lambda r: r.actions) for x in row] for row in tries
        ]
        row, column = np.unravel_index(gaussian_filter(scores, 1.5).argmax(), np.shape(scores))
        best = tries[row][column].model_copy(update={"decision": start.decision})
    if sum(len(linked(meeting.decisions)) for meeting, _ in dev) >= ENOUGH:
        tried = [best.model_copy(update={"decision": float(value)}) for value in GRID]
        found = [_f1(dev, x, lambda m: m.decisions, lambda r: r.decisions, CAUTION) for x in tried]
        best = tried[gaussian_filter(found, 1.5).argmax()]
    return best


def _f1(
    dev: Read,
    limits: Thresholds,
    notes_of: Callable[[Meeting], list[Note] | None],
    scores_of: Callable[[ScoredMeeting], np.ndarray],
    beta: float = 1,
) -> float:
    tallies: dict[tuple[str, str], Tally] = defaultdict(Tally)
    for meeting, reading in dev:
        if notes_of(meeting) is None:
            continue
        notes, scores = linked(notes_of(meeting)), scores_of(replace(reading, thresholds=limits))
        found = items.gathered(reading.sentences, scores, reading.logits[:, Head.CONTINUES])
        pairs = matches([item.evidence(reading.sentences) for item in found], notes)
        tallies[meeting.file, "items"].add(len(pairs), len(found), len(notes))
        wanted = {index for note in notes for index in note.evidence}
        tallies[meeting.file, "utterances"].add_sets(flagged(reading.sentences, scores), wanted)
    sizes = Counter(meeting.file for meeting, _ in dev for _ in meeting.sentences)
    weights = [sizes[file] ** 0.25 for file, _ in tallies]  # as the files are weighed in training
    return float(np.average([tally.f(beta) for tally in tallies.values()], weights=weights))
