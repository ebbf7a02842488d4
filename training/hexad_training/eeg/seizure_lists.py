"""Check lists of seizures, which are typed by hand, against the recordings that they name."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from hexad.errors import BadInput
from hexad.files import Source
from hexad_eeg.formats import seizures
from hexad_eeg.formats.files import expand_folders, is_annotation
from hexad_eeg.formats.seizures import DAY, SeizureListEntry
from hexad_training.eeg.data import OpenRecording

Entries = dict[str, SeizureListEntry]
MAX_CLOCK_ERROR, MAX_OVERRUN = 60, 5  # seconds; Siena's files run 20 s past their listed ends
SHOWN = 10


def read_checked(data: Sequence[Source], files: Sequence[OpenRecording]) -> Entries:
    """Return every list's entries by recording. Raises `BadInput` with all that do not fit."""
    found: Entries = {}
    for source in sorted(filter(is_annotation, expand_folders(data)), key=seizures.is_list):
        if seizures.is_list(source):
            found |= seizures.read_list(source)
        else:
            name = source.stem.lower().removesuffix(".edf")
            spans = seizures.read_wfdb(source)
            found[name] = SeizureListEntry(None, spans, source.name, source.stem)
    by_name = {x.file.source.stem.lower(): x for x in files}
    problems = list(_misspelt(found, by_name))
    for name, entry in found.items():
        if name in by_name:
            problems += (f"{entry.place}: {x}" for x in _misfits(entry, by_name[name], files))
    if problems:
        more = f"; and {len(problems) - SHOWN} more" if len(problems) > SHOWN else ""
        raise BadInput(f"{'; '.join(problems[:SHOWN])}{more}. Correct the list, and run this again")
    return found


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _misspelt(entries: Entries, files: dict[str, OpenRecording]) -> Iterator[str]:
    """A list may name files that were not given, but not while a like one goes unlisted."""
    unlisted, shapes = [name for name in files if name not in entries], set(map(_shape, files))
    for name, entry in entries.items():
        if name in files or not entry.seizures:
            continue
        # A list with no clocks, such as chb24's, leaves out the files that have no seizure.
        if entry.clock is None and _shape(name) in shapes:
            continue
        listing = entry.place.lower()
        own = [x for x in unlisted if files[x].file.person.lower() in listing]
        has_person = re.search(r"(pn|chb)\d\d", listing)
        like = get_close_matches(name, own, 1, 0 if has_person else 0.6)
        like = like or get_close_matches(name, [] if has_person else unlisted, 1, 0.7)
        if like:
            yield (
                f"{entry.place}: no recording is named {entry.name}, and "
                f"{files[like[0]].recording.name} is in no list, so it would pass as seizure-free"
            )


def _time_of_day(seconds: float) -> str:
    minutes, second = divmod(round(seconds) % DAY, 60)
    return f"{minutes // 60:02}.{minutes % 60:02}.{second:02}"


def _misfits(
    entry: SeizureListEntry, file: OpenRecording, files: Sequence[OpenRecording]
) -> Iterator[str]:
    name, duration, start = file.recording.name, file.recording.duration, file.recording.start_time
    if entry.by_clock and entry.clock is not None:
        # An anonymised header says midnight, or the same time as every other.
        same = [x for x in files if x.recording.start_time == start]
        if start and start % DAY and len(same) == 1:
            error = abs((start - entry.clock + DAY / 2) % DAY - DAY / 2)
            if error > MAX_CLOCK_ERROR:
                yield (
                    f"it has {name} start at {_time_of_day(entry.clock)}, "
                    f"but its header says {_time_of_day(start)}"
                )
                return
        if entry.length and abs(entry.length - duration % DAY) > MAX_CLOCK_ERROR:
            yield f"it has {name} last {entry.length:,} s, but it lasts {duration:,.0f} s"
    for onset, end in entry.seizures:
        if end > duration + MAX_OVERRUN:
            span = f"{onset:,.0f} to {end:,.0f} s"
            if entry.by_clock and entry.clock is not None:
                span = " to ".join(_time_of_day(entry.clock + x) for x in (onset, end))
            yield f"the seizure of {span} ends after {name} does, which lasts {duration:,.0f} s"
