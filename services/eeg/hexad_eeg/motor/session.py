"""A live session of a decoder: chunks in, and the trials that each completes out."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from hexad.errors import BadInput
from hexad_eeg.inputs import Signal
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import Decoder
from hexad_eeg.motor.runs import RunDecoder
from hexad_eeg.motor.schemas import DecodeOptions, Trial, Trials
from hexad_eeg.signal.channels import name_list
from hexad_eeg.signal.events import MarkerFilter, format_counts, known_markers, marker_key
from hexad_eeg.signal.live import LiveRecording, sliding_cues
from hexad_eeg.signal.recording import Event, Recording
from hexad_eeg.signal.windows import Epocher

MAX_PENDING_EVENTS, MAX_NOTES = 10_000, 1000
CLASS_WORD = re.compile(r"(?!stim|trial|target|start)[a-z _-]{4,}", re.I)
SLIDING = "there are no trials, so a window slides; it answers even during rest"


def sliding_events(
    recording: Recording, config: EegConfig, step: float | None, done: int = 0
) -> list[Event]:
    """Return an event for each window that fits in the recording, after the first `done`."""
    start, end = config.preparation.start, config.preparation.end
    cues = sliding_cues(recording.duration, start, end, step or config.step, done)
    return [Event(cue, source_onset=cue + start) for cue in cues.tolist()]


def trial_notes(
    config: EegConfig, events: Sequence[Event], trials: Sequence[Trial], ignored: Collection[str]
) -> list[str]:
    """Return what a file and a session both say of their trials and of the `ignored` markers."""
    notes = [f"not taken as trials: {name_list(sorted(ignored))}"] if ignored else []
    if rejections := [trial.problem for trial in trials if trial.problem]:
        notes.append(f"not scored: {format_counts(rejections)}")
    # A code such as T1 says nothing of its class, but a word does.
    labels = {(x.label, x.marker) for x in events if x.label and x.marker}
    named = {x for x, marker in labels if x != marker or CLASS_WORD.fullmatch(x)}
    known = known_markers(config)
    if others := sorted(x for x in named if not any(key in marker_key(x) for key in known)):
        notes.append(f"its trials are of {name_list(others)}, which this model does not know")
    return notes


class Session:
    """Call it with each chunk. A note is given once, with the first answer that it holds for."""

    def __init__(
        self, decoder: Decoder, live: LiveRecording, options: DecodeOptions, cued: bool
    ) -> None:
        self._config, self._live, self._step, self._cued = decoder.config, live, options.step, cued
        self._epocher = Epocher(live.recording, decoder.config.preparation)
        self._run = RunDecoder(decoder, self._epocher, causal=True)
        self._markers = MarkerFilter(options.labels, decoder.config)
        self._pending, self._done, self._said = list[Event](), 0, set[str]()

    def __call__(self, chunk: Signal) -> Trials:
        """Return the trials that the chunk completes."""
        if chunk.events and (not self._cued or len(self._pending) > MAX_PENDING_EVENTS):
            raise BadInput(
                f"events need `events` in the first message, and {MAX_PENDING_EVENTS:,} at most"
            )
        self._live.add(chunk)
        self._epocher.find_dead_channels()
        recording, ignored = self._live.recording, set[str]()
        notes = [*self._config.notes, *self._epocher.notes()]
        if self._cued and not self._step:
            cues, ignored = self._markers.select(chunk.cues())
            pending = sorted([*self._pending, *cues], key=lambda event: event.onset)
            starts = np.array([event.onset for event in pending]) + self._config.preparation.start
            count = (recording.locate(starts, 0)[0] + self._epocher.length <= recording.size).sum()
            ready, self._pending = pending[:count], pending[count:]
        else:
            ready = sliding_events(recording, self._config, self._step, self._done)
            self._done += len(ready)
            notes.append(SLIDING)
        trials = self._run.decode(ready)
        notes += [*self._run.notes, *trial_notes(self._config, ready, trials, ignored)]
        new = [note for note in notes if note not in self._said]
        self._said.update(new[: max(MAX_NOTES - len(self._said), 0)])
        return Trials(trials=trials, notes=new)
