"""Each patient's windows on one clock, with the seizures, and how they are held out."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.progress import Meter, say
from hexad_eeg.formats import seizures
from hexad_eeg.inputs import named_errors
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import extract_features
from hexad_eeg.seizure import annotations
from hexad_eeg.seizure.risk import log_amplitudes
from hexad_eeg.seizure.task import window_times
from hexad_eeg.signal import events, screening
from hexad_eeg.signal.channels import name_list
from hexad_eeg.signal.recording import Recording
from hexad_eeg.signal.windows import Epocher
from hexad_training.eeg import copies, seizure_lists
from hexad_training.eeg.data import MAX_FILE_NOTES, OpenRecording

# Seconds: from any seizure for a window to be interictal; around a test.
INTERICTAL_GAP, BUFFER = 3600, 300
UNLABELLED, UNNAMED = -1, "the patient"
PROBES = 64  # windows of a file, by which it is recognised


@dataclass
class Timeline:
    """One patient's windows in time order; `y` is 1 preictal, 0 interictal, or UNLABELLED.

    `until` and `since` are each window's seconds to the next onset and from the last seizure's end.
    """

    person: str
    rows: np.ndarray  # in the table of all patients' windows, in time order
    times: np.ndarray  # at which they end
    seizures: np.ndarray  # rows of onset and end
    horizon: float  # seconds
    lead: float = 0  # seconds before an onset in which it is too late to warn
    amplitudes: np.ndarray | None = None  # of `log_amplitudes`

    def __post_init__(self) -> None:
        onsets, ends = self.seizures.T
        following = np.searchsorted(onsets, self.times)
        self.until = np.append(onsets, np.inf)[following] - self.times
        self.since = self.times - np.append(-np.inf, np.maximum.accumulate(ends))[following]
        interictal = (self.until > max(INTERICTAL_GAP, 2 * self.horizon)) & (
            self.since > INTERICTAL_GAP
        )
        preictal = (self.until <= self.horizon) & (self.until >= self.lead) & (self.since > 0)
        self.y = np.where(interictal, 0, np.where(preictal, 1, UNLABELLED))

    def folds(self, most: int) -> list[np.ndarray]:
        """Return up to `most` test masks: whole seizure clusters and an interictal block."""
        onsets = self.seizures[:, 0]
        clusters = np.cumsum(np.diff(onsets, prepend=-np.inf) > INTERICTAL_GAP + self.horizon)
        nearest = np.searchsorted(onsets, self.times) - (self.since < self.until)
        own, interictal = np.append(clusters, 0)[nearest], np.flatnonzero(self.y == 0)
        with_preictal = np.unique(own[self.y == 1])
        if not (count := min(len(with_preictal), most, len(interictal))):
            return []
        fold = (
            np.searchsorted(with_preictal, own).clip(max=len(with_preictal) - 1)
            * count
            // len(with_preictal)
        )
        fold[interictal] = np.arange(len(interictal)) * count // len(interictal)
        return [fold == number for number in range(count)]

    def apart_from(self, tested: np.ndarray) -> np.ndarray:
        """Return a mask of the windows over BUFFER seconds from any tested one, to train on."""
        near = self.times[tested]
        return np.searchsorted(near, self.times - BUFFER) == np.searchsorted(
            near, self.times + BUFFER
        )


def _starts(
    files: Sequence[OpenRecording], entries: Sequence[seizures.SeizureListEntry | None]
) -> list[float]:
    lengths = np.array([x.recording.duration for x in files])
    for starts in ([x and x.start for x in entries], [x.recording.start_time for x in files]):
        if len(files) > 1 and None not in starts:
            order = np.argsort(clock := np.array(starts, float))
            if (np.diff(clock[order]) >= lengths[order][:-1] - 1).all():  # or the dates are dummies
                return list(clock - clock.min())
    if len(files) > 1:
        say(f"{files[0].recording.name} and the rest have no start times; they are taken in turn")
    return list(np.cumsum(lengths) - lengths)


@dataclass
class Patients:
    """Each patient's timeline, and what else was learnt in reading the files."""

    timelines: list[Timeline] = field(default_factory=list)
    table: np.ndarray = field(default_factory=lambda: np.zeros(0))  # all windows' features, on disk
    prints: list[tuple[str, np.ndarray]] = field(default_factory=list)  # by file, of `copies`
    indices: list[np.ndarray] = field(default_factory=list)  # by file, of `screening`
    notes: list[str] = field(default_factory=list)

    def probes(self) -> list[np.ndarray]:
        """Return some of each file's fingerprints, evenly spaced."""
        return [prints[:: len(prints) // PROBES + 1] for _, prints in self.prints]

    def seen_in(self, known: np.ndarray) -> list[str]:
        """Return the names of the files that several of the `known` fingerprints are from."""
        return [
            name
            for name, prints in self.prints
            if len({row for row, _ in copies.matches(known, prints)}) >= min(len(prints) / 2, 8) > 0
        ]

    def refuse_copies(self) -> None:
        """Raise `BadInput` if a file repeats another, which would be tested on itself."""
        probes = self.probes()
        owners = np.repeat(np.arange(len(probes)), list(map(len, probes)))
        for number, (name, prints) in enumerate(self.prints):
            rows = sorted({row for row, _ in copies.matches(np.concatenate(probes), prints)})
            for other, count in enumerate(np.bincount(owners[rows])):
                if other != number and count >= max(copies.MIN_SHARE * len(probes[other]), 2):
                    raise BadInput(
                        f"{self.prints[other][0]} is a copy of {name}, by its signal, and would be "
                        "tested on itself; leave one out"
                    )


class _Windows(NamedTuple):
    ends: np.ndarray
    amplitudes: np.ndarray
    shape: tuple[int, ...]  # of a window's features
    notes: list[str]


def _spool(recording: Recording, config: EegConfig, spool: IO[bytes], found: Patients) -> _Windows:
    """Write the features of a recording's usable windows to `spool`."""
    epocher, screen = (
        Epocher(recording, config.preparation),
        screening.Screen(config.screens, by_run=False),
    )
    (cues, ends), problems, shape = (
        window_times(recording, config),
        list[str | None](),
        tuple[int, ...](),
    )
    amplitudes, prints, indices = [np.zeros(0)], [copies.NONE], [screening.NONE]
    for batch in epocher.batches(cues):
        problems += (batch := batch.screened(screen)).problems
        if len(batch.data):
            features = extract_features(batch.data, config).astype(np.float32)
            spool.write(features.tobytes())
            shape = features.shape[1:]
            amplitudes.append(log_amplitudes(batch.data))
            prints.append(copies.fingerprints(batch.data, config.preparation))
            indices.append(batch.indices)
    found.prints.append((recording.name, np.concatenate(prints)))
    found.indices.append(np.concatenate(indices))
    rejections = [problem for problem in problems if problem]
    notes = epocher.notes() + [f"left out: {events.format_counts(rejections)}"] * bool(rejections)
    kept = np.array([not problem for problem in problems], bool)
    return _Windows(ends[kept], np.concatenate(amplitudes), shape, notes)


def _absent_seizures(
    person: str, own: Sequence[OpenRecording], lists: seizure_lists.Entries
) -> list[tuple[float, float]]:
    """A seizure in a file that was not given still makes the hour around it unsure."""
    given = {x.file.source.stem.lower() for x in own}
    starts = [lists[name].start if name in lists else None for name in given]
    if None in starts:
        return []
    origin = min(start or 0 for start in starts)
    return [
        (entry.start + onset - origin, entry.start + end - origin)
        for name, entry in lists.items()
        if name.startswith(person) and name not in given and entry.start is not None
        for onset, end in entry.seizures
    ]


def _seizures(
    own: Sequence[OpenRecording],
    starts: Sequence[float],
    lists: seizure_lists.Entries,
    rules: str | None,
    notes: list[str],
) -> list[tuple[float, float]]:
    """Return a patient's seizures, from a file's list or else its annotations, and say which."""
    spans, marks, taken, passed_over = [], [], list[str](), list[str]()
    for (file, recording), start in zip(own, starts, strict=True):
        entry = lists.get(file.source.stem.lower())
        if (listed := entry.seizures if entry else recording.seizures) is not None:
            spans += [(start + onset, start + end) for onset, end in listed]
            say(f"{recording.name}: {annotations.describe(listed)}")
            continue
        with named_errors(recording.name):
            found, others = annotations.seizure_marks(recording, rules)
        marks += [x._replace(onset=start + x.onset, file=recording.name) for x in found]
        taken, passed_over = taken + [x.text for x in found], passed_over + others
        words = {"taken": [x.text for x in found], "passed over": others}
        told = (f"; {what}: {events.format_counts(x)}" for what, x in words.items() if x)
        say(
            f"{recording.name}: {annotations.describe(annotations.paired(found)[0])}{''.join(told)}"
        )
    annotated, stray = annotations.paired(marks)  # a seizure may end in the next file
    if stray:
        raise BadInput(
            f"{stray[0].file}: {stray[0].text!r} ends a seizure that nothing starts; say which "
            "annotations are seizures, with --set labels=TEXT:start,TEXT:end"
        )
    if taken:
        notes.append(f"annotations taken as seizures: {events.format_counts(taken)}")
    if passed_over:
        notes.append(f"annotations passed over: {events.format_counts(passed_over)}")
    return spans + annotated


def read_patients(
    data: Sequence[Source],
    files: Sequence[OpenRecording],
    config: EegConfig,
    rules: str | None,
    stack: ExitStack,
) -> Patients:
    """Put each patient's files on a timeline. `rules` is the option `labels`."""
    lists, found = seizure_lists.read_checked(data, files), Patients()
    people = dict[str, list[OpenRecording]]()
    for file in files:
        people.setdefault(file.file.person.lower() or UNNAMED, []).append(file)
    spool = stack.enter_context(TemporaryFile())  # noqa: SIM115
    count, shape, file_notes = 0, tuple[int, ...](), list[str]()
    meter = stack.enter_context(Meter("reading", "files", len(files)))
    for person, own in people.items():
        starts = _starts(own, [lists.get(x.file.source.stem.lower()) for x in own])
        known = _seizures(own, starts, lists, rules, found.notes)
        times, amplitudes = [np.zeros(0)], [np.zeros(0)]
        for (_, recording), start in zip(own, starts, strict=True):
            with named_errors(recording.name):
                windows = _spool(recording, config, spool, found)
            times.append(start + windows.ends)
            amplitudes.append(windows.amplitudes)
            shape = windows.shape or shape
            if windows.notes:
                say(note := f"{recording.name}: {'; '.join(windows.notes)}")
                file_notes.append(note)
            meter()
        order = np.argsort(every := np.concatenate(times), kind="stable")
        spans = np.array(sorted(known + _absent_seizures(person, own, lists)), float).reshape(-1, 2)
        sizes = None if config.preparation.table else np.concatenate(amplitudes)[order]
        limits = 60 * config.horizon, 60 * config.lead
        found.timelines.append(Timeline(person, count + order, every[order], spans, *limits, sizes))
        count += len(every)
    if not count:
        raise BadInput("no window of these files can be scored")
    unlisted = [x.recording.name for x in files if x.file.source.stem.lower() not in lists]
    if lists and unlisted:
        found.notes.append(f"in no list, so only annotations count: {name_list(unlisted, 5)}")
    found.notes += file_notes[:MAX_FILE_NOTES]
    found.refuse_copies()
    spool.flush()
    found.table = np.memmap(spool, np.float32, "r", shape=(count, *shape))
    return found
