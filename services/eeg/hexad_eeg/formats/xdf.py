"""XDF, as LabRecorder writes Lab Streaming Layer's streams, through pyxdf."""

import logging
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from hexad import confined
from hexad.errors import BadInput, unknown
from hexad.files import Source
from hexad_eeg.formats import clock
from hexad_eeg.formats.choices import Choices
from hexad_eeg.formats.headers import damaged
from hexad_eeg.signal.channels import canonical_name, name_list
from hexad_eeg.signal.events import TRIGGER, marker_text, merged
from hexad_eeg.signal.recording import (
    EVENT_BYTES,
    GAP,
    Event,
    Recording,
    find_events,
    from_array,
)


class _Errors(logging.Handler):
    """pyxdf skips what it cannot read, and says so only in its log."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.found, self._thread = False, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        self.found |= record.thread == self._thread


def _load(source: Source) -> tuple[list[dict[str, Any]], bool]:
    import pyxdf

    logging.getLogger("pyxdf").addHandler(errors := _Errors())
    try:
        with source.binary() as content, confined.unreadable(damaged("xdf")):
            # Its own thresholds would smear a gap of two seconds over the whole recording.
            loaded, _ = pyxdf.load_xdf(
                content, jitter_break_threshold_seconds=GAP, jitter_break_threshold_samples=0
            )
            return list(map(_plain, loaded)), errors.found
    finally:
        logging.getLogger("pyxdf").removeHandler(errors)


def _plain(stream: dict[str, Any]) -> dict[str, Any]:
    def first(node: Any, key: str) -> Any:
        return ((node or {}).get(key) or [None])[0]

    info = stream["info"]
    channels = (first(first(info, "desc"), "channels") or {}).get("channel", [])
    return {
        "name": str(first(info, "name")),
        "type": str(first(info, "type")).lower(),
        "rate": float(first(info, "nominal_srate")),
        "labels": [first(x, "label") or first(x, "name") for x in channels],
        "values": stream["time_series"],
        "times": stream["time_stamps"],
    }


def channel_names(labels: Sequence[str | None], count: int) -> list[str]:
    """Return a stream's channel names. One that it does not give is its number, from 1."""
    given = labels if len(labels) == count else [None] * count
    return [str(label or number) for number, label in enumerate(given, 1)]


def _eeg_stream(streams: list[dict[str, Any]], name: str | None) -> dict[str, Any]:
    signals = [
        x
        for x in streams
        if x["rate"] > 0 and not isinstance(x["values"], list) and len(x["times"])
    ]
    if name:
        found = [x for x in signals if x["name"].lower() == name.lower()]
    else:
        found = [x for x in signals if x["type"] in ("eeg", "exg")] or signals
    if len(found) != 1:
        names = name_list([x["name"] for x in signals])
        raise BadInput(f"its streams of samples are: {names}; name the EEG with --set stream=NAME")
    return found[0]


def read_xdf(source: Source, choices: Choices) -> Recording:
    """Read the EEG stream, with the markers of the others at the samples of their times."""
    streams, skipped = confined.call(_load, source)
    eeg = _eeg_stream(streams, choices.stream)
    times, data = eeg["times"], eeg["values"].T
    if not np.isfinite(times).all():
        raise BadInput(damaged("xdf"))
    names = list(map(canonical_name, channel_names(eeg["labels"], len(data))))
    rate, segments = clock.rate_and_segments(times, choices.rate or eeg["rate"])
    recording = from_array(source.name, names, rate, data)
    recording.segments, recording.notes = segments, clock.rate_notes(times, rate)
    recording.notes += ["part of the file is damaged, and was passed over"] * skipped

    def at_times(stamps: np.ndarray) -> list[float]:
        # An amplifier's clock drifts from LSL's, so a time is that of its sample.
        own = clock.onsets(recording, np.arange(len(times), dtype=float))
        return (stamps + np.interp(stamps, times, own - times)).round(6).tolist()

    def triggers(codes: np.ndarray, stamps: np.ndarray) -> list[Event]:
        found = find_events(source, codes, 1)
        onsets = at_times(stamps[[round(event.onset) for event in found]])
        return [Event(at, event.marker) for at, event in zip(onsets, found, strict=True)]

    found: dict[str, list[Event]] = {}
    for stream in streams:
        values, own = stream["values"], found.setdefault(stream["name"], [])
        if stream is eeg or not np.size(values[:1]) or not np.isfinite(stream["times"]).all():
            continue
        if isinstance(values, list) or (not stream["rate"] and values.shape[1] == 1):
            source.check_unpacked(EVENT_BYTES * len(values))
            texts = (marker_text(row[0]) for row in values)
            own += [Event(*x) for x in zip(at_times(stream["times"]), texts, strict=True) if x[1]]
        elif stream["type"] in ("marker", "markers", "stim") or stream["name"] == choices.marker:
            own += triggers(values[:, 0], stream["times"])
    listed = [event for events in found.values() for event in events]
    wanted = canonical_name(choices.marker or "")
    pulses = {
        name: triggers(row, times)
        for name, row in zip(names, data, strict=True)
        if name == wanted or TRIGGER.fullmatch(name)
    }
    if choices.marker:
        known = {canonical_name(name): x for name, x in found.items() if x} | pulses
        if wanted not in known:
            raise BadInput(f"option marker: {unknown('stream or channel', choices.marker, known)}")
        recording.events = known[wanted]
    else:
        recording.events = merged(listed, next(filter(None, pulses.values()), []))
    return recording
