"""The tasks eeg-motor and eeg-finger."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

import numpy as np
from pydantic import Field

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import media_types
from hexad.models.store import Bundle
from hexad.runtime import cores
from hexad.runtime.parallel import parallel_map
from hexad.schema import Schema
from hexad.task import Output, Progress, Record, SessionTask, Writer
from hexad_eeg.formats.files import SUFFIXES
from hexad_eeg.inputs import Labelling, Signal, opened, records
from hexad_eeg.methods.decoder import Decoder, describe, even_parts, probabilities
from hexad_eeg.methods.tangent import Centre
from hexad_eeg.motor.plot import write_png
from hexad_eeg.signal import channels
from hexad_eeg.signal import events as labels
from hexad_eeg.signal.live import Live, sliding
from hexad_eeg.signal.recording import Event, Recording
from hexad_eeg.signal.windows import Cutter

FEW_TRIALS, MOST_WAITING = 8, 10_000


class Decoding(Labelling):
    causal: bool = Field(False, description="re-centre on the past alone, as a live session does")
    step: float | None = Field(
        None, ge=0.05, description="slide a window by so many seconds, whatever the events; 1"
    )


class Trial(Schema):
    onset: float = Field(description="the cue, or a sliding window's start, in seconds")
    label: str | None
    scores: dict[str, float] | None
    event: str | None = Field(None, description="what the recording calls it")
    problem: str | None = Field(None, description="why it was not scored")


class Trials(Output):
    trials: list[Trial]
    notes: list[str]


def run_trials(
    decoder: Decoder, cutter: Cutter, events: Sequence[Event], past: Centre | None
) -> list[Trial]:
    """Of one run."""
    found, names = [], decoder.design.labels
    for part in even_parts(len(events)):
        problems, windows = cutter.cut(np.array([events[index].onset for index in part]))
        made = decoder.logits(describe(windows, decoder.design, past)) if len(windows) else None
        rows = iter([] if made is None else probabilities(made).round(5).tolist())
        for index, problem in zip(part, problems, strict=True):
            event, row = events[index], None if problem else next(rows)
            found.append(
                Trial(
                    onset=round(event.onset if event.shown is None else event.shown, 4),
                    label=row and names[row.index(max(row))],
                    scores=row and dict(zip(names, row, strict=True)),
                    event=event.label if event.mark else None,
                    problem=problem,
                )
            )
    return found


class EegMotor(SessionTask[Signal, Decoding, Trials]):
    """Decode which movement a person made or imagined in each trial of EEG."""

    input, options, output = Signal, Decoding, Trials
    unit, rows, reads_folders = "recordings", "trials", True
    example_files = ("eeg/hands.edf",)
    readers = dict.fromkeys(SUFFIXES, lambda source: records([source]))
    writers = {"png": Writer(media_types.PNG, write_png)}

    @classmethod
    def read(cls, sources: Sequence[Source], options: Decoding) -> Iterator[Record]:
        return records(sources)

    def load(self, bundle: Bundle, device: str) -> None:
        self.decoder = Decoder.load(bundle, device)

    def predict(
        self, batch: Sequence[Signal], options: Decoding, progress: Progress
    ) -> list[Trials]:
        found = []
        for signal in batch:
            with ExitStack() as stack:
                recording = opened(signal, options, stack)
                found.append(self.decode(recording, options))
        return found

    def _sliding(self, recording: Recording, options: Decoding, done: int = 0) -> list[Event]:
        design = self.decoder.design
        start, end = design.preparation.start, design.preparation.end
        cues = sliding(recording.duration, start, end, options.step or design.step, done)
        return [Event(cue, shown=cue + start) for cue in cues.tolist()]

    def decode(self, recording: Recording, options: Decoding) -> Trials:
        design = self.decoder.design
        cutter = Cutter(recording, design.preparation)
        notes, cued = cutter.notes(), recording.room or not options.step
        if not (events := labels.trials(recording, options.labels, design) if cued else []):
            if not (events := self._sliding(recording, options)):
                needed = design.preparation.end - design.preparation.start
                raise BadInput(f"it lasts {recording.duration:g} s, and the model needs {needed:g}")
            notes.append("there are no trials, so a window slides; it answers even during rest")
        elif passed := {x.mark for x in recording.events} - {x.mark for x in events} - {"T0"}:
            notes.append(f"not taken as trials: {channels.name_list(sorted(map(str, passed)))}")
        runs: dict[tuple[str, str], list[int]] = {}
        for index, event in enumerate(events):
            runs.setdefault((event.person, event.run), []).append(index)

        def of_run(indices: list[int]) -> list[Trial]:
            past = Centre() if options.causal else None
            return run_trials(self.decoder, cutter, [events[index] for index in indices], past)

        # Only epochs have several runs, and those are in memory, where threads can share them.
        made = list(parallel_map(of_run, runs.values(), cores()))
        places = np.argsort([index for indices in runs.values() for index in indices])
        every = [trial for run in made for trial in run]
        if design.recentre and any(
            0 < sum(not x.problem for x in run) < FEW_TRIALS for run in made
        ):
            notes.append(f"trials are judged against their run, so it needs {FEW_TRIALS} or more")
        if faults := [trial.problem for trial in every if trial.problem]:
            notes.append(f"not scored: {labels.counted(faults)}")
        named = {x.label for x in events if x.label and x.mark and x.label != x.mark}
        if foreign := sorted(named - set(design.labels)):
            notes.append(f"its trials are of {', '.join(foreign)}, which this model does not know")
        return Trials(trials=[every[place] for place in places], notes=notes)

    def open(self, first: Signal, options: Decoding) -> Callable[[Signal], Trials]:
        design = self.decoder.design
        live, past = Live(first, options, design.preparation), Centre()
        cutter, cued = Cutter(live.recording, design.preparation), first.events is not None
        waiting, notes, done = list[Event](), cutter.notes(), 0

        def answer(chunk: Signal) -> Trials:
            nonlocal waiting, notes, done
            if chunk.events and (not cued or len(waiting) > MOST_WAITING):
                raise BadInput(
                    f"events need `events` in the first message, and {MOST_WAITING:,} at most"
                )
            live.add(chunk)
            if cued and not options.step:
                waiting = sorted([*waiting, *chunk.cues()], key=lambda event: event.onset)
                starts = np.array([event.onset for event in waiting]) + design.preparation.start
                count = (
                    live.recording.locate(starts, 0)[0] + cutter.length <= live.recording.size
                ).sum()
                ready, waiting = waiting[:count], waiting[count:]
            else:
                done += len(ready := self._sliding(live.recording, options, done))
            told, notes = notes, []
            return Trials(trials=run_trials(self.decoder, cutter, ready, past), notes=told)

        return answer


class EegFinger(EegMotor):
    """Decode which finger a person moved or imagined moving in each trial of EEG."""
