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
from hexad_eeg.console import TrialsView
from hexad_eeg.folders import records, uploads
from hexad_eeg.formats.files import SUFFIXES, RecordingFile
from hexad_eeg.inputs import Signal, open_signal
from hexad_eeg.methods import caps
from hexad_eeg.methods.decoder import Decoder
from hexad_eeg.motor.plot import write_png
from hexad_eeg.motor.runs import RunDecoder
from hexad_eeg.motor.schemas import DecodeOptions, Trial, Trials
from hexad_eeg.motor.session import SLIDING, Session, sliding_events, trial_notes
from hexad_eeg.signal.events import ignored_markers, select_trials
from hexad_eeg.signal.live import LiveRecording
from hexad_eeg.signal.recording import Recording
from hexad_eeg.signal.windows import Epocher


class EegMotor(SessionTask[Signal, DecodeOptions, Trials]):
    """Decode which movement a person made or imagined in each trial of EEG."""

    input, options, output = Signal, DecodeOptions, Trials
    view = TrialsView
    downloads = {"csv": "Decoded trials", "png": "Picture"}
    unit, rows, reads_folders = "recordings", "trials", True
    threaded_cost = 8
    example_files = ("eeg/hands.edf",)
    readers = dict.fromkeys(SUFFIXES, lambda source: records([source]))
    writers = {"png": Writer(media_types.PNG, write_png)}

    @classmethod
    def read(cls, sources: Sequence[Source], options: DecodeOptions) -> Iterator[Record]:
        """Yield a record for each recording."""
        return records(sources)

    @classmethod
    def uploads(cls, sources: Sequence[Source]) -> Sequence[Source]:
        """Return the recordings and the files that go with them, named with their folders."""
        return uploads(sources)

    def load(self, bundle: Bundle, device: str) -> None:
        """Load the bundle's decoder onto `device`, and any that it has for smaller caps."""
        self._decoders = [Decoder.load(part, device) for part in caps.parts(bundle)]

    def _decoder_for(self, recording: Recording) -> Decoder:
        return self._decoders[caps.choose([x.config for x in self._decoders], [recording])]

    def predict(
        self, batch: Sequence[Signal], options: DecodeOptions, progress: Progress
    ) -> list[Trials]:
        """Return the decoded trials of each recording."""
        found = []
        for signal in batch:
            with ExitStack() as stack:
                recording = open_signal(signal, options, stack)
                found.append(self.decode(recording, options, signal.file))
        return found

    def decode(
        self, recording: Recording, options: DecodeOptions, file: RecordingFile | None = None
    ) -> Trials:
        """Decode a recording run by run: at its events, or else in a sliding window."""
        config = (decoder := self._decoder_for(recording)).config
        epocher = Epocher(recording, config.preparation)
        notes, ignored = [*config.notes, *epocher.notes()], set[str]()
        cued = recording.epoch_span or not options.step
        if events := select_trials(recording, options.labels, config) if cued else []:
            ignored = ignored_markers(recording, events)
        elif events := sliding_events(recording, config, options.step):
            events = list(map(file.identify, events)) if file else events
            notes.append(SLIDING)
        else:
            needed = config.preparation.end - config.preparation.start
            raise BadInput(f"it lasts {recording.duration:g} s, and the model needs {needed:g}")
        runs: dict[tuple[str, str, str], list[int]] = {}
        for index, event in enumerate(events):
            runs.setdefault((event.person, event.session, event.run), []).append(index)

        def of_run(indices: list[int]) -> tuple[list[Trial], list[str]]:
            run = RunDecoder(decoder, epocher, options.causal)
            return run.decode([events[index] for index in indices]), list(run.notes)

        # Only files that are held in memory have several runs, so threads can share them.
        made = list(parallel_map(of_run, runs.values(), cores()))
        places = np.argsort([index for indices in runs.values() for index in indices])
        every = [trial for trials, _ in made for trial in trials]
        notes += dict.fromkeys(note for _, own in made for note in own)
        notes += trial_notes(config, events, every, ignored)
        return Trials(trials=[every[place] for place in places], notes=notes)

    def open(self, first: Signal, options: DecodeOptions) -> Callable[[Signal], Trials]:
        """Start a live session.

        Return a function from each chunk to the trials that it completes.
        """
        live = LiveRecording(first, options, self._decoders[0].config.preparation)
        return Session(self._decoder_for(live.recording), live, options, first.events is not None)


class EegFinger(EegMotor):
    """Decode which finger a person moved or imagined moving in each trial of EEG."""
