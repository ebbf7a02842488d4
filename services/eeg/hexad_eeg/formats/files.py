"""Tell which files make a recording, and open it."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io.folders import contents
from hexad.progress import say
from hexad_eeg.formats import arrays, devices, events, headset, matlab, people, seizures, xdf
from hexad_eeg.formats.choices import Choices
from hexad_eeg.formats.neighbours import Neighbours, is_inherited, plain_stem, sidecar_kind
from hexad_eeg.signal.channels import name_list
from hexad_eeg.signal.events import apply_rejections, is_bad
from hexad_eeg.signal.recording import Event, Recording

TABLES = ("csv", "tsv", "txt", "xlsx")
SUFFIXES = (*devices.SUFFIXES, "xdf", "npz", "mat", *TABLES)
MAX_GAP_SECONDS = {True: 86_400, False: 366 * 86_400}  # seconds in all, by whether it is an upload
NOT_RAW = ("derivatives", "sourcedata", "code", "stimuli")  # folders of a BIDS data set
BIDS_TABLES = re.compile(r"(.*_)?(participants|scans|sessions|electrodes|physio|stim|beh)")


@dataclass(frozen=True)
class RecordingFile:
    """A recording's main file, with its companion files and BIDS sidecars."""

    source: Source
    companions: Sequence[Source] = ()  # that its header names
    events: Source | None = None
    channels: Source | None = None
    identity: people.Identity = field(default_factory=people.Identity)
    listings: Sequence[Source] = ()  # the tables that give it

    @property
    def sources(self) -> list[Source]:
        """Every file that belongs to the recording."""
        own = [self.source, *self.companions, self.events, self.channels, *self.listings]
        return list(filter(None, own))

    @property
    def person(self) -> str:
        """Whose it is, such as sub-01, or "" if neither a table nor its name says."""
        return self.identity.person

    def open(
        self, rate: float | None, stack: ExitStack, choices: Choices | None = None
    ) -> Recording:
        """Open the recording; it is readable while `stack` lasts. `rate` is the option `sfreq`."""
        source, choices = self.source, (choices or Choices())._replace(rate=rate)
        # With an events table, the option `marker` names one of its columns.
        own = choices._replace(marker=None) if self.events else choices
        if source.suffix in devices.SUFFIXES:
            recording = devices.read_device(source, self.companions, own.marker, stack)
        elif source.suffix == "xdf":
            recording = xdf.read_xdf(source, own)
        elif source.suffix == "npz":
            recording = arrays.read_npz(source, rate)
        elif source.suffix == "mat":
            recording = matlab.read_matlab(source)
        elif source.suffix in TABLES:
            recording = headset.read_headset(source, own)
        else:
            raise BadInput(
                f"its suffix does not tell its format; those read are {', '.join(SUFFIXES)}"
            )
        _check_gaps(source, recording)
        if self.events:
            if recording.epoch_span:
                raise BadInput(f"it is cut into epochs already; leave {self.events.name} out")
            bad = [event for event in recording.events if is_bad(event.marker)]
            recording.events = bad + events.read_events(self.events, choices)
        if not recording.epoch_span:
            apply_rejections(recording)
        if self.channels:
            recording.bad_channels |= events.bad_channels(self.channels)
        return recording

    def identify(self, event: Event) -> Event:
        """Fill in a trial's person, session and run. A table overrides what epochs say of them."""
        known = self.identity.person, self.identity.session, self.identity.run
        own = event.person, event.session, event.run
        pairs = (
            zip(known, own, strict=True) if self.identity.stated else zip(own, known, strict=True)
        )
        person, session, run = (first or second for first, second in pairs)
        return event._replace(person=person, session=session, run=event.run or run)


def _check_gaps(source: Source, recording: Recording) -> None:
    """Windows slide over gaps too, so one wrong time would make millions of them."""
    gaps = 0 if recording.epoch_span else recording.duration - recording.size / recording.rate
    if not (np.isfinite(recording.segments).all() and gaps < MAX_GAP_SECONDS[source.upload]):
        raise BadInput(
            f"its clock skips {gaps / 3600:,.4g} hours; correct its times, or split it at the gaps"
        )


