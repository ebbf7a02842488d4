"""Labels point at utterances. Work out which of an utterance's sentences they mean."""

import re
from collections.abc import Sequence

import numpy as np

from hexad_summarize.detection.detector import Head
from hexad_summarize.detection.due import due
from hexad_summarize.detection.items import MOST_EVIDENCE, NEAR
from hexad_summarize.detection.owners import EVERYONE, REPLIES
from hexad_summarize.text import words
from hexad_training.summarize.data import Meeting, Note
from hexad_training.summarize.matching import owners_of

_COMMITS = re.compile(
    r"'ll\b|\b(?:will|can|could|would you|should|please|let|me|mine|going to|gonna|needs?"
    r"|ha(?:ve|s) to|agreed?|decided|approved|settled|sure|okay|yes|yeah)\b",
    re.I,
)
_WEAK = re.compile(r"agree|sure|okay|yes|yeah", re.I)
_PROMISES = re.compile(r"\b(?:i'll|i will|i can|i'm going to|i'm gonna|c(?:an|ould) you)\b", re.I)
_RULES = re.compile(
    r"\b(?:carrie[sd]|pass(?:es|ed)|fail(?:s|ed)?|falls|dies|lost|defeated|adopted|approved|tabled"
    r"|resolved|ordered|deferred|postponed|hearing none|no objections?)\b",
    re.I,
)
ABOUT_IT, BESIDE_IT = 0.25, 0.15  # shares of a note's words, in a sentence that is or is not on it
Bearings = dict[int, float]  # by sentence


def share(text: str, passage: str) -> float:
    """Of the text's content words, those that the passage has."""
    wanted = set(words.content(text))
    return len(wanted & set(words.content(passage))) / max(len(wanted), 1)


def _bearing(note: Note, text: str, stating: bool) -> float:
    """A sentence that commits, though it says only "it", beats one that gives the background."""
    commits = max((0.1 if _WEAK.fullmatch(x) else 0.5 for x in _COMMITS.findall(text)), default=0)
    rules = bool(stating and note.outcome and _RULES.search(text))
    return share(note.text, text) + commits + 0.3 * bool(note.due and due([text])) + rules


def _utterances(meeting: Meeting, note: Note) -> list[Bearings]:
    """For each utterance of the note's evidence, in that order, how its sentences bear on it."""
    found: dict[int, Bearings] = {index: {} for index in note.evidence}
    for line, sentence in enumerate(meeting.sentences):
        if sentence.utterance in found:
            stating = sentence.utterance == note.evidence[0]
            found[sentence.utterance][line] = _bearing(note, sentence.text, stating)
    return [own for own in found.values() if own]


def _best(own: Bearings) -> int:
    return max(reversed(own), key=own.__getitem__)


def cited(meeting: Meeting, note: Note) -> list[int]:
    """A sentence for each utterance of the note's evidence, the stating one first."""
    return [_best(own) for own in _utterances(meeting, note)]


