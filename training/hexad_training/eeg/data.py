"""Labelled trials from the user's files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.progress import say
from hexad_eeg.formats.files import RecordingFile, in_folders, is_annotation, recording_files
from hexad_eeg.inputs import Labelling, ReadOptions, Signal, named_errors, opened
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import describe, even_parts
from hexad_eeg.methods.tangent import Centre
from hexad_eeg.signal import events as labels
from hexad_eeg.signal.recording import Event, Recording
from hexad_eeg.signal.windows import Cutter, Preparation

FEWEST, MOST_CLASSES = 5, 20  # trials of each class, and classes


class Opened(NamedTuple):
    file: RecordingFile
    recording: Recording


def all_sources(data: Sequence[Source]) -> list[Source]:
    listed = filter(is_annotation, in_folders(data))
    return list(
        dict.fromkeys([*(x for file in recording_files(data) for x in file.sources), *listed])
    )


@contextmanager
def open_all(data: Sequence[Source], options: ReadOptions) -> Iterator[list[Opened]]:
    files = recording_files(data)
    if twice := [
        x
        for n, x in enumerate(files)
        if any(x.source.path.samefile(y.source.path) for y in files[:n])
    ]:
        raise BadInput(f"{twice[0].source.name} is given twice, and would be tested on itself")
    with ExitStack() as stack:
        yield [Opened(file, opened(Signal(file=file), options, stack)) for file in files]


def labelled(found: Opened, options: Labelling, model: EegConfig | None = None) -> list[Event]:
    with named_errors(found.recording.name):
        every = labels.trials(found.recording, options.labels, model)
    events = [event for event in every if event.label is not None]
    unlabelled = f"; {len(every) - len(events):,} have no label" if len(every) > len(events) else ""
    say(f"{found.recording.name}: {labels.counted([event.label for event in events])}{unlabelled}")
    return [x._replace(person=x.person or found.file.person or "the person") for x in events]


@dataclass
class Trials:
    """In the order of their files, and within each in that of their events."""

    windows: np.ndarray
    names: list[str]  # of the classes
    y: np.ndarray
    people: np.ndarray
    runs: np.ndarray  # a number for each run of each file
    run_names: np.ndarray
    imagined: np.ndarray  # True, False or None
    marks: list[str]

    def runs_have_every_class(self) -> bool:
        """If not, re-centring a run would take away what tells its class."""
        counts = [len(set(self.y[self.runs == run])) for run in np.unique(self.runs)]
        return bool(np.mean(np.array(counts) == len(self.names)) >= 0.8)

    def described(self, design: EegConfig, causal: bool = False) -> np.ndarray:
        parts, order = [], []
        for run in np.unique(self.runs):
            rows, past = np.flatnonzero(self.runs == run), Centre() if causal else None
            parts += [describe(self.windows[rows[x]], design, past) for x in even_parts(len(rows))]
            order += list(rows)
        return np.concatenate(parts)[np.argsort(order)]


def cut(files: Sequence[Opened], events: Sequence[list[Event]], how: Preparation) -> Trials:
    parts, kept, runs = [], list[Event](), list[tuple[int, str, str]]()
    for number, ((_, recording), own) in enumerate(zip(files, events, strict=True)):
        if not own:
            continue
        with named_errors(recording.name):
            cutter = Cutter(recording, how)
            problems, windows = cutter.cut(np.array([event.onset for event in own]))
        faults = [problem for problem in problems if problem]
        for note in cutter.notes() + [f"left out: {labels.counted(faults)}"] * bool(faults):
            say(f"{recording.name}: {note}")
        clean = [event for event, problem in zip(own, problems, strict=True) if not problem]
        parts.append(windows)
        kept += clean
        runs += [(number, event.person, event.run) for event in clean]
    if not kept:
        raise BadInput("no trial is left; the files need events or epochs with labels")
    spelling = {labels.key(x.label): x.label or "" for x in kept[::-1]}  # Left and left are one
    names, y = np.unique([spelling[labels.key(event.label)] for event in kept], return_inverse=True)
    numbers = {run: number for number, run in enumerate(dict.fromkeys(runs))}
    return Trials(
        np.concatenate(parts),
        names.tolist(),
        y,
        np.array([event.person for event in kept]),
        np.array([numbers[run] for run in runs]),
        np.array([run or str(number + 1) for number, _, run in runs]),
        np.array([event.imagined for event in kept], object),
        sorted({labels.key(event.mark) for event in kept if event.mark and event.shown is None}),
    )


def check_classes(trials: Trials) -> None:
    counts = np.bincount(trials.y)
    if not 2 <= len(counts) <= MOST_CLASSES or counts.min() < FEWEST:
        raise BadInput(
            f"training needs 2 to {MOST_CLASSES} classes with {FEWEST} trials each, and found "
            f"{labels.counted([trials.names[y] for y in trials.y])}; give more files, or choose "
            "the classes with --set labels=MARK:LABEL,..."
        )


def in_model_order(trials: Trials, design: EegConfig) -> None:
    """Number the classes as a model does. Classes called 0, 1, ... are taken in its order."""
    known = list(map(labels.key, design.labels))
    if not set(map(labels.key, trials.names)) <= set(known):
        known = [str(number) for number in range(len(known))]
        if not set(trials.names) <= set(known):
            problem = (
                f"the model's labels are {', '.join(design.labels)}, not {', '.join(trials.names)}"
            )
            raise BadInput(f"{problem}; map them with --set labels=MARK:LABEL,...")
        say(f"the labels {', '.join(known)} are taken as {', '.join(design.labels)}")
    places = np.array([known.index(labels.key(name)) for name in trials.names])
    own = dict(zip(places.tolist(), trials.names, strict=True))
    trials.y, trials.names = places[trials.y], [own.get(n, x) for n, x in enumerate(design.labels)]
