"""Each patient's windows on one clock, with the seizures, and how they are held out."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from tempfile import TemporaryFile

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.progress import Meter, say
from hexad_eeg.formats import seizures
from hexad_eeg.formats.files import expand_folders, is_annotation
from hexad_eeg.inputs import named_errors
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import extract_features
from hexad_eeg.seizure.task import window_times
from hexad_eeg.signal import events
from hexad_eeg.signal.windows import Epocher
from hexad_training.eeg.data import OpenRecording

# Seconds: from any seizure for a window to be interictal; around a test.
INTERICTAL_GAP, BUFFER = 3600, 300
UNLABELLED = -1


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

    def __post_init__(self) -> None:
        onsets, ends = self.seizures.T
        following = np.searchsorted(onsets, self.times)
        self.until = np.append(onsets, np.inf)[following] - self.times
        self.since = self.times - np.append(-np.inf, np.maximum.accumulate(ends))[following]
        interictal = (self.until > max(INTERICTAL_GAP, 2 * self.horizon)) & (
            self.since > INTERICTAL_GAP
        )
        self.y = np.where(
            interictal, 0, np.where((self.until <= self.horizon) & (self.since > 0), 1, UNLABELLED)
        )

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


def _read_seizure_lists(data: Sequence[Source]) -> dict[str, seizures.SeizureListEntry]:
    found: dict[str, seizures.SeizureListEntry] = {}
    for source in sorted(filter(is_annotation, expand_folders(data)), key=seizures.is_list):
        if seizures.is_list(source):
            found |= seizures.read_list(source)
        else:
            name = source.stem.lower().removesuffix(".edf")
            found[name] = seizures.SeizureListEntry(None, seizures.read_wfdb(source))
    return found


def _seizures(
    found: OpenRecording, entry: seizures.SeizureListEntry | None
) -> list[tuple[float, float]]:
    if entry or found.recording.seizures is not None:
        return entry.seizures if entry else found.recording.seizures or []
    marked = (x for x in found.recording.events if seizures.SEIZURE_LABEL.search(x.marker or ""))
    return [(event.onset, event.onset + event.duration) for event in marked]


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


def read_timelines(
    data: Sequence[Source], files: Sequence[OpenRecording], config: EegConfig, stack: ExitStack
) -> tuple[list[Timeline], np.ndarray]:
    """Return each patient's timeline, and the features of all windows, memory-mapped from disk."""
    lists = _read_seizure_lists(data)
    people = dict[str, list[OpenRecording]]()
    found = list[Timeline]()
    for file in files:
        people.setdefault(file.file.person.lower() or "the patient", []).append(file)
    spool = stack.enter_context(TemporaryFile())  # noqa: SIM115
    count, shape = 0, tuple[int, ...]()
    meter = stack.enter_context(Meter("reading", "files", len(files)))
    for person, own in people.items():
        entries, first = [lists.get(x.file.source.stem.lower()) for x in own], count
        times, known = [np.zeros(0)], list[tuple[float, float]]()
        for file, entry, start in zip(own, entries, _starts(own, entries), strict=True):
            recording, problems = file.recording, list[str | None]()
            with named_errors(recording.name):
                epocher = Epocher(recording, config.preparation)
                (cues, ends) = window_times(recording, config)
                for batch in epocher.batches(cues):
                    problems += batch.problems
                    if len(batch.data):
                        spool.write(
                            (features := extract_features(batch.data, config))
                            .astype(np.float32)
                            .tobytes()
                        )
                        count, shape = count + len(features), features.shape[1:]
            times.append(start + ends[np.array([not problem for problem in problems], bool)])
            known += [(start + a, start + b) for a, b in _seizures(file, entry)]
            rejections = [problem for problem in problems if problem]
            notes = [f"{len(_seizures(file, entry))} seizures", *epocher.notes()]
            say(
                f"{recording.name}: "
                + "; ".join(
                    notes + [f"left out: {events.format_counts(rejections)}"] * bool(rejections)
                )
            )
            meter()
        # A seizure in a file that was not given still makes the hour around it unsure.
        given = {x.file.source.stem.lower() for x in own}
        if origin := min((x.start for x in entries if x and x.start), default=0) * all(
            x and x.start for x in entries
        ):
            absent = (
                x for name, x in lists.items() if name.startswith(person) and name not in given
            )
            known += [
                (x.start + a - origin, x.start + b - origin)
                for x in absent
                if x.start
                for a, b in x.seizures
            ]
        order = np.argsort(every := np.concatenate(times), kind="stable")
        spans = np.array(sorted(known), float).reshape(-1, 2)
        found.append(Timeline(person, first + order, every[order], spans, 60 * config.horizon))
    if not count:
        raise BadInput("no window of these files can be scored")
    spool.flush()
    return found, np.memmap(spool, np.float32, "r", shape=(count, *shape))