def _runs(lines: Sequence[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for line in sorted(lines):
        if runs and line - runs[-1][-1] <= NEAR:
            runs[-1].append(line)
        else:
            runs.append([line])
    return [run[:MOST_EVIDENCE] for run in runs]


def mentions(meeting: Meeting, note: Note) -> list[list[int]]:
    """The note's sentences, in runs: a repeat later in the meeting is a run of its own."""
    return _runs(cited(meeting, note))


def _stating(meeting: Meeting, note: Note) -> list[int]:
    """Labels with an owner or an outcome put the stating utterance first; AMI's have no order."""
    lines = cited(meeting, note)
    if note.outcome:
        return lines[:1]
    if "owner" not in note.model_fields_set:
        return lines
    return [*lines[:1], *(n for n in lines[1:] if _PROMISES.search(meeting.sentences[n].text))]


def labels(meeting: Meeting) -> np.ndarray:
    """A row for each sentence and a column for each head. NaN is unknown."""
    homes = np.array([sentence.utterance for sentence in meeting.sentences])
    found = np.full((len(homes), len(Head)), np.nan, np.float32)
    if linked := [index for note in meeting.abstract for index in note.evidence]:
        found[:, Head.SALIENT] = np.isin(homes, linked)
    if meeting.topic_starts is not None:
        found[1:, Head.TOPIC] = np.isin(homes[1:], meeting.topic_starts) & (np.diff(homes) > 0)
    notes = [*(meeting.actions or []), *(meeting.decisions or [])]
    # A withdrawn item sounds like any other until it is taken back, perhaps outside the window.
    unsure = [n for note in [*meeting.optional, *notes] for n in note.evidence]
    unsure += [n for each in meeting.withdrawn for n in (*each.evidence, *each.by)]
    for head, own in ((Head.DECISION, meeting.decisions), (Head.ACTION, meeting.actions)):
        if own is not None:
            others = {n for note in notes if note not in own for n in note.evidence}
            others -= {n for note in own for n in note.evidence}
            found[:, head] = np.where(np.isin(homes, [*set(unsure) - others]), np.nan, 0)
            _mark_items(found, head, meeting, own)
    _mark_content(found, meeting, notes)
    _mark_owners(found, meeting)
    for note in meeting.decisions or []:
        if note.outcome:
            outcome = [note.outcome == "rejected", note.outcome == "deferred"]
            found[_stating(meeting, note), Head.REJECTED : Head.DEFERRED + 1] = outcome
    if meeting.decisions is not None:
        taking_back = [n for each in meeting.withdrawn for n in each.by]
        found[:, Head.WITHDRAWS] = np.where(np.isin(homes, taking_back), np.nan, 0)
        found[np.isin(homes, [each.by[0] for each in meeting.withdrawn]), Head.WITHDRAWS] = 1
    return found


def _mark_items(found: np.ndarray, head: Head, meeting: Meeting, notes: Sequence[Note]) -> None:
    for own in (own for note in notes for own in _utterances(meeting, note)):
        if own.get(_best(own) + 1, 0) >= ABOUT_IT:
            found[_best(own) + 1, Head.CONTINUES] = 1
    openings = {}
    for note in notes:
        stating = _stating(meeting, note)
        found[stating, head] = 1
        for run in mentions(meeting, note):
            if first := [line for line in run if line in stating][:1]:
                found[[line for line in run if line > first[0]], Head.CONTINUES] = 1
                # An action may go on from a request that was too faint to be labelled as one.
                openings[first[0]] = np.nan if head == Head.ACTION and run[0] < first[0] else 0
    found[[*openings], Head.CONTINUES] = [*openings.values()]


def _mark_content(found: np.ndarray, meeting: Meeting, notes: Sequence[Note]) -> None:
    on_it = []
    for note in notes:
        if not (note.text and (lines := cited(meeting, note))):
            continue
        near = range(max(lines[0] - NEAR, 0), min(lines[0] + REPLIES + 1, len(found)))
        shares = {n: share(note.text, meeting.sentences[n].text) for n in {*near, *lines}}
        found[[n for n in near if shares[n] < BESIDE_IT], Head.CONTENT] = 0
        on_it += [n for n in lines if shares[n] >= ABOUT_IT]
    found[on_it, Head.CONTENT] = 1


def _owned(meeting: Meeting) -> dict[int, tuple[int, list[str]]]:
    """For each sentence near an action whose owners are known: how near, and the owners."""
    found: dict[int, tuple[int, list[str]]] = {}
    for note in meeting.actions or []:
        owners = owners_of(note, meeting)
        for line in _stating(meeting, note) if owners is not None else []:
            for near in range(max(line - 2, 0), min(line + REPLIES + 1, len(meeting.sentences))):
                gap, known = found.get(near, (NEAR, []))
                if abs(near - line) <= gap:  # one sentence may hand out two tasks
                    others = known if abs(near - line) == gap else []
                    found[near] = abs(near - line), [*others, *sorted(owners or ())]
    return found


def _mark_owners(found: np.ndarray, meeting: Meeting) -> None:
    for line, (_, owners) in _owned(meeting).items():
        found[line, Head.OWNER] = meeting.sentences[line].speaker in owners


def owner_names(meeting: Meeting) -> list[list[str] | None]:
    """For each sentence, the owners whom its words may name; None if that is unknown."""
    owned = _owned(meeting)
    return [
        [x for x in owned[line][1] if x != EVERYONE] if line in owned else None
        for line in range(len(meeting.sentences))
    ]
