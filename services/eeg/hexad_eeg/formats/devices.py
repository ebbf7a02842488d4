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
from hexad_eeg.signal.channels import canonical
from hexad_eeg.signal.recording import Event, Recording, marks_of, of_epochs

SUFFIXES = ("edf", "bdf", "gdf", "fif", "vhdr", "set")
COMPANIONS = ("vmrk", "eeg", "dat", "fdt")
BREAK = re.compile(r"boundary|(bad|edge) boundary|new segment", re.I)
LARGEST = 2**33  # bytes of a copy
STRETCH = 2**20  # samples of a stimulus channel that are read at once


def _laid_out(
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
                if copy.write(piece) and copy.tell() > LARGEST:
                    raise TooLarge(
                        f"it unpacks to over {LARGEST >> 30} GB; score it here, unzipped"
                    )
            largest.check_unpacked(grown := grown + copy.tell() - file.path.stat().st_size)
    return folder / unzipped(source.name).name


def read_device(source: Source, companions: Sequence[Source], stack: ExitStack) -> Recording:
    import mne

    # A header is small, so an upload's files together are allowed what the largest is.
    suffix, largest = source.suffix, max([source, *companions], key=lambda x: x.path.stat().st_size)
    with confined.unreadable(damaged(suffix)):
        path = _laid_out(source, companions, largest, stack)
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
    pieces = _pieces(path, rate, size) if suffix in ("edf", "bdf") else np.zeros((1, 2))
    # Beyond the first gap, MNE would drop the annotations that lie past its count of samples.
    noted = mne.read_annotations(path) if len(pieces) > 1 else raw.annotations
    onsets = noted.onset - (raw.first_time if len(pieces) == 1 else 0)
    events = list(map(Event, onsets.tolist(), map(str, noted.description), noted.duration.tolist()))

    def read(picks: list[int], start: int, stop: int) -> np.ndarray:
        with confined.unreadable(damaged(suffix)):
            return raw.get_data(picks, start, stop, verbose="error")

    names, began = list(map(canonical, raw.ch_names)), raw.info["meas_date"]
    found = Recording(source.name, names, rate, size, read, pieces=pieces)
    found.began = began and began.timestamp() + raw.first_time
    found.bad_channels = frozenset(map(canonical, raw.info["bads"]))
    if len(pieces) == 1:
        cuts = sorted({0, *(round(x.onset * rate) for x in events if BREAK.match(x.mark or ""))})
        found.pieces = np.array([(cut / rate, cut) for cut in cuts if 0 <= cut < size] or [(0, 0)])
    events = [event for event in events if not BREAK.match(event.mark or "")]
    bad = [x for x in events if (x.mark or "").lower().startswith("bad")]
    found.bad_stretches = [(x.onset, x.onset + x.duration) for x in bad]
    found.events = [event for event in events if event not in bad]
    stimuli = [n for n, kind in enumerate(raw.get_channel_types()) if kind == "stim"]
    if stimuli and not found.events and size:
        stretches = (
            read(stimuli[:1], x, min(x + STRETCH, size))[0] for x in range(0, size, STRETCH)
        )
        # BioSemi keeps the device's state in the high bits.
        codes = [(x % 2**16 if suffix == "bdf" else x).astype(np.float32) for x in stretches]
        found.events = marks_of(source, np.concatenate(codes), rate)
    return found


def _epochs(name: str, epochs: Any) -> Recording:
    marks, rate = {code: mark for mark, code in epochs.event_id.items()}, epochs.info["sfreq"]
    events = [Event(float(sample / rate), marks[code]) for sample, _, code in epochs.events]
    names = list(map(canonical, epochs.ch_names))
    found = of_epochs(name, names, rate, epochs.get_data(copy=False), epochs.tmin, events)
    found.bad_channels = frozenset(map(canonical, epochs.info["bads"]))
    return found


def _pieces(path: Path, rate: float, size: int) -> np.ndarray:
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
