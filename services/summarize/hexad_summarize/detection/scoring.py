"""A meeting as the detector read it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hexad_summarize.config import Thresholds
from hexad_summarize.detection import cues
from hexad_summarize.detection.detector import Detector, Head
from hexad_summarize.text.people import People
from hexad_summarize.text.sentences import Sentence


@dataclass(frozen=True)
class ScoredMeeting:
    """`actions` and `decisions` score each sentence; above 0, it is one."""

    sentences: Sequence[Sentence]
    people: People
    logits: np.ndarray
    likely: np.ndarray | None  # the cues' logit of an action, in a long meeting
    thresholds: Thresholds

    @property
    def actions(self) -> np.ndarray:
        """The cues can only add, so an action that is clear counts wherever it comes."""
        clear = self.logits[:, Head.ACTION] - self.thresholds.clear
        if self.likely is None:
            return clear
        return np.maximum(clear, self.likely - self.thresholds.likely)

    @property
    def decisions(self) -> np.ndarray:
        scores = self.logits[:, Head.DECISION] - self.thresholds.decision
        return np.where(scores > self.actions, scores, -np.inf)  # or it would be listed twice


@dataclass(frozen=True)
class Reader:
    detector: Detector
    thresholds: Thresholds
    ngrams: np.ndarray | None = None  # a model trained on short meetings alone has no cues
    blend: np.ndarray | None = None

    def read(
        self, sentences: Sequence[Sentence], logits: np.ndarray | None = None
    ) -> ScoredMeeting:
        logits = self.detector.logits(sentences) if logits is None else logits
        people, likely = People(sentences, self.detector.framer.is_ordinary), None
        if self.ngrams is not None and cues.is_long(sentences):
            features = cues.features(sentences, logits[:, Head.ACTION], people, self.ngrams)
            likely = (features * self.blend).sum(1)
        return ScoredMeeting(sentences, people, logits, likely, self.thresholds)
