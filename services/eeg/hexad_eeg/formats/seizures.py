"""When seizures were: CHB-MIT's summaries and .seizures files, and Siena's lists."""

import re
import struct
from dataclasses import dataclass, field

from hexad.errors import BadInput
from hexad.files import Source

DAY = 86400
CLOCK = re.compile(r"(?<![\d.:])(\d{1,2})[.:]([0-5]\d)[.:]([0-5]\d)(?!\d|[.:]\d)")
MAX_DOUBT = 60  # seconds between two times that one line offers
SKIP, NOTE, BEGIN, END = 59, 63, 32, 33  # WFDB's codes


@dataclass
class SeizureListEntry:
    """One recording's start, and its seizures as (onset, end) in seconds from that start."""

    start: float | None = None  # seconds from midnight before the first recording, if known
    seizures: list[tuple[float, float]] = field(default_factory=list)
    place: str = ""  # the list and its line, for messages
    name: str = ""  # of the recording, as it is written there
    clock: int | None = None  # the time of day at its start, in seconds
    length: int | None = None  # seconds from that to its stated end
    by_clock: bool = False  # whether its seizures are times of day, and so rest on `clock`
    stated_count: int | None = None


def is_list(source: Source) -> bool:
    """Whether a file is named like a CHB-MIT summary or a Siena seizure list."""
    return source.suffix == "txt" and re.search("summary|seizure", source.name, re.I) is not None


def _clock(text: str, number: int, latest: bool = False) -> int:
    """A time of day. Of a clinical and an electrographic one, the earlier unless `latest`."""
    # Lists are typed by hand: a space may fall anywhere, as in "1 6.49.25".
    text = re.sub(r"\s*([.:])\s*", r"\1", text)
    text = re.sub(r"(?:(?<=^\d)|(?<=[.:]\d))\s+(?=\d)", "", text)
    times = [int(h) * 3600 + int(m) * 60 + int(s) for h, m, s in CLOCK.findall(text)]
    if not times or re.search(r"\d|\b[ap]\.?m\b", CLOCK.sub("", text)) or max(times) >= 2 * DAY:
        hint = "write it as 16.49.25, or a seizure's in seconds"
        raise BadInput(f"line {number}: the time {text[:40]!r} cannot be read; {hint}")
    if max(times) - min(times) > MAX_DOUBT:
        raise BadInput(f"line {number}: it has two times that are far apart; keep one")
    return max(times) if latest else min(times)


def read_list(source: Source) -> dict[str, SeizureListEntry]:
    """Read a summary or list, keyed by each recording's lower-case name without its suffix."""
    found: dict[str, SeizureListEntry] = {}
    entry, onset, latest = None, None, 0.0
    with source.text() as stream:
        for number, line in enumerate(stream, 1):
            key, _, written = (part.strip() for part in line.partition(":"))
            key, value = " ".join(key.lower().split()), written.lower()
            if re.fullmatch(r"file ?name", key):
                if onset is not None:
                    raise BadInput(f"line {number}: the seizure before this file has no end")
                new = SeizureListEntry(place=f"{source.name}, line {number}", name=written)
                entry = found.setdefault(value.removesuffix(".edf"), new)
            elif entry and re.fullmatch(r"(file|registration) start time", key):
                if entry.clock not in (None, clock := _clock(value, number) % DAY):
                    raise BadInput(f"line {number}: {entry.name} had another start time above")
                entry.clock = clock
                # Only CHB-MIT's files follow each other. Its hours wrap, or run past 23.
                if key.startswith("file") and entry.start is None:
                    latest = entry.start = latest + (clock - latest) % DAY
            elif entry and re.fullmatch(r"(file|registration) end time", key):
                if entry.clock is not None:
                    entry.length = (_clock(value, number, latest=True) - entry.clock) % DAY
            elif entry and key == "number of seizures in file" and re.fullmatch(r"\d{1,4}", value):
                entry.stated_count = int(value)
            elif edge := re.fullmatch(r"(?:seizure ?\d* ?)?(start|end) time", key):
                if entry is None or (edge[1] == "end") == (onset is None):
                    raise BadInput(
                        f"line {number}: a seizure needs a file, a start and then an end"
                    )
                if seconds := re.fullmatch(r"(\d{1,9}\.?\d*)\s*(s|seconds?)?", value):
                    time = float(seconds[1])
                elif entry.clock is not None:
                    time = (_clock(value, number, edge[1] == "end") - entry.clock) % DAY
                    entry.by_clock = True
                else:
                    hint = (
                        "write it in seconds, or as a clock time after the recording's start time"
                    )
                    raise BadInput(f"line {number}: this time cannot be read; {hint}")
                if time < (onset or 0):
                    raise BadInput(f"line {number}: this seizure ends before it starts")
                if onset is not None:
                    entry.seizures.append((onset, time))
                onset = time if onset is None else None
        if not found or onset is not None:
            raise BadInput("it is not a whole CHB-MIT summary or Siena list of seizures")
    for entry in found.values():
        if entry.stated_count not in (None, len(entry.seizures)):
            counts = f"has {entry.stated_count} seizures, but lists {len(entry.seizures)}"
            raise BadInput(f"{entry.place}: it says that {entry.name} {counts}; correct it")
    return found


def read_wfdb(source: Source) -> list[tuple[float, float]]:
    """Read a WFDB .seizures annotation file as (onset, end) in seconds."""
    with source.binary() as raw:
        content = raw.read()
        rate = re.search(rb"time resolution: ([1-9]\d{0,8})(?!\d)", content)
        at, sample, edges = 0, 0, list[int]()
        try:
            while word := struct.unpack_from("<H", content, at)[0]:
                code, value, at = word >> 10, word & 1023, at + 2
                if code == SKIP:
                    high, low = struct.unpack_from("<hH", content, at)
                    sample, at = sample + high * 65536 + low, at + 4
                elif code == NOTE:
                    at += value + value % 2
                elif code < SKIP:
                    sample += value
                    edges += [sample] * (code in (BEGIN, END))
        except struct.error:
            rate = None
        if not rate or len(edges) % 2:
            raise BadInput("it is not a whole WFDB file of seizures; give the summary instead")
    times = [edge / int(rate[1]) for edge in edges]
    return list(zip(times[::2], times[1::2], strict=True))
