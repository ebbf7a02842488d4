"""The task eeg-seizure."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import media_types
from hexad.models.loaded import no_progress
from hexad.models.store import Bundle
from hexad.task import Progress, Record, SessionTask, Writer
from hexad_eeg.formats.files import SUFFIXES
from hexad_eeg.inputs import Signal, opened, records
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import Decoder, describe
from hexad_eeg.seizure.plot import write_png
from hexad_eeg.seizure.risk import Watch
from hexad_eeg.seizure.schemas import Alarm, Risks, Watching, Window
from hexad_eeg.signal import events
from hexad_eeg.signal.live import Live, sliding
from hexad_eeg.signal.recording import Recording
from hexad_eeg.signal.windows import Cutter


def cues_of(
    recording: Recording, design: EegConfig, done: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Where each window is cut, and the time at which it ends."""
    how = design.preparation
    if not recording.room:
        cues = sliding(recording.duration, how.start, how.end, design.step, done)
        return cues, cues + how.end
    if not how.table:
        raise BadInput(
            "it is cut into clips, and a forecast needs a recording that runs on in time"
        )
    cues, ends = np.array(sorted((x.shown, x.onset) for x in recording.events)).T[::-1]
    return cues, ends


def watch_for(design: EegConfig, options: Watching) -> Watch:
    refractory = design.horizon if options.refractory is None else options.refractory
    return Watch(options.threshold, 60 * refractory, design.step)


class EegSeizure(SessionTask[Signal, Watching, Risks]):
    """Forecast the risk of a seizure over a recording of EEG, and raise alarms."""

    input, options, output = Signal, Watching, Risks
    batch_cost, unit, rows, rows_alone = 1, "%", "windows", True
    readers = dict.fromkeys(SUFFIXES, lambda source: records([source]))
    reads_folders = True
    writers = {"png": Writer(media_types.PNG, write_png)}

    @classmethod
    def read(cls, sources: Sequence[Source], options: Watching) -> Iterator[Record]:
        return records(sources)

    def load(self, bundle: Bundle, device: str) -> None:
        self._decoder = Decoder.load(bundle, device)

    def cost(self, item: Signal) -> float:
        return 100

    def predict(
        self, batch: Sequence[Signal], options: Watching, progress: Progress
    ) -> list[Risks]:
        design, found = self._decoder.design, []
        for signal in batch:
            with ExitStack() as stack:
                recording = opened(signal, options, stack)
                cutter = Cutter(recording, design.preparation)
                cues, ends = cues_of(recording, design)
                if not len(cues):
                    needed = design.preparation.end
                    raise BadInput(
                        f"it lasts {recording.duration:g} s, and the model needs {needed:g}"
                    )
                found.append(self._risks(cutter, cues, ends, watch_for(design, options), progress))
                found[-1].notes += cutter.notes()
        return found

    def _risks(
        self, cutter: Cutter, cues: np.ndarray, ends: np.ndarray, watch: Watch, progress: Progress
    ) -> Risks:
        design, problems, logits = self._decoder.design, list[str | None](), [np.zeros(0)]
        for batch in cutter.batches(cues):
            problems += batch.problems
            if len(batch.data):
                logits.append(np.diff(self._decoder.logits(describe(batch.data, design)))[:, 0])
            progress(100 * len(batch.problems) / len(cues))
        scored = np.flatnonzero([not problem for problem in problems])
        risk, sounded = watch.feed(ends[scored], np.concatenate(logits))
        length = design.step if design.preparation.table else design.preparation.end
        risks, alarmed = iter(risk.round(4).tolist()), set(scored[sounded].tolist())
        windows = [
            Window(
                start=round(end - length, 3),
                end=round(end, 3),
                risk=None if problem else next(risks),
                alarm=index in alarmed,
                problem=problem,
            )
            for index, (end, problem) in enumerate(zip(ends.tolist(), problems, strict=True))
        ]
        lasting = 60 * design.horizon
        alarms = [
            Alarm(time=x.end, until=x.end + lasting, risk=x.risk or 0) for x in windows if x.alarm
        ]
        faults = [problem for problem in problems if problem]
        notes = [f"not scored: {events.counted(faults)}"] if faults else []
        return Risks(windows=windows, alarms=alarms, notes=notes)

    def open(self, first: Signal, options: Watching) -> Callable[[Signal], Risks]:
        design = self._decoder.design
        live = Live(first, options, design.preparation)
        cutter, watch = Cutter(live.recording, design.preparation), watch_for(design, options)
        notes, done = cutter.notes(), 0

        def answer(chunk: Signal) -> Risks:
            nonlocal notes, done
            live.add(chunk)
            cues, ends = cues_of(live.recording, design, done)
            found, done = self._risks(cutter, cues, ends, watch, no_progress), done + len(cues)
            found.notes, notes = notes + found.notes, []
            return found

        return answer
