"""Score a meeting's sentences with the detector and its n-grams."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hexad_summarize.config import Thresholds
from hexad_summarize.detection import cues
from hexad_summarize.detection.detector import BASIC_HEADS, Detector, Head, Scores
from hexad_summarize.detection.lexicon import Lexicon
from hexad_summarize.text import procedure
from hexad_summarize.text.people import People
from hexad_summarize.text.sentences import Sentence

HEADING = 8  # words at most, in a line of notes that nobody said
NEVER = -10  # a logit
UNOPPOSED = 1.5  # added to a decision's logit where the chair finds no objection
# A sentence a little under the threshold of withdrawals is one if it is this clearly a refusal.
NEARLY, REFUSES = 0.5, 3.0


@dataclass(frozen=True)
class ScoredMeeting:
    """A meeting's sentences, with what the detector made of each."""

    sentences: Sequence[Sentence]
    people: People
    logits: np.ndarray  # a column for each `Head`
    names: list[dict[str, float]]  # the words that may name an owner, with their logits
    likely: np.ndarray | None  # the cues' logit of an action, in a long meeting
    thresholds: Thresholds

    @cached_property
    def actions(self) -> np.ndarray:
        """A score for each sentence; above 0, it states an action. The cues can only add, so an
        action that is clear counts wherever it comes."""
        clear = self.logits[:, Head.ACTION] - self.thresholds.clear
        if self.likely is None:
            return clear
        return np.maximum(clear, self.likely - self.thresholds.likely)

    @cached_property
    def decisions(self) -> np.ndarray:
        """A score for each sentence; above 0, it states a decision."""
        unopposed = np.array([bool(procedure.UNOPPOSED.search(x.text)) for x in self.sentences])
        return self.logits[:, Head.DECISION] + UNOPPOSED * unopposed - self.thresholds.decision

    @cached_property
    def withdraws(self) -> np.ndarray:
        """For each sentence, whether it takes an earlier item back."""
        refuses = self.logits[:, Head.REJECTED] > REFUSES
        return self.logits[:, Head.WITHDRAWS] + NEARLY * refuses > self.thresholds.withdrawal


@dataclass(frozen=True)
class Scorer:
    """A model's detector with its n-grams. `supplement` gives the heads that a basic one lacks."""

    detector: Detector
    thresholds: Thresholds
    supplement: "Scorer | None" = None
    lexicon: Lexicon | None = None  # a model trained on few items has none
    ngrams: np.ndarray | None = None  # the cues of a model from 0.1.0
    blend: np.ndarray | None = None

    def score(self, sentences: Sequence[Sentence], scores: Scores | None = None) -> ScoredMeeting:
        """Run the detector on the sentences, unless its `scores` are given."""
        logits, names = scores or self.detector.scores(sentences)
        if self.supplement and logits.shape[1] == BASIC_HEADS:
            others = self.supplement.score(sentences)
            logits, names = np.hstack([logits, others.logits[:, BASIC_HEADS:]]), others.names
        logits = self.lexicon.corrected(sentences, logits) if self.lexicon else logits.copy()
        if 2 * sum(bool(sentence.speaker) for sentence in sentences) > len(sentences):
            headings = [not (x.speaker or x.finished) and x.length <= HEADING for x in sentences]
            logits[headings, Head.ACTION] = logits[headings, Head.DECISION] = NEVER
            logits[headings, Head.TOPIC] = -NEVER
        people, likely = People(sentences), None
        if self.ngrams is not None and cues.is_long(sentences):
            features = cues.features(sentences, logits[:, Head.ACTION], people, self.ngrams)
            likely = (features * self.blend).sum(1)
        return ScoredMeeting(sentences, people, logits, names, likely, self.thresholds)
