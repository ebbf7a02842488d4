"""Labelled trials from the user's files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.progress import say
from hexad_eeg.formats.files import RecordingFile, expand_folders, is_annotation, recording_files
from hexad_eeg.inputs import LabelOptions, ReadOptions, Signal, named_errors, open_signal
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import extract_features, split_run
from hexad_eeg.methods.tangent import Recentring
from hexad_eeg.signal.events import format_counts, marker_key, select_trials
from hexad_eeg.signal.recording import Event, Recording
from hexad_eeg.signal.windows import Epocher, Preprocessing

MIN_TRIALS, MAX_CLASSES = 5, 20  # trials of each class, and classes


class OpenRecording(NamedTuple):
    """A recording with the files that it came from."""

    file: RecordingFile
    recording: Recording


def all_sources(data: Sequence[Source]) -> list[Source]:
    """Return every file that training reads: recordings, sidecars and seizure lists."""
    annotations = filter(is_annotation, expand_folders(data))
    return list(
        dict.fromkeys([*(x for file in recording_files(data) for x in file.sources), *annotations])
    )


@contextmanager
def open_all(data: Sequence[Source], options: ReadOptions) -> Iterator[list[OpenRecording]]:
    """Open every recording for the length of the context; refuse one that is given twice."""
    files = recording_files(data)
    if twice := [
        x
        for n, x in enumerate(files)
        if any(x.source.path.samefile(y.source.path) for y in files[:n])
    ]:
        raise BadInput(f"{twice[0].source.name} is given twice, and would be tested on itself")
    with ExitStack() as stack:
        yield [
            OpenRecording(file, open_signal(Signal(file=file), options, stack)) for file in files
        ]


def labelled_events(
    found: OpenRecording, options: LabelOptions, model: EegConfig | None = None
) -> list[Event]:
    """Return a recording's labelled trials, each with its subject, and print their counts."""
    with named_errors(found.recording.name):
        every = select_trials(found.recording, options.labels, model)
    events = [event for event in every if event.label is not None]
    unlabelled = f"; {len(every) - len(events):,} have no label" if len(every) > len(events) else ""
    say(f"{found.recording.name}: {format_counts([event.label for event in events])}{unlabelled}")
    return [x._replace(person=x.person or found.file.person or "the person") for x in events]


@dataclass
class Trials:
    """Labelled epochs, [trial, channel, sample], ordered by file and then by event."""

    windows: np.ndarray
    names: list[str]  # of the classes
    y: np.ndarray
    people: np.ndarray
    runs: np.ndarray  # a number for each run of each file
    run_names: np.ndarray
    imagined: np.ndarray  # True, False or None
    marks: list[str]

    def runs_have_every_class(self) -> bool:
        """Whether 80% of runs have all classes.

        If not, re-centring would remove the class signal.
        """
        counts = [len(set(self.y[self.runs == run])) for run in np.unique(self.runs)]
        return bool(np.mean(np.array(counts) == len(self.names)) >= 0.8)

    def features(self, config: EegConfig, causal: bool = False) -> np.ndarray:
        """Return each trial's features, computed run by run.

        `causal` re-centres on the past alone.
        """
        parts, order = [], []
        for run in np.unique(self.runs):
            rows, past = np.flatnonzero(self.runs == run), Recentring() if causal else None
            parts += [
                extract_features(self.windows[rows[x]], config, past) for x in split_run(len(rows))
            ]
            order += list(rows)
        return np.concatenate(parts)[np.argsort(order)]


def epoch_trials(
    files: Sequence[OpenRecording], events: Sequence[list[Event]], preprocessing: Preprocessing
) -> Trials:
    """Cut and preprocess each file's events, leaving out and reporting rejected epochs."""
    parts, kept, runs = [], list[Event](), list[tuple[int, str, str]]()
    for number, ((_, recording), own) in enumerate(zip(files, events, strict=True)):
        if not own:
            continue
        with named_errors(recording.name):
            epocher = Epocher(recording, preprocessing)
            problems, windows = epocher.cut(np.array([event.onset for event in own]))
        rejections = [problem for problem in problems if problem]
        for note in epocher.notes() + [f"left out: {format_counts(rejections)}"] * bool(rejections):
            say(f"{recording.name}: {note}")
        clean = [event for event, problem in zip(own, problems, strict=True) if not problem]
        parts.append(windows)
        kept += clean
        runs += [(number, event.person, event.run) for event in clean]
    if not kept:
        raise BadInput("no trial is left; the files need events or epochs with labels")
    spelling = {marker_key(x.label): x.label or "" for x in kept[::-1]}  # Left and left are one
    names, y = np.unique([spelling[marker_key(event.label)] for event in kept], return_inverse=True)
    numbers = {run: number for number, run in enumerate(dict.fromkeys(runs))}
    return Trials(
        np.concatenate(parts),
        names.tolist(),
        y,
        np.array([event.person for event in kept]),
        np.array([numbers[run] for run in runs]),
        np.array([run or str(number + 1) for number, _, run in runs]),
        np.array([event.imagined for event in kept], object),
        sorted(
            {
                marker_key(event.marker)
                for event in kept
                if event.marker and event.source_onset is None
            }
        ),
    )


def check_classes(trials: Trials) -> None:
    """Raise BadInput unless there are enough classes, and enough trials of each."""
    counts = np.bincount(trials.y)
    if not 2 <= len(counts) <= MAX_CLASSES or counts.min() < MIN_TRIALS:
        raise BadInput(
            f"training needs 2 to {MAX_CLASSES} classes with {MIN_TRIALS} trials each, and found "
            f"{format_counts([trials.names[y] for y in trials.y])}; give more files, or choose "
            "the classes with --set labels=MARK:LABEL,..."
        )


def in_model_order(trials: Trials, config: EegConfig) -> None:
    """Number the classes as a model does. Classes called 0, 1, ... are taken in its order."""
    known = list(map(marker_key, config.labels))
    if not set(map(marker_key, trials.names)) <= set(known):
        known = [str(number) for number in range(len(known))]
        if not set(trials.names) <= set(known):
            problem = (
                f"the model's labels are {', '.join(config.labels)}, not {', '.join(trials.names)}"
            )
            raise BadInput(f"{problem}; map them with --set labels=MARK:LABEL,...")
        say(f"the labels {', '.join(known)} are taken as {', '.join(config.labels)}")
    places = np.array([known.index(marker_key(name)) for name in trials.names])
    own = dict(zip(places.tolist(), trials.names, strict=True))
    trials.y, trials.names = places[trials.y], [own.get(n, x) for n, x in enumerate(config.labels)]