def is_annotation(source: Source) -> bool:
    """Whether a file lists seizures, and is not a recording."""
    return source.suffix == "seizures" or seizures.is_list(source)


def expand_folders(sources: Sequence[Source], tell: bool = False) -> list[Source]:
    """A folder stands for its recordings, their annotations and any table of people.

    A BIDS one stands for its raw EEG. With `tell`, the tables that are left out are named.
    """
    found = []
    for source in sources:
        if not source.path.is_dir():
            found.append(source)
            continue
        paths = sorted(contents(source.path, NOT_RAW)[1])
        every = list(map(Source.of, paths))
        others = [
            x
            for x in every
            if x.suffix in TABLES
            and not (sidecar_kind(x) or is_annotation(x) or BIDS_TABLES.fullmatch(x.stem))
        ]
        listings = list(filter(people.is_table, others))
        signals = {x for x in every if x.suffix in SUFFIXES and x.suffix not in TABLES}
        signals |= {x for x in others if x not in listings and headset.is_signal(x)}
        # With nothing else, a CSV is meant as a recording, and its reader says what is amiss.
        signals = signals or {x for x in others if x.suffix == "csv" and x not in listings}
        if not signals:
            raise BadInput(f"{source.name} holds no recordings")
        if tell and (left := [x.name for x in others if x not in signals and x not in listings]):
            say(f"hexad: {source.path}: left out, as they hold no samples: {name_list(left, 5)}")
        found += [x for x in every if x in signals] + list(filter(is_annotation, every)) + listings
    return found


def recording_files(sources: Sequence[Source], tell: bool = False) -> list[RecordingFile]:
    """An events table goes with the recording of its name, or with the only one.

    As in BIDS, it also goes with each whose name has all the parts of its own.
    """
    sources = [source for source in expand_folders(sources, tell) if not is_annotation(source)]
    companions = list(filter(_is_data, sources))
    sidecars = [x for x in sources if sidecar_kind(x)]
    recordings = [x for x in sources if not (_is_data(x) or sidecar_kind(x))]
    listings = list(filter(people.is_table, recordings))
    if not (recordings := [x for x in recordings if x not in listings]):
        raise BadInput("none of these files is a recording; for BrainVision give the .vhdr too")
    near = Neighbours(sources)
    beside = {x: near.sidecars(x) + near.companions(x) for x in recordings}
    # What lies beside a recording of an uploaded folder is its own, and no namesake's elsewhere.
    placed = {x for own in beside.values() for x in own if x.upload}
    companions, sidecars = ([x for x in xs if x not in placed] for xs in (companions, sidecars))
    found, used = [], set[Source]()
    for source, identity in zip(recordings, people.identities(recordings, listings), strict=True):
        stem, folder = plain_stem(source), source.place.parent
        is_header = source.suffix in devices.HEADERS
        own = [
            x
            for x in sidecars
            if len(recordings) == 1 or plain_stem(x) == stem or is_inherited(x, source)
        ]
        # The nearest and most particular is taken last.
        own.sort(key=lambda x: (len(plain_stem(x)), x.place.parent == folder))
        used.update(own)
        by_kind = {sidecar_kind(x): x for x in [*beside[source], *own]}
        headed = [x for x in [*beside[source], *companions] if is_header and _is_data(x)]
        headed.sort(key=lambda x: x.place.parent == folder)
        tabled = by_kind.get("event"), by_kind.get("channel")
        found.append(RecordingFile(source, headed, *tabled, identity, listings))
    if stray := [x for x in sidecars if x not in used]:
        raise BadInput(f"{stray[0].name} goes with no recording; name it RECORDING_events.tsv")
    return found


def _is_data(source: Source) -> bool:
    return source.suffix in devices.COMPANIONS
