"""The tasks eeg-motor and eeg-finger."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import media_types
from hexad.models.store import Bundle
from hexad.runtime import cores
from hexad.runtime.parallel import parallel_map
from hexad.task import Progress, Record, SessionTask, Writer
from hexad_eeg.formats.files import SUFFIXES
from hexad_eeg.inputs import Signal, open_signal, records
from hexad_eeg.methods.decoder import Decoder, extract_features, probabilities, split_run
from hexad_eeg.methods.tangent import Recentring
from hexad_eeg.motor.plot import write_png
from hexad_eeg.motor.schemas import DecodeOptions, Trial, Trials
from hexad_eeg.signal import channels
from hexad_eeg.signal.events import format_counts, select_trials
from hexad_eeg.signal.live import LiveRecording, sliding_cues
from hexad_eeg.signal.recording import Event, Recording
from hexad_eeg.signal.windows import Epocher

MIN_RUN_TRIALS, MAX_PENDING_EVENTS = 8, 10_000


def decode_run(
    decoder: Decoder, epocher: Epocher, events: Sequence[Event], past: Recentring | None
) -> list[Trial]:
    """Decode one run's events in order; with a `past`, re-centring is causal."""
    found, names = [], decoder.config.labels
    for part in split_run(len(events)):
        problems, windows = epocher.cut(np.array([events[index].onset for index in part]))
        logits = (
            decoder.logits(extract_features(windows, decoder.config, past))
            if len(windows)
            else None
        )
        rows = iter([] if logits is None else probabilities(logits).round(5).tolist())
        for index, problem in zip(part, problems, strict=True):
            event, row = events[index], None if problem else next(rows)
            found.append(
                Trial(
                    onset=round(
                        event.onset if event.source_onset is None else event.source_onset, 4
                    ),
                    label=row and names[row.index(max(row))],
                    scores=row and dict(zip(names, row, strict=True)),
                    event=event.label if event.marker else None,
                    problem=problem,
                )
            )
    return found


class EegMotor(SessionTask[Signal, DecodeOptions, Trials]):
    """Decode which movement a person made or imagined in each trial of EEG."""

    input, options, output = Signal, DecodeOptions, Trials
    unit, rows, reads_folders = "recordings", "trials", True
    example_files = ("eeg/hands.edf",)
    readers = dict.fromkeys(SUFFIXES, lambda source: records([source]))
    writers = {"png": Writer(media_types.PNG, write_png)}

    @classmethod
    def read(cls, sources: Sequence[Source], options: DecodeOptions) -> Iterator[Record]:
        """Yield a record for each recording."""
        return records(sources)

    def load(self, bundle: Bundle, device: str) -> None:
        """Load the bundle's decoder onto `device`."""
        self.decoder = Decoder.load(bundle, device)

    def predict(
        self, batch: Sequence[Signal], options: DecodeOptions, progress: Progress
    ) -> list[Trials]:
        """Return the decoded trials of each recording."""
        found = []
        for signal in batch:
            with ExitStack() as stack:
                recording = open_signal(signal, options, stack)
                found.append(self.decode(recording, options))
        return found

    def _sliding(self, recording: Recording, options: DecodeOptions, done: int = 0) -> list[Event]:
        config = self.decoder.config
        start, end = config.preparation.start, config.preparation.end
        cues = sliding_cues(recording.duration, start, end, options.step or config.step, done)
        return [Event(cue, source_onset=cue + start) for cue in cues.tolist()]

    def decode(self, recording: Recording, options: DecodeOptions) -> Trials:
        """Decode a recording run by run: at its events, or else in a sliding window."""
        config = self.decoder.config
        epocher = Epocher(recording, config.preparation)
        notes, cued = epocher.notes(), recording.epoch_span or not options.step
        if not (events := select_trials(recording, options.labels, config) if cued else []):
            if not (events := self._sliding(recording, options)):
                needed = config.preparation.end - config.preparation.start
                raise BadInput(f"it lasts {recording.duration:g} s, and the model needs {needed:g}")
            notes.append("there are no trials, so a window slides; it answers even during rest")
        elif ignored := {x.marker for x in recording.events} - {x.marker for x in events} - {"T0"}:
            notes.append(f"not taken as trials: {channels.name_list(sorted(map(str, ignored)))}")
        runs: dict[tuple[str, str], list[int]] = {}
        for index, event in enumerate(events):
            runs.setdefault((event.person, event.run), []).append(index)

        def of_run(indices: list[int]) -> list[Trial]:
            past = Recentring() if options.causal else None
            return decode_run(self.decoder, epocher, [events[index] for index in indices], past)

        # Only epochs have several runs, and those are in memory, where threads can share them.
        made = list(parallel_map(of_run, runs.values(), cores()))
        places = np.argsort([index for indices in runs.values() for index in indices])
        every = [trial for run in made for trial in run]
        if config.recentre and any(
            0 < sum(not x.problem for x in run) < MIN_RUN_TRIALS for run in made
        ):
            notes.append(
                f"trials are judged against their run, so it needs {MIN_RUN_TRIALS} or more"
            )
        if rejections := [trial.problem for trial in every if trial.problem]:
            notes.append(f"not scored: {format_counts(rejections)}")
        named = {x.label for x in events if x.label and x.marker and x.label != x.marker}
        if unknown_labels := sorted(named - set(config.labels)):
            notes.append(
                f"its trials are of {', '.join(unknown_labels)}, which this model does not know"
            )
        return Trials(trials=[every[place] for place in places], notes=notes)

    def open(self, first: Signal, options: DecodeOptions) -> Callable[[Signal], Trials]:
        """Start a live session.

        Return a function from each chunk to the trials that it completes.
        """
        config = self.decoder.config
        live, past = LiveRecording(first, options, config.preparation), Recentring()
        epocher, cued = Epocher(live.recording, config.preparation), first.events is not None
        pending, notes, done = list[Event](), epocher.notes(), 0

        def answer(chunk: Signal) -> Trials:
            nonlocal pending, notes, done
            if chunk.events and (not cued or len(pending) > MAX_PENDING_EVENTS):
                raise BadInput(
                    f"events need `events` in the first message, and {MAX_PENDING_EVENTS:,} at most"
                )
            live.add(chunk)
            if cued and not options.step:
                pending = sorted([*pending, *chunk.cues()], key=lambda event: event.onset)
                starts = np.array([event.onset for event in pending]) + config.preparation.start
                count = (
                    live.recording.locate(starts, 0)[0] + epocher.length <= live.recording.size
                ).sum()
                ready, pending = pending[:count], pending[count:]
            else:
                done += len(ready := self._sliding(live.recording, options, done))
            unsent, notes = notes, []
            return Trials(trials=decode_run(self.decoder, epocher, ready, past), notes=unsent)

        return answer


class EegFinger(EegMotor):
    """Decode which finger a person moved or imagined moving in each trial of EEG."""
