"""When seizures were: CHB-MIT's summaries and .seizures files, and Siena's lists."""

import re
import struct
from dataclasses import dataclass, field

from hexad.errors import BadInput
from hexad.files import Source

DAY = 86400
CLOCK = r"(\d{1,2})\s*[.:]\s*(\d\d)\s*[.:]\s*(\d\d)"
SEIZURE_LABEL = re.compile(r"seiz|^sz|^ictal", re.I)  # of an annotation in the recording itself
SKIP, NOTE, BEGIN, END = 59, 63, 32, 33  # WFDB's codes


@dataclass
class SeizureListEntry:
    """One recording's start, and its seizures as (onset, end) in seconds from that start."""

    start: float | None = None  # seconds from midnight before the first recording, if known
    seizures: list[tuple[float, float]] = field(default_factory=list)


def is_list(source: Source) -> bool:
    """Whether a file is named like a CHB-MIT summary or a Siena seizure list."""
    return source.suffix == "txt" and re.search("summary|seizure", source.name, re.I) is not None


def _clock(text: str) -> int | None:
    found = re.search(CLOCK, text)
    return int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3]) if found else None


def read_list(source: Source) -> dict[str, SeizureListEntry]:
    """Read a summary or list, keyed by each recording's lower-case name without its suffix."""
    found: dict[str, SeizureListEntry] = {}
    entry, file_start, onset, latest = None, None, None, 0.0
    with source.text() as stream:
        for number, line in enumerate(stream, 1):
            key, _, value = (part.strip() for part in line.lower().partition(":"))
            if re.fullmatch(r"file\s*name", key):
                entry = found.setdefault(value.removesuffix(".edf"), SeizureListEntry())
                file_start = None
            elif entry and re.fullmatch(r"(file|registration) start time", key):
                file_start = _clock(value)
                # Only CHB-MIT's files follow each other. Its hours wrap, or run past 23.
                if file_start is not None and key.startswith("file"):
                    latest = entry.start = latest + (file_start - latest) % DAY
            elif edge := re.fullmatch(r"(?:seizure\s*\d*\s*)?(start|end) time", key):
                if seconds := re.fullmatch(r"(\d+\.?\d*)\s*(s|seconds?)?", value):
                    time = float(seconds[1])
                elif file_start is not None and (clock := _clock(value)) is not None:
                    time = (clock - file_start) % DAY
                else:
                    hint = (
                        "write it in seconds, or as a clock time after the recording's start time"
                    )
                    raise BadInput(f"line {number}: this time cannot be read; {hint}")
                if entry is None or (edge[1] == "end") == (onset is None) or time < (onset or 0):
                    raise BadInput(
                        f"line {number}: a seizure needs a file, a start and then an end"
                    )
                if onset is not None:
                    entry.seizures.append((onset, time))
                onset = time if onset is None else None
        if not found or onset is not None:
            raise BadInput("it is not a whole CHB-MIT summary or Siena list of seizures")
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
