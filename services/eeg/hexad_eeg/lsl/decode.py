"""`hexad lsl decode`: EEG and marker streams in, and a stream of decisions out."""

import time
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson

from hexad.errors import BadInput, Unavailable
from hexad.progress import say
from hexad.settings import settings
from hexad_eeg.formats.xdf import channel_names
from hexad_eeg.lsl import sessions, streams
from hexad_eeg.lsl.alignment import SampleClock
from hexad_eeg.signal.events import marker_text
from hexad_eeg.signal.live import MAX_EVENT_DELAY

CONNECT_SECONDS, POLL_SECONDS = 10, 0.05
GRACE_SECONDS = 2  # for the samples to catch up with a marker that is far ahead of them
LINGER_SECONDS = 0.5  # before an outlet closes, since an inlet drops what it has not yet pulled


class Inlets:
    """The two streams, with their timestamps on this machine's clock."""

    def __init__(self, lsl: Any, eeg: Any, markers: Any) -> None:
        self._lsl, self.rate = lsl, eeg.nominal_srate()
        if not self.rate or eeg.channel_format() == lsl.cf_string:
            raise BadInput(f"the stream {eeg.name()} is not of samples at a regular rate")
        self._eeg, self._markers = (
            info and lsl.StreamInlet(info, processing_flags=lsl.proc_clocksync, as_numpy=True)
            for info in (eeg, markers)
        )
        self._is_pulsed = bool(markers and markers.nominal_srate())
        self._last_marker, self.clock = "", SampleClock(self.rate)
        self._chunks = deque[tuple[np.ndarray, np.ndarray]]()
        self._cues = deque[tuple[float, str, float]]()  # its time, its text, and when it came
        about = self._eeg.info(CONNECT_SECONDS)
        self.names = channel_names(about.get_channel_labels() or [], about.channel_count())

    def open(self) -> None:
        """Measure the clocks' offsets, and only then subscribe, so that no sample waits for it."""
        inlets = [inlet for inlet in (self._markers, self._eeg) if inlet]
        for inlet in inlets:
            inlet.time_correction(CONNECT_SECONDS)
        for inlet in inlets:
            inlet.open_stream(CONNECT_SECONDS)

    def _pull(self) -> None:
        """Empty both inlets at once, since what is left in them is lost with their outlets."""
        most, timeout = round(self.rate), 0 if self._chunks else POLL_SECONDS
        try:
            while self._eeg:
                samples, times = self._eeg.pull_chunk(timeout, most, min_samples=1)
                self._chunks += [(samples, times)] if len(times) else []
                if len(times) < most:
                    break
                timeout = 0
        except self._lsl.util.LostError:
            self._eeg = None
        try:
            while self._markers and len((pulled := self._markers.pull_chunk(0, 256))[1]):
                for value, stamp in zip(pulled[0][:, 0].tolist(), pulled[1].tolist(), strict=True):
                    self._take(value, stamp)
        except self._lsl.util.LostError:
            say("hexad: the marker stream has ended")
            self._markers = None

    def _take(self, value: Any, stamp: float) -> None:
        text = marker_text(value.decode(errors="replace") if isinstance(value, bytes) else value)
        # A marker stream with a regular rate is a trigger channel: only its changes count.
        if text and not (self._is_pulsed and text in ("0", self._last_marker)):
            self._cues.append((stamp, text, time.monotonic()))
        self._last_marker = text

    def _events(self) -> list[dict[str, Any]]:
        events, latest = [], self.clock.latest
        for stamp, text, came in [self._cues.popleft() for _ in range(len(self._cues))]:
            is_overdue = not self._chunks and time.monotonic() - came > GRACE_SECONDS
            is_ahead = stamp > latest + MAX_EVENT_DELAY + time.monotonic() - came
            if stamp < latest - MAX_EVENT_DELAY + 1 or (is_ahead and is_overdue):
                side = "after" if is_ahead else "before"
                raise BadInput(
                    f"the marker {text[:40]!r} is stamped {abs(stamp - latest):,.0f} s {side} the "
                    "latest sample; stamp both streams with LSL's local_clock(), in seconds"
                )
            if stamp > latest:
                self._cues.append((stamp, text, came))
            elif (onset := round(self.clock.onset(stamp), 6)) > -0.5 / self.rate:
                events.append({"onset": max(onset, 0), "marker": text})
            else:
                say(
                    f"hexad: the marker {text[:40]!r} came before the first sample, and is left out"
                )
        return events

    def messages(self, idle: float) -> Iterator[dict[str, Any]]:
        """Yield a session's messages, until the EEG ends or is silent for `idle` seconds."""
        heard = time.monotonic()
        while self._chunks or (self._eeg and time.monotonic() - heard < idle):
            self._pull()
            if self._chunks:
                samples, heard = self.clock.add(*self._chunks.popleft()), time.monotonic()
                *earlier, last = np.array_split(samples, len(samples) // round(2 * self.rate) + 1)
                yield from ({"data": np.ascontiguousarray(part.T)} for part in earlier)
                yield {"data": np.ascontiguousarray(last.T), "events": self._events()}
        if self.clock.latest == -np.inf:
            raise Unavailable(f"the EEG stream sent no sample in {idle:g} s; start the amplifier")
        if self._cues:
            stamp, text, _ = self._cues[0]
            late = f"{stamp - self.clock.latest:,.0f} s after the last sample"
            if stamp > self.clock.latest + MAX_EVENT_DELAY + idle:
                raise BadInput(
                    f"the marker {text[:40]!r} is stamped {late}; use one clock for both"
                )
            say(f"hexad: {len(self._cues)} markers came after the last sample, and are left out")


def run(arguments: Namespace) -> int:
    """Decode until the EEG stream ends. Each decision goes to the stream out, and is printed."""
    lsl, url, model = streams.library(arguments.network), settings().url, arguments.model
    with sessions.there(model, url) if url else sessions.here(model) as ask:
        name = arguments.name
        outlet = lsl.StreamOutlet(lsl.StreamInfo(name, "Decisions", 1, 0, lsl.cf_string, name))
        eeg, markers = streams.find(lsl, arguments.stream, arguments.markers, arguments.wait)
        try:
            inlets = Inlets(lsl, eeg, markers)
            first = {"ch_names": inlets.names, "sfreq": inlets.rate, "options": arguments.options}
            _publish(ask(first | {"events": [] if markers else None}), outlet, inlets.clock)
            inlets.open()
        except (lsl.util.TimeoutError, lsl.util.LostError):
            raise Unavailable(f"the stream {eeg.name()} or its markers do not answer") from None
        source = f"{eeg.name()} and {markers.name()}" if markers else eeg.name()
        say(f"hexad: decoding {source} into {name}")
        for message in inlets.messages(arguments.idle):
            _publish(ask(message), outlet, inlets.clock)
        time.sleep(LINGER_SECONDS)
    return 0


def _publish(answer: dict[str, Any], outlet: Any, clock: SampleClock) -> None:
    for decision in answer.get("trials") or answer.get("windows") or ():
        stamp = clock.timestamp(decision.get("onset", decision.get("end")))
        outlet.push_sample([line := orjson.dumps(decision | {"timestamp": stamp}).decode()])
        print(line, flush=True)
    for note in answer["notes"]:
        say(f"hexad: {note}")
