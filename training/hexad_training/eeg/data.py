"""Labelled trials from the user's files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.models.store import Bundle
from hexad.progress import say
from hexad_eeg.formats.files import RecordingFile, expand_folders, is_annotation, recording_files
from hexad_eeg.inputs import LabelOptions, ReadOptions, Signal, named_errors, open_signal
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import MIN_RUN_TRIALS, extract_features, split_run
from hexad_eeg.methods.tangent import Recentring
from hexad_eeg.motor.runs import ALL_ALIKE, ONE_CLASS, TOO_FEW
from hexad_eeg.signal import screening
from hexad_eeg.signal.channels import name_list
from hexad_eeg.signal.events import format_counts, ignored_markers, marker_key, select_trials
from hexad_eeg.signal.recording import Event, Recording
from hexad_eeg.signal.windows import Epocher, Preprocessing
from hexad_training.eeg import copies
from hexad_training.eeg.overlap import person_key

MIN_TRIALS, MAX_CLASSES = 5, 20  # trials of each class, and classes
UNNAMED, MAX_FILE_NOTES = "the person", 10


class OpenRecording(NamedTuple):
    """A recording with the files that it came from."""

    file: RecordingFile
    recording: Recording


def all_sources(data: Sequence[Source]) -> list[Source]:
    """Return every file that training reads: recordings, sidecars and seizure lists."""
    annotations = filter(is_annotation, expand_folders(data))
    return list(
        dict.fromkeys(
            [*(x for file in recording_files(data, tell=True) for x in file.sources), *annotations]
        )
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
    if ignored := ignored_markers(found.recording, every):
        unlabelled += f"; not taken as trials: {name_list(sorted(ignored))}"
    say(f"{found.recording.name}: {format_counts([event.label for event in events])}{unlabelled}")
    return [event._replace(person=event.person or UNNAMED) for event in events]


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
    sessions: np.ndarray
    files: np.ndarray  # their names
    onsets: np.ndarray
    indices: np.ndarray  # of `screening`
    prints: np.ndarray  # of `copies`
    marks: list[str]
    known_as: list[str]  # the people's names, as another file of theirs would have them
    notes: list[str] = field(default_factory=list)

    def without(self, problems: Sequence[str | None]) -> "Trials":
        """Return the trials that have no problem, with a note of the others."""
        if (kept := np.array([not problem for problem in problems])).all():
            return self
        counts = format_counts([problem for problem in problems if problem])
        if not kept.any():
            raise BadInput(f"no trial is left: {counts}")
        values = ((x.name, getattr(self, x.name)) for x in fields(self))
        arrays: dict[str, Any] = {name: x[kept] for name, x in values if isinstance(x, np.ndarray)}
        return replace(self, **arrays, notes=[*self.notes, f"left out: {counts}"])

    def screened(self, tests: Sequence[str]) -> "Trials":
        """Return the trials that pass the `tests` of `screening`, as scoring would."""
        problems = np.empty(len(self.y), object)
        for run in np.unique(self.runs):
            own = self.runs == run
            problems[own] = screening.Screen(tests).problems(self.indices[own])
        return self.without(problems.tolist())

    def recentrable(self) -> "Trials":
        """Return the trials of the runs that scoring would re-centre."""
        problems = np.empty(len(self.y), object)
        for run in np.unique(self.runs):
            counts = np.bincount(self.y[own := self.runs == run])
            if counts.sum() < MIN_RUN_TRIALS:
                problems[own] = TOO_FEW
            elif counts.max() >= ONE_CLASS * counts.sum():
                problems[own] = ALL_ALIKE
        return self.without(problems.tolist())

    def seen_by(self, bundle: Bundle) -> list[str]:
        """Return the names of the files whose signal trained a model."""
        matched = np.zeros(len(self.y), bool)
        matched[[row for row, _ in copies.matches(self.prints, copies.stored(bundle))]] = True
        runs = [
            x for x in np.unique(self.runs) if matched[self.runs == x].mean() > copies.MIN_SHARE
        ]
        return list(dict.fromkeys(self.files[np.isin(self.runs, runs)].tolist()))

    def runs_have_every_class(self) -> bool:
        """Whether 80% of runs have all classes, and enough trials of them to be re-centred.

        If not, re-centring would remove the class signal.
        """
        size = len(self.names)
        counts = (np.bincount(self.y[self.runs == x], minlength=size) for x in np.unique(self.runs))
        sound = [
            x.all() and x.sum() >= MIN_RUN_TRIALS and x.max() < ONE_CLASS * x.sum() for x in counts
        ]
        return bool(np.mean(sound) >= 0.8)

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
    """Cut and preprocess each file's events, leaving out and reporting rejected ones and copies."""
    parts, kept, numbers, notes = [], list[Event](), list[int](), list[str]()
    for number, ((_, recording), own) in enumerate(zip(files, events, strict=True)):
        if not own:
            notes.append(f"{recording.name} has no labelled trials")
            continue
        with named_errors(recording.name):
            epocher = Epocher(recording, preprocessing)
            parts.append(cut := epocher.trials(own))
        rejections = [problem for problem in cut.problems if problem]
        for note in epocher.notes() + [f"left out: {format_counts(rejections)}"] * bool(rejections):
            say(note := f"{recording.name}: {note}")
            notes.append(note)
        kept += [event for event, problem in zip(own, cut.problems, strict=True) if not problem]
        numbers += [number] * len(cut.data)
    if not kept:
        raise BadInput("no trial is left; the files need events or epochs with labels")
    if len(notes) > MAX_FILE_NOTES:
        notes[MAX_FILE_NOTES:] = [f"{len(notes) - MAX_FILE_NOTES} more such notes were printed"]
    spelling = {marker_key(x.label): x.label or "" for x in kept[::-1]}  # Left and left are one
    names, y = np.unique([spelling[marker_key(event.label)] for event in kept], return_inverse=True)
    runs = [(n, x.person, x.session, x.run) for n, x in zip(numbers, kept, strict=True)]
    run_numbers = {run: number for number, run in enumerate(dict.fromkeys(runs))}
    people, known_as = _people(files, numbers, kept)
    if len(unnamed := {n for n, x in zip(numbers, people, strict=True) if x == UNNAMED}) > 1:
        listed = [files[number].recording.name for number in sorted(unnamed)]
        notes.append(
            f"nothing says whose {name_list(listed, 3)} are, so they count as one person's; "
            "a table of file and person tells them apart"
        )
    windows = np.concatenate([part.data for part in parts])
    trials = Trials(
        windows=windows,
        names=names.tolist(),
        y=y,
        people=np.array(people),
        runs=np.array([run_numbers[run] for run in runs]),
        run_names=np.array([run or str(number + 1) for number, *_, run in runs]),
        imagined=np.array([event.imagined for event in kept], object),
        sessions=np.array([event.session for event in kept]),
        files=np.array([files[number].recording.name for number in numbers]),
        onsets=np.array([x.onset if x.source_onset is None else x.source_onset for x in kept]),
        indices=np.concatenate([part.indices for part in parts]),
        prints=np.concatenate([copies.fingerprints(part.data, preprocessing) for part in parts]),
        marks=sorted({marker_key(x.marker) for x in kept if x.marker and x.source_onset is None}),
        known_as=known_as,
        notes=notes,
    )
    return _without_copies(trials)


