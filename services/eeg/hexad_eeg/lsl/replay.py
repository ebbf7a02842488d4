"""`hexad lsl replay`: a recording as an EEG stream and a marker stream."""

import time
from argparse import Namespace
from collections import deque
from contextlib import ExitStack
from typing import Any

import numpy as np

from hexad import files
from hexad.errors import BadInput
from hexad.progress import say
from hexad_eeg.formats.clock import onsets
from hexad_eeg.formats.files import recording_files
from hexad_eeg.inputs import RuleOptions, Signal, named_errors, open_signal
from hexad_eeg.lsl import streams
from hexad_eeg.signal.channels import pick_eeg
from hexad_eeg.signal.events import select_trials
from hexad_eeg.signal.recording import Event, Recording
from hexad_eeg.signal.windows import MICROVOLTS, VOLTS_BELOW

CHUNK_SECONDS, READ_CHUNKS = 0.025, 200  # of signal in a chunk, and chunks that are read at once
MARKERS_SECONDS, LINGER_SECONDS = 1, 1  # that the markers' reader may lag, and that the end waits


def _markers(recording: Recording, rules: str | None) -> list[Event]:
    """The file's own markers or, where the option or the file has them, its trials' labels."""
    events = select_trials(recording, rules) if rules else recording.events
    return [x._replace(marker=x.label or x.marker) for x in events if not x.rejected and x.marker]


def play(lsl: Any, recording: Recording, events: list[Event], arguments: Namespace) -> None:
    """Open the outlets, wait for a reader, and push each chunk when it is due.

    Timestamps keep the recording's own pace, so at a higher speed they run ahead of the clock.
    """
    name, rate = arguments.name, recording.rate
    names = [x for x in pick_eeg(recording.channels) if x not in recording.bad_channels]
    picks = list(map(recording.channels.index, names))
    if not (picks and recording.size):
        raise BadInput(f"{recording.name} has no EEG to replay")
    middle = max(recording.size // 2 - round(rate), 0)
    size = np.nanmedian(
        recording.read(picks, middle, min(middle + round(2 * rate), recording.size)).std(1)
    )
    scale = MICROVOLTS[recording.unit or ("V" if size <= VOLTS_BELOW else "uV")]
    # With no source id, a reader sees the stream end, and does not wait for it to come back.
    info = lsl.StreamInfo(name, "EEG", len(names), rate, lsl.cf_float32, "")
    suffix = f"-{recording.reference}" if recording.reference else ""
    info.set_channel_labels([channel + suffix for channel in names])
    info.set_channel_types("EEG")
    info.set_channel_units("microvolts")
    about_markers = lsl.StreamInfo(f"{name}-markers", "Markers", 1, 0, lsl.cf_string, "")
    markers, eeg = lsl.StreamOutlet(about_markers) if events else None, lsl.StreamOutlet(info)
    say(f"hexad: {name} has {len(names)} channels at {rate:g} Hz, and {len(events):,} markers")
    until = time.monotonic() + arguments.wait
    while not eeg.wait_for_consumers(0.1) and time.monotonic() < until:
        pass  # in short waits, which Ctrl-C can end
    if markers:
        markers.wait_for_consumers(MARKERS_SECONDS)
    origin, waiting, step = lsl.local_clock(), deque(events), max(round(CHUNK_SECONDS * rate), 1)
    for first in range(0, recording.size, step * READ_CHUNKS):
        stop = min(first + step * READ_CHUNKS, recording.size)
        samples = (recording.read(picks, first, stop) * scale).T.astype(np.float32)
        times = onsets(recording, np.arange(first, stop))
        for at in range(0, len(times), step):
            now = times[at : at + step][-1]
            time.sleep(max(origin + now / arguments.speed - lsl.local_clock(), 0))
            while markers and waiting and waiting[0].onset <= now:
                event = waiting.popleft()
                markers.push_sample([event.marker], origin + event.onset)
            eeg.push_chunk(samples[at : at + step], (origin + times[at : at + step]).tolist())
    time.sleep(LINGER_SECONDS)


def run(arguments: Namespace) -> int:
    """Replay the one recording among the files."""
    options = RuleOptions.parse(arguments.options)
    with files.sources(arguments.files) as sources, ExitStack() as stack:
        if len(found := recording_files(sources)) > 1:
            raise BadInput(f"these are {len(found)} recordings; replay one at a time")
        recording = open_signal(Signal(file=found[0]), options, stack)
        with named_errors(recording.name):
            if recording.epoch_span:
                raise BadInput("it is cut into epochs, and a stream needs a continuous recording")
            events = sorted(_markers(recording, options.labels), key=lambda event: event.onset)
        for note in recording.notes:
            say(f"hexad: {note}")
        play(streams.library(arguments.network), recording, events, arguments)
    return 0
