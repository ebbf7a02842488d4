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
from hexad_eeg.console import RisksView
from hexad_eeg.folders import records, uploads
from hexad_eeg.formats.files import SUFFIXES
from hexad_eeg.inputs import Signal, open_signal
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import Decoder, extract_features
from hexad_eeg.seizure import annotations
from hexad_eeg.seizure.plot import write_png
from hexad_eeg.seizure.risk import AlarmDetector, log_amplitudes
from hexad_eeg.seizure.schemas import Alarm, Risks, SeizureOptions, Window
from hexad_eeg.signal import events
from hexad_eeg.signal.channels import name_list
from hexad_eeg.signal.live import LiveRecording, sliding_cues
from hexad_eeg.signal.recording import Recording
from hexad_eeg.signal.screening import Screen
from hexad_eeg.signal.windows import Epocher


def window_times(
    recording: Recording, config: EegConfig, done: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return each window's cue and end in seconds, skipping the first `done` windows."""
    preprocessing = config.preparation
    if not recording.epoch_span:
        cues = sliding_cues(
            recording.duration, preprocessing.start, preprocessing.end, config.step, done
        )
        return cues, cues + preprocessing.end
    if not preprocessing.table:
        raise BadInput(
            "it is cut into clips, and a forecast needs a recording that runs on in time"
        )
    cues, ends = np.array(sorted((x.source_onset, x.onset) for x in recording.events)).T[::-1]
    return cues, ends


def make_detector(
    config: EegConfig, options: SeizureOptions, seizures: Sequence[tuple[float, float]] = ()
) -> AlarmDetector:
    """Return a fresh alarm detector; the refractory period defaults to the model's horizon."""
    refractory = config.horizon if options.refractory is None else options.refractory
    return AlarmDetector(options.threshold, 60 * refractory, config.step, seizures)


def _model_notes(config: EegConfig) -> list[str]:
    if config.method != "spectra" or config.gain_free or config.preparation.table:
        return []
    return ["this model is of an earlier release, and a change of gain sways it; train it again"]


class EegSeizure(SessionTask[Signal, SeizureOptions, Risks]):
    """Forecast the risk of a seizure over a recording of EEG, and raise alarms."""

    input, options, output = Signal, SeizureOptions, Risks
    view = RisksView
    downloads = {"csv": "Risk by window", "png": "Picture"}
    batch_cost, unit, rows, rows_alone = 1, "%", "windows", True
    threaded_cost = 8 * 100
    readers = dict.fromkeys(SUFFIXES, lambda source: records([source]))
    reads_folders = True
    writers = {"png": Writer(media_types.PNG, write_png)}

    @classmethod
    def read(cls, sources: Sequence[Source], options: SeizureOptions) -> Iterator[Record]:
        """Yield a record for each recording."""
        return records(sources)

    @classmethod
    def uploads(cls, sources: Sequence[Source]) -> Sequence[Source]:
        """Return the recordings and the files that go with them, named with their folders."""
        return uploads(sources)

    def load(self, bundle: Bundle, device: str) -> None:
        """Load the bundle's classifier onto `device`."""
        self._decoder = Decoder.load(bundle, device)

    def cost(self, item: Signal) -> float:
        """Return 100, as progress is counted in percent of a recording."""
        return 100

    def predict(
        self, batch: Sequence[Signal], options: SeizureOptions, progress: Progress
    ) -> list[Risks]:
        """Return the risks and alarms of each recording."""
        config, found = self._decoder.config, []
        for signal in batch:
            with ExitStack() as stack:
                recording = open_signal(signal, options, stack)
                epocher = Epocher(recording, config.preparation)
                cues, ends = window_times(recording, config)
                if not len(cues):
                    needed = config.preparation.end
                    raise BadInput(
                        f"it lasts {recording.duration:g} s, and the model needs {needed:g}"
                    )
                marks, _ = annotations.seizure_marks(recording, options.labels)
                seizures = annotations.paired(marks)[0]
                detector = make_detector(config, options, seizures)
                found.append(self._risks(epocher, cues, ends, detector, progress))
                found[-1].notes += epocher.notes() + _model_notes(config)
                if seizures:
                    found[-1].notes.append(f"it is annotated with {annotations.describe(seizures)}")
        return found

    def _risks(
        self,
        epocher: Epocher,
        cues: np.ndarray,
        ends: np.ndarray,
        detector: AlarmDetector,
        progress: Progress,
    ) -> Risks:
        config, problems, logits = self._decoder.config, list[str | None](), [np.zeros(0)]
        amplitudes, screen = [np.zeros(0)], Screen(config.screens, by_run=False)
        for batch in epocher.batches(cues):
            found, data, _ = batch.screened(screen)
            problems += found
            if len(data):
                logits.append(np.diff(self._decoder.logits(extract_features(data, config)))[:, 0])
                amplitudes.append(log_amplitudes(data))
            progress(100 * len(batch.problems) / len(cues))
        scored, told = np.flatnonzero([not x for x in problems]), len(detector.held_back)
        risk, alarm_indices = detector.update(
            ends[scored],
            np.concatenate(logits),
            None if config.preparation.table else np.concatenate(amplitudes),
        )
        length = config.step if config.preparation.table else config.preparation.end
        risks, alarmed = iter(risk.round(4).tolist()), set(scored[alarm_indices].tolist())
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
        horizon_seconds = 60 * config.horizon
        alarms = [
            Alarm(time=x.end, until=x.end + horizon_seconds, risk=x.risk or 0)
            for x in windows
            if x.alarm
        ]
        rejections = [problem for problem in problems if problem]
        notes = [f"not scored: {events.format_counts(rejections)}"] if rejections else []
        if held := [f"{time:,.0f}" for time in detector.held_back[told:]]:
            notes.append(
                f"no alarm was raised at {name_list(held)} s, during or just after a seizure or a "
                "burst of high amplitude"
            )
        return Risks(windows=windows, alarms=alarms, notes=notes)

    def open(self, first: Signal, options: SeizureOptions) -> Callable[[Signal], Risks]:
        """Start a live session.

        Return a function from each chunk to the windows that it completes.
        """
        config = self._decoder.config
        live = LiveRecording(first, options, config.preparation)
        epocher = Epocher(live.recording, config.preparation)
        detector = make_detector(config, options)
        said, done = set[str](), 0

        def answer(chunk: Signal) -> Risks:
            nonlocal done
            live.add(chunk)
            epocher.find_dead_channels()
            cues, ends = window_times(live.recording, config, done)
            found, done = self._risks(epocher, cues, ends, detector, no_progress), done + len(cues)
            new = [x for x in epocher.notes() + _model_notes(config) if x not in said]
            said.update(new)
            found.notes = new + found.notes
            return found

        return answer
