"""Compare found items with labelled ones."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from hexad_summarize.detection.owners import EVERYONE
from hexad_summarize.text import words
from hexad_summarize.text.sentences import Sentence
from hexad_training.summarize.data import Meeting, Note
from hexad_training.summarize.disguise import speakers_of


@dataclass
class Tally:
    """Counts of true positives, of predictions and of labels."""

    right: int = 0
    found: int = 0
    wanted: int = 0

    def add(self, right: int, found: int, wanted: int) -> None:
        """Add one meeting's counts."""
        self.right += right
        self.found += found
        self.wanted += wanted

    def add_sets(self, found: set[int], wanted: set[int]) -> None:
        """Add one meeting's predicted and labelled indices."""
        self.add(len(found & wanted), len(found), len(wanted))

    @property
    def precision(self) -> float:
        """The share of predictions that are right."""
        return self.right / max(self.found, 1)

    @property
    def recall(self) -> float:
        """The share of labels that were found."""
        return self.right / max(self.wanted, 1)

    def f(self, beta: float = 1) -> float:
        """The F-beta score."""
        return (1 + beta**2) * self.right / (self.found + beta**2 * self.wanted or 1)


def flagged(sentences: Sequence[Sentence], scores: np.ndarray) -> set[int]:
    """The utterances that have a sentence over the threshold."""
    return {sentences[line].utterance for line in np.flatnonzero(scores > 0).tolist()}


def linked(notes: Sequence[Note] | None) -> list[Note]:
    """No item could match a note that has no evidence."""
    return [note for note in notes or [] if note.evidence]


def _nearness(evidence: Collection[int], note: Note) -> int:
    """2 for each utterance in common, and 1 for each that is a line from the note's."""
    gaps = (min((abs(own - n) for n in note.evidence), default=2) for own in evidence)
    return sum(max(2 - gap, 0) for gap in gaps)


def matches(found: Sequence[Collection[int]], notes: Sequence[Note]) -> list[tuple[int, int]]:
    """As many pairs with evidence within a line as there can be, each item and note in one only."""
    near = np.array([[_nearness(own, note) for note in notes] for own in found])
    if not near.size:
        return []
    pairs = zip(*linear_sum_assignment(100 * (near > 0) + near, maximize=True), strict=True)
    return [(int(item), int(note)) for item, note in pairs if near[item, note]]


def tallied(
    tally: Tally, found: Sequence[Collection[int]], notes: Sequence[Note], optional: Sequence[Note]
) -> list[tuple[int, int]]:
    """The matches, counted into `tally`. Other items that match `optional` ones do not count."""
    pairs = matches(found, notes)
    left = [own for n, own in enumerate(found) if n not in dict(pairs)]
    tally.add(len(pairs), len(found) - len(matches(left, optional)), len(notes))
    return pairs


def owners_of(note: Note, meeting: Meeting) -> set[str] | None:
    """With no `owner` label, as in AMI, the speakers that the text names. None if it is unknown."""
    if "owner" in note.model_fields_set:
        return set(note.owner.split(" and ")) if note.owner else set()
    text = re.sub(r"^.*\b(?:instructed|asked|assigned)\b", "", note.text, flags=re.I).lower()
    if re.match(r" ?(?:the |each |all )*(?:team|group|participant|everyone|member|they)", text):
        return {EVERYONE}
    return {name for name in speakers_of(meeting) if _called(name, text)} or None


def _called(name: str, text: str) -> bool:
    """AMI's annotators also wrote "the marketing specialist" and "the designers"."""
    *first, last = name.lower().split()
    return (first[-1] if first else last) in text or f"{last}s" in text


def due_is_right(due: str, note: Note) -> bool:
    said, wanted = (set(words.WORD.findall(text.lower())) for text in (due, note.due or ""))
    said, wanted = said - {"by", "on", "the", "before"}, wanted - {"by", "on", "the", "before"}
    return bool(wanted) and (said <= wanted or wanted <= said)
