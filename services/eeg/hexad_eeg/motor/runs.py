"""Decode one run's trials, and abstain where the signal or the run does not allow a decision."""

from collections import Counter, deque
from collections.abc import Sequence

import numpy as np

from hexad_eeg.methods.decoder import (
    MIN_RUN_TRIALS,
    Decoder,
    extract_features,
    probabilities,
    split_run,
)
from hexad_eeg.methods.tangent import MEMORY, Recentring
from hexad_eeg.motor.schemas import Trial
from hexad_eeg.signal.events import HANDS, known_markers, marker_key
from hexad_eeg.signal.recording import Event
from hexad_eeg.signal.screening import Screen
from hexad_eeg.signal.windows import Epocher

SOUND_RUN_TRIALS = 8
ONE_CLASS, UNEVEN = 0.9, 0.75  # the commonest class's share of a run
TOO_FEW = f"its run has under {MIN_RUN_TRIALS} usable trials to re-centre on"
TOO_EARLY = f"re-centring starts with the run's {MIN_RUN_TRIALS}th usable trial"
ALL_ALIKE = "its run is all or nearly all of one class, which re-centring would take away"


class RunDecoder:
    """Decodes a run whole or, if `causal`, in as many calls as its trials come in.

    The file's own labels decide only whether a run can be re-centred, and never a trial's label.
    """

    def __init__(self, decoder: Decoder, epocher: Epocher, causal: bool) -> None:
        config, self.notes = decoder.config, dict[str, None]()
        self._decoder, self._epocher = decoder, epocher
        self._past, self._screen = Recentring() if causal else None, Screen(config.screens, causal)
        self._recent = deque[str](maxlen=MEMORY)
        numbered = range(len(config.labels) * bool(epocher.recording.epoch_span))
        self._classes = {*known_markers(config), *HANDS, *map(str, numbered)}

    def decode(self, events: Sequence[Event]) -> list[Trial]:
        """Return a trial for each event, in order."""
        parts = ([events[index] for index in part] for part in split_run(len(events)))
        return [trial for part in parts if part for trial in self._decode(part)]

    def _decode(self, events: list[Event]) -> list[Trial]:
        config = self._decoder.config
        found, windows, _ = self._epocher.trials(events).screened(self._screen)
        problems, scores = np.array(found, object), {}
        if len(kept := np.flatnonzero(~problems.astype(bool))):
            features = extract_features(windows, config, self._past)
            rows = probabilities(self._decoder.logits(features)).round(5).tolist()
            if config.recentre:
                problems[kept] = self._run_problems([events[index] for index in kept])
            scores = {
                index: dict(zip(config.labels, row, strict=True))
                for index, row in zip(kept.tolist(), rows, strict=True)
                if not problems[index]
            }
        return [_trial(x, scores.get(n), problems[n]) for n, x in enumerate(events)]

    def _run_problems(self, events: list[Event]) -> list[str | None]:
        labels = [marker_key(event.label) if event.marker else "" for event in events]
        if self._past is None:
            problem = TOO_FEW if len(labels) < MIN_RUN_TRIALS else self._balance(labels)
            if not problem and len(labels) < SOUND_RUN_TRIALS:
                note = (
                    f"trials are judged against their run, so it needs {SOUND_RUN_TRIALS} or more"
                )
                self.notes[note] = None
            return [problem] * len(labels)
        found = []
        for label in labels:
            self._recent.append(label)
            is_early = len(self._recent) < MIN_RUN_TRIALS
            found.append(TOO_EARLY if is_early else self._balance(list(self._recent)))
        return found

    def _balance(self, labels: list[str]) -> str | None:
        counts = Counter(labels)
        label, count = counts.most_common(1)[0]
        if not label:
            return None
        if label not in self._classes:
            if count >= ONE_CLASS * len(labels):
                note = f"the marks are all {label}; if that is one class, the labels mean nothing"
                self.notes[note.replace("all", "nearly all", len(counts) > 1)] = None
            return None
        if count >= ONE_CLASS * len(labels):
            return ALL_ALIKE
        is_uneven = count >= UNEVEN * len(labels) or len(counts) < len(self._decoder.config.labels)
        if is_uneven and len(labels) >= SOUND_RUN_TRIALS:
            self.notes["a run's classes are uneven, which biases it against the commonest"] = None
        return None


def _trial(event: Event, scores: dict[str, float] | None, problem: str | None) -> Trial:
    return Trial(
        onset=round(event.onset if event.source_onset is None else event.source_onset, 4),
        label=max(scores, key=scores.__getitem__) if scores else None,
        scores=scores,
        event=event.label if event.marker else None,
        problem=problem,
        run=event.run or None,
        person=event.person or None,
        session=event.session or None,
    )
