"""Tell which files make a recording, and open it."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import tables
from hexad.io.folders import contents
from hexad_eeg.formats import arrays, devices, events, seizures
from hexad_eeg.formats.headset import read_headset
from hexad_eeg.signal.recording import Recording

TABLES = ("csv", "tsv", "txt", "xlsx")
SUFFIXES = (*devices.SUFFIXES, "npz", "mat", *TABLES)
PERSON = re.compile(r"sub-[a-z\d]+|^s\d{3}(?=r\d\d)|^chb\d\d|^pn\d\d|subject[ _-]?[a-z\d]+", re.I)
MAX_GAP_SECONDS = {True: 86_400, False: 366 * 86_400}  # seconds in all, by whether it is an upload
SIDECAR = re.compile(r"[._ -]?(events?|channels)$", re.I)


@dataclass(frozen=True)
class RecordingFile:
    """A recording's main file, with its companion files and BIDS sidecars."""

    source: Source
    companions: Sequence[Source] = ()  # that its header names
    events: Source | None = None
    channels: Source | None = None

    @property
    def sources(self) -> list[Source]:
        """Every file that belongs to the recording."""
        return list(filter(None, [self.source, *self.companions, self.events, self.channels]))

    @property
    def person(self) -> str:
        """The subject id in the file's name, such as sub-01, or "" if there is none."""
        found = PERSON.search(self.source.name)
        return found[0] if found else ""

    def open(self, rate: float | None, stack: ExitStack) -> Recording:
        """Open the recording; it is readable while `stack` lasts. `rate` is the option `sfreq`."""
        source = self.source
        if source.suffix in devices.SUFFIXES:
            recording = devices.read_device(source, self.companions, stack)
        elif source.suffix == "npz":
            recording = arrays.read_npz(source, rate)
        elif source.suffix == "mat":
            recording = arrays.read_kaya(source)
        elif source.suffix in TABLES:
            recording = read_headset(source, rate)
        else:
            raise BadInput(
                f"its suffix does not tell its format; those read are {', '.join(SUFFIXES)}"
            )
        _check_gaps(source, recording)
        if self.events:
            if recording.epoch_span:
                raise BadInput(f"it is cut into epochs already; leave {self.events.name} out")
            recording.events = events.read_events(self.events)
        if self.channels:
            recording.bad_channels |= events.bad_channels(self.channels)
        return recording


def _check_gaps(source: Source, recording: Recording) -> None:
    """Windows slide over gaps too, so one wrong time would make millions of them."""
    gaps = 0 if recording.epoch_span else recording.duration - recording.size / recording.rate
    if not (np.isfinite(recording.segments).all() and gaps < MAX_GAP_SECONDS[source.upload]):
        raise BadInput(
            f"its clock skips {gaps / 3600:,.4g} hours; correct its times, or split it at the gaps"
        )


def _stem(source: Source) -> str:
    return re.sub(r"[_-](eeg|raw)$", "", SIDECAR.sub("", source.stem)).lower()


def _sidecar_kind(source: Source) -> str | None:
    found = SIDECAR.search(source.stem) if source.suffix in tables.SUFFIXES else None
    return found and found[1].lower().removesuffix("s")


def is_annotation(source: Source) -> bool:
    """Whether a file lists seizures, and is not a recording."""
    return source.suffix == "seizures" or seizures.is_list(source)


def expand_folders(sources: Sequence[Source]) -> list[Source]:
    """A folder stands for its recordings and their annotations; a BIDS one for its raw EEG."""
    found = []
    for source in sources:
        if not source.path.is_dir():
            found.append(source)
            continue
        paths = sorted(contents(source.path, ("derivatives", "sourcedata"))[1])
        every = list(map(Source.of, paths))
        binary = [x for x in every if x.suffix in SUFFIXES and x.suffix not in TABLES]
        kept = binary or [x for x in every if x.suffix == "csv" and not _sidecar_kind(x)]
        if not kept:
            raise BadInput(f"{source.name} holds no recordings")
        found += kept + list(filter(is_annotation, every))
    return found


def recording_files(sources: Sequence[Source]) -> list[RecordingFile]:
    """An events table goes with the recording of its name, or with the only one."""
    sources = [source for source in expand_folders(sources) if not is_annotation(source)]
    companions = [x for x in sources if x.suffix in devices.COMPANIONS]
    sidecars = [x for x in sources if _sidecar_kind(x)]
    recordings = [x for x in sources if x.suffix not in devices.COMPANIONS and not _sidecar_kind(x)]
    if not recordings:
        raise BadInput("none of these files is a recording; for BrainVision give the .vhdr too")
    found = []
    for source in recordings:
        own = [x for x in sidecars if len(recordings) == 1 or _stem(x) == _stem(source)]
        own.sort(key=lambda x: x.path.parent == source.path.parent)  # the nearest is taken last
        by_kind = {_sidecar_kind(x): x for x in [*_sibling_sidecars(source), *own]}
        headed = (
            [*_sibling_companions(source), *companions] if source.suffix in ("vhdr", "set") else []
        )
        found.append(RecordingFile(source, headed, by_kind.get("event"), by_kind.get("channel")))
    if stray := [x for x in sidecars if not any(x in file.sources for file in found)]:
        raise BadInput(f"{stray[0].name} goes with no recording; name it RECORDING_events.tsv")
    return found


def _sibling_companions(header: Source) -> list[Source]:
    """MNE would find them by itself, but a resumed run must notice if they change."""
    paths = (header.path.with_suffix(f".{suffix}") for suffix in devices.COMPANIONS)
    return [] if header.upload else [Source.of(path) for path in paths if path.is_file()]


def _sibling_sidecars(source: Source) -> list[Source]:
    if source.upload or source.path.name != source.name:  # nor has a pipe any neighbours
        return []
    stem = re.sub(r"[_-](eeg|raw)$", "", source.stem)
    names = (f"{stem}_events.tsv", f"{stem}_events.csv", f"{stem}_channels.tsv")
    return [Source.of(path) for name in names if (path := source.path.with_name(name)).is_file()]