def _people(
    files: Sequence[OpenRecording], numbers: Sequence[int], events: Sequence[Event]
) -> tuple[list[str], list[str]]:
    """Return each trial's person, in one spelling, and the names by which the people are known.

    S001.npz may call its one subject 1, and is still of the person of S001R06.edf.
    """
    pairs = dict.fromkeys(zip(numbers, (event.person for event in events), strict=True))
    counts = Counter(number for number, _ in pairs)
    known = {(n, own): (counts[n] == 1 and files[n].file.person) or own for n, own in pairs}
    by_own, by_known = dict[str, str](), dict[str, str]()
    for (_, own), name in known.items():
        person = by_own.get(person_key(own)) or by_known.get(person_key(name)) or own
        by_own.setdefault(person_key(own), person)
        by_known.setdefault(person_key(name), person)
    names = [name for name in dict.fromkeys(known.values()) if name != UNNAMED]
    return [by_own[person_key(event.person)] for event in events], names


def _without_copies(trials: Trials) -> Trials:
    """A copy in another fold would be tested on what had trained it."""
    problems: list[str | None] = [None] * len(trials.y)
    for later, earlier in copies.repeats(trials.prints, trials.runs).items():
        own, other = trials.files[later], trials.files[earlier]
        what = "earlier trials of its own" if own == other else other
        problems[later] = f"{own} is a copy of {what}"
    if any(problems):
        notes = [
            f"{x}, so {n} of its trials are left out" for x, n in Counter(problems).items() if x
        ]
        say("\n".join(notes))
        return replace(trials.without(problems), notes=notes + trials.notes)
    return trials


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
