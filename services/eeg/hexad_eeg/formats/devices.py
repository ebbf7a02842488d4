"""EDF, BDF, GDF, FIF, BrainVision and EEGLAB, through MNE."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from hexad import confined
from hexad.errors import TooLarge
from hexad.files import Source, unzipped
from hexad_eeg.formats.headers import damaged, open_device
from hexad_eeg.signal.channels import canonical_name
from hexad_eeg.signal.recording import Event, Recording, find_events, from_epochs

SUFFIXES = ("edf", "bdf", "gdf", "fif", "vhdr", "set")
COMPANIONS = ("vmrk", "eeg", "dat", "fdt")
BOUNDARY = re.compile(r"boundary|(bad|edge) boundary|new segment", re.I)
MAX_BYTES = 2**33  # bytes of a copy
CHUNK = 2**20  # samples of a stimulus channel that are read at once


def _with_real_names(
    source: Source, companions: Sequence[Source], largest: Source, stack: ExitStack
) -> Path:
    """MNE goes by suffixes, and finds a header's other files by name. Uploads have neither."""
    if not source.upload and source.path.name == source.name == unzipped(source.name).name:
        return source.path
    folder = Path(stack.enter_context(TemporaryDirectory(prefix="hexad-")))
    grown = 0
    for file in {x.name: x for x in [*companions, source]}.values():
        with file.binary() as content, (folder / unzipped(file.name).name).open("wb") as copy:
            while piece := content.read(2**20):
                if copy.write(piece) and copy.tell() > MAX_BYTES:
                    raise TooLarge(
                        f"it unpacks to over {MAX_BYTES >> 30} GB; score it here, unzipped"
                    )
            largest.check_unpacked(grown := grown + copy.tell() - file.path.stat().st_size)
    return folder / unzipped(source.name).name


def read_device(source: Source, companions: Sequence[Source], stack: ExitStack) -> Recording:
    """Open a recording lazily through MNE. Temporary copies last as long as `stack`."""
    import mne

    # A header is small, so an upload's files together are allowed what the largest is.
    suffix, largest = source.suffix, max([source, *companions], key=lambda x: x.path.stat().st_size)
    with confined.unreadable(damaged(suffix)):
        path = _with_real_names(source, companions, largest, stack)
    source = replace(source, path=largest.path)
    raw = confined.call(open_device, source, path)
    with confined.unreadable(damaged(suffix)):
        if isinstance(raw, mne.BaseEpochs):
            return _epochs(source.name, raw)
        return _continuous(source, raw, path)


def _continuous(source: Source, raw: Any, path: Path) -> Recording:
    import mne

    suffix = source.suffix
    rate, size = float(raw.info["sfreq"]), int(raw.n_times)
    segments = _edf_segments(path, rate, size) if suffix in ("edf", "bdf") else np.zeros((1, 2))
    # Beyond the first gap, MNE would drop the annotations that lie past its count of samples.
    annotations = mne.read_annotations(path) if len(segments) > 1 else raw.annotations
    onsets = annotations.onset - (raw.first_time if len(segments) == 1 else 0)
    events = list(
        map(
            Event, onsets.tolist(), map(str, annotations.description), annotations.duration.tolist()
        )
    )

    def read(picks: list[int], start: int, stop: int) -> np.ndarray:
        with confined.unreadable(damaged(suffix)):
            return raw.get_data(picks, start, stop, verbose="error")

    names, meas_date = list(map(canonical_name, raw.ch_names)), raw.info["meas_date"]
    recording = Recording(source.name, names, rate, size, read, segments=segments)
    recording.start_time = meas_date and meas_date.timestamp() + raw.first_time
    recording.bad_channels = frozenset(map(canonical_name, raw.info["bads"]))
    if len(segments) == 1:
        cuts = sorted(
            {0, *(round(x.onset * rate) for x in events if BOUNDARY.match(x.marker or ""))}
        )
        recording.segments = np.array(
            [(cut / rate, cut) for cut in cuts if 0 <= cut < size] or [(0, 0)]
        )
    events = [event for event in events if not BOUNDARY.match(event.marker or "")]
    bad = [x for x in events if (x.marker or "").lower().startswith("bad")]
    recording.bad_segments = [(x.onset, x.onset + x.duration) for x in bad]
    recording.events = [event for event in events if event not in bad]
    stimuli = [n for n, kind in enumerate(raw.get_channel_types()) if kind == "stim"]
    if stimuli and not recording.events and size:
        chunks = (read(stimuli[:1], x, min(x + CHUNK, size))[0] for x in range(0, size, CHUNK))
        # BioSemi keeps the device's state in the high bits.
        codes = [(x % 2**16 if suffix == "bdf" else x).astype(np.float32) for x in chunks]
        recording.events = find_events(source, np.concatenate(codes), rate)
    return recording


def _epochs(name: str, epochs: Any) -> Recording:
    markers, rate = {code: marker for marker, code in epochs.event_id.items()}, epochs.info["sfreq"]
    events = [Event(float(sample / rate), markers[code]) for sample, _, code in epochs.events]
    names = list(map(canonical_name, epochs.ch_names))
    recording = from_epochs(name, names, rate, epochs.get_data(copy=False), epochs.tmin, events)
    recording.bad_channels = frozenset(map(canonical_name, epochs.info["bads"]))
    return recording


def _edf_segments(path: Path, rate: float, size: int) -> np.ndarray:
    """MNE joins the records of a discontinuous EDF+ file. Each states its time in an annotation."""
    with path.open("rb") as file:
        head = file.read(256)
        if head[195:197] != b"+D":
            return np.zeros((1, 2))
        count, seconds = int(head[252:256]), float(head[244:252])
        signals, width = file.read(256 * count), 3 if head[0] == 255 else 2
        notes = next(n for n in range(count) if b"Annotations" in signals[16 * n : 16 * n + 16])
        sizes = [int(signals[216 * count + 8 * n :][:8]) * width for n in range(count)]
        times = []
        for record in range(round(size / rate / seconds)):
            file.seek(256 * (count + 1) + record * sum(sizes) + sum(sizes[:notes]))
            times.append(float(file.read(40).partition(b"\x14")[0]))
    starts = np.array(times) - times[0]
    firsts = np.flatnonzero(abs(np.diff(starts, prepend=-np.inf) - seconds) > 0.5 / rate)
    return np.stack([starts[firsts], np.round(firsts * seconds * rate)], 1)
