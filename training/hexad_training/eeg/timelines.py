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
from hexad_eeg.formats.files import in_folders, is_annotation
from hexad_eeg.inputs import named_errors
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import describe
from hexad_eeg.seizure.task import cues_of
from hexad_eeg.signal import events
from hexad_eeg.signal.windows import Cutter
from hexad_training.eeg.data import Opened

CALM, BUFFER = 3600, 300  # seconds: from any seizure for a window to be interictal; around a test
UNSURE = -1


@dataclass
class Timeline:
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
        calm = (self.until > max(CALM, 2 * self.horizon)) & (self.since > CALM)
        self.y = np.where(
            calm, 0, np.where((self.until <= self.horizon) & (self.since > 0), 1, UNSURE)
        )

    def folds(self, most: int) -> list[np.ndarray]:
        """Masks. Each has whole clusters of seizures with all around them, and a block of calm."""
        onsets = self.seizures[:, 0]
        clusters = np.cumsum(np.diff(onsets, prepend=-np.inf) > CALM + self.horizon)
        nearest = np.searchsorted(onsets, self.times) - (self.since < self.until)
        own, calm = np.append(clusters, 0)[nearest], np.flatnonzero(self.y == 0)
        warned = np.unique(own[self.y == 1])
        if not (count := min(len(warned), most, len(calm))):
            return []
        fold = np.searchsorted(warned, own).clip(max=len(warned) - 1) * count // len(warned)
        fold[calm] = np.arange(len(calm)) * count // len(calm)
        return [fold == number for number in range(count)]

    def apart_from(self, tested: np.ndarray) -> np.ndarray:
        """Neighbouring windows are alike, so those beside the tested ones are not learned from."""
        near = self.times[tested]
        return np.searchsorted(near, self.times - BUFFER) == np.searchsorted(
            near, self.times + BUFFER
        )


def _listed(data: Sequence[Source]) -> dict[str, seizures.SeizureListEntry]:
    found: dict[str, seizures.SeizureListEntry] = {}
    for source in sorted(filter(is_annotation, in_folders(data)), key=seizures.is_list):
        if seizures.is_list(source):
            found |= seizures.read_list(source)
        else:
            name = source.stem.lower().removesuffix(".edf")
            found[name] = seizures.SeizureListEntry(None, seizures.read_wfdb(source))
    return found


def _seizures(found: Opened, listed: seizures.SeizureListEntry | None) -> list[tuple[float, float]]:
    if listed or found.recording.seizures is not None:
        return listed.seizures if listed else found.recording.seizures or []
    marked = (x for x in found.recording.events if seizures.MARK.search(x.mark or ""))
    return [(event.onset, event.onset + event.duration) for event in marked]


def _starts(
    files: Sequence[Opened], listed: Sequence[seizures.SeizureListEntry | None]
) -> list[float]:
    lengths = np.array([x.recording.duration for x in files])
    for starts in ([x and x.start for x in listed], [x.recording.began for x in files]):
        if len(files) > 1 and None not in starts:
            order = np.argsort(clock := np.array(starts, float))
            if (np.diff(clock[order]) >= lengths[order][:-1] - 1).all():  # or the dates are dummies
                return list(clock - clock.min())
    if len(files) > 1:
        say(f"{files[0].recording.name} and the rest have no start times; they are taken in turn")
    return list(np.cumsum(lengths) - lengths)


def read_timelines(
    data: Sequence[Source], files: Sequence[Opened], design: EegConfig, stack: ExitStack
) -> tuple[list[Timeline], np.ndarray]:
    """And the table of windows, which is on disk: a network's are as large as the recordings."""
    lists, people, found = _listed(data), dict[str, list[Opened]](), list[Timeline]()
    for file in files:
        people.setdefault(file.file.person.lower() or "the patient", []).append(file)
    spool = stack.enter_context(TemporaryFile())  # noqa: SIM115
    count, shape = 0, tuple[int, ...]()
    meter = stack.enter_context(Meter("reading", "files", len(files)))
    for person, own in people.items():
        listed, first = [lists.get(x.file.source.stem.lower()) for x in own], count
        times, known = [np.zeros(0)], list[tuple[float, float]]()
        for file, entry, start in zip(own, listed, _starts(own, listed), strict=True):
            recording, problems = file.recording, list[str | None]()
            with named_errors(recording.name):
                cutter, (cues, ends) = (
                    Cutter(recording, design.preparation),
                    cues_of(recording, design),
                )
                for batch in cutter.batches(cues):
                    problems += batch.problems
                    if len(batch.data):
                        spool.write(
                            (made := describe(batch.data, design)).astype(np.float32).tobytes()
                        )
                        count, shape = count + len(made), made.shape[1:]
            times.append(start + ends[np.array([not problem for problem in problems], bool)])
            known += [(start + a, start + b) for a, b in _seizures(file, entry)]
            faults = [problem for problem in problems if problem]
            notes = [f"{len(_seizures(file, entry))} seizures", *cutter.notes()]
            say(
                f"{recording.name}: "
                + "; ".join(notes + [f"left out: {events.counted(faults)}"] * bool(faults))
            )
            meter()
        # A seizure in a file that was not given still makes the hour around it unsure.
        given = {x.file.source.stem.lower() for x in own}
        if origin := min((x.start for x in listed if x and x.start), default=0) * all(
            x and x.start for x in listed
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
        found.append(Timeline(person, first + order, every[order], spans, 60 * design.horizon))
    if not count:
        raise BadInput("no window of these files can be scored")
    spool.flush()
    return found, np.memmap(spool, np.float32, "r", shape=(count, *shape))
