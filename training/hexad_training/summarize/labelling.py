"""Labels point at utterances. Work out which of an utterance's sentences they mean."""

import re
from collections.abc import Sequence

import numpy as np

from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.due import due
from hexad_summarize.detection.items import MOST_EVIDENCE, NEAR
from hexad_summarize.text import words
from hexad_training.summarize.data import Meeting, Note

_COMMITS = re.compile(
    r"'ll\b|\b(?:will|can|could|would you|should|please|let|me|mine|going to|gonna|needs?"
    r"|ha(?:ve|s) to|agreed?|decided|approved|settled|sure|okay|yes|yeah)\b",
    re.I,
)
_WEAK = re.compile(r"agree|sure|okay|yes|yeah", re.I)


def share(text: str, passage: str) -> float:
    """Of the text's content words, those that the passage has."""
    wanted = set(words.content(text))
    return len(wanted & set(words.content(passage))) / max(len(wanted), 1)


def _bearing(note: Note, text: str) -> float:
    """A sentence that commits, though it says only "it", beats one that gives the background."""
    commits = max((0.1 if _WEAK.fullmatch(x) else 0.5 for x in _COMMITS.findall(text)), default=0)
    return share(note.text, text) + commits + 0.3 * bool(note.due and due([text]))


def _utterances(meeting: Meeting, note: Note) -> list[dict[int, float]]:
    """For each utterance of the note's evidence, how much each sentence bears on it."""
    found: dict[int, dict[int, float]] = {}
    for line, sentence in enumerate(meeting.sentences):
        if sentence.utterance in note.evidence:
            found.setdefault(sentence.utterance, {})[line] = _bearing(note, sentence.text)
    return list(found.values())


def _best(own: dict[int, float]) -> int:
    return max(reversed(own), key=own.__getitem__)


def mentions(meeting: Meeting, note: Note) -> list[list[int]]:
    """The note's sentences, in runs: a repeat later in the meeting is a run of its own."""
    runs: list[list[int]] = []
    for line in map(_best, _utterances(meeting, note)):
        if runs and line - runs[-1][-1] <= NEAR:
            runs[-1].append(line)
        else:
            runs.append([line])
    return [run[:MOST_EVIDENCE] for run in runs]


def labels(meeting: Meeting) -> np.ndarray:
    """A row for each sentence and a column for each head. NaN is unknown."""
    homes = np.array([sentence.utterance for sentence in meeting.sentences])
    found = np.full((len(homes), len(Head)), np.nan, np.float32)
    if linked := [index for note in meeting.abstract for index in note.evidence]:
        found[:, Head.SALIENT] = np.isin(homes, linked)
    if meeting.topic_starts is not None:
        found[1:, Head.TOPIC] = np.isin(homes[1:], meeting.topic_starts) & (np.diff(homes) > 0)
    for head, notes in ((Head.DECISION, meeting.decisions), (Head.ACTION, meeting.actions)):
        if notes is not None:
            found[:, head] = 0
            _mark(found, head, meeting, notes)
    return found


def _mark(found: np.ndarray, head: Head, meeting: Meeting, notes: Sequence[Note]) -> None:
    # Other sentences of the evidence may be part of it too, so they are left unknown.
    for own in (own for note in notes for own in _utterances(meeting, note)):
        near = [line for line, bearing in own.items() if bearing >= 0.25]
        found[near, head] = np.nan
        found[[line for line in near if line == _best(own) + 1], Head.CONTINUES] = 1
    runs = [run for note in notes for run in mentions(meeting, note)]
    for run in runs:
        found[run, head] = found[run[1:], Head.CONTINUES] = 1
    for first, *_ in runs:
        led_up_to = first and np.isnan(found[first - 1, head])
        found[first, Head.CONTINUES] = np.nan if led_up_to else 0
