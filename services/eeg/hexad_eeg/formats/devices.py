"""EDF, BDF, GDF, FIF, BrainVision and EEGLAB, through MNE."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from hexad import confined
from hexad.errors import BadInput, TooLarge, unknown
from hexad.files import Source, unzipped
from hexad_eeg.formats import clock
from hexad_eeg.formats.headers import annotation_text, damaged, open_device
from hexad_eeg.signal.channels import canonical_name, pick_eeg, without_reference
from hexad_eeg.signal.events import BOUNDARY, TRIGGER, is_bad, merged
from hexad_eeg.signal.recording import Event, Recording, find_events, from_epochs

SUFFIXES = ("edf", "bdf", "gdf", "fif", "vhdr", "set")
HEADERS, COMPANIONS = ("vhdr", "set"), ("vmrk", "eeg", "dat", "fdt")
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


def read_device(
    source: Source, companions: Sequence[Source], marker: str | None, stack: ExitStack
) -> Recording:
    """Open a recording lazily through MNE. Temporary copies last as long as `stack`.

    `marker` names the stimulus channel.
    """
    import mne

    # A header is small, so an upload's files together are allowed what the largest is.
    suffix, largest = source.suffix, max([source, *companions], key=lambda x: x.path.stat().st_size)
    with confined.unreadable(damaged(suffix)):
        path = _with_real_names(source, companions, largest, stack)
    source = replace(source, path=largest.path)
    raws = confined.call(open_device, source, path)
    with confined.unreadable(damaged(suffix)):
        if isinstance(raws[0], mne.BaseEpochs):
            return _epochs(source.name, raws[0])
        recording = _continuous(source, raws, path)
        pulses = _triggers(source, raws, recording, marker)
    kept = [event for event in recording.events if not marker or is_bad(event.marker)]
    recording.events = merged(kept, pulses)
    if suffix == "vhdr" and not len(raws[0].annotations) and not _has_markers(path, companions):
        recording.notes.append("its .vmrk file is missing, and with it any markers and breaks")
    return recording


def _has_markers(header: Path, companions: Sequence[Source]) -> bool:
    named = re.search(rb"(?im)^MarkerFile\s*=\s*(\S.*?)\s*$", header.read_bytes())
    given = any(x.suffix == "vmrk" and x.stem == header.stem for x in companions)
    return given or not named or (header.parent / named[1].decode(errors="replace")).is_file()


def _annotations(source: Source, raw: Any, annotations: Any = None) -> list[Event]:
    annotations = annotations or raw.annotations
    text = annotation_text if source.suffix in ("edf", "bdf") else str
    onsets, texts = annotations.onset - raw.first_time, map(str, annotations.description)
    return list(map(Event, onsets.tolist(), map(text, texts), annotations.duration.tolist()))


def _resampled(raw: Any, picks: list[int], start: int, stop: int, rate: float) -> np.ndarray:
    """Return samples of `raw` as if it had `rate`; they do not depend on the stretch asked for."""
    if raw.info["sfreq"] == rate:
        return raw.get_data(picks, start, stop, verbose="error")
    from scipy.signal import resample_poly

    up, down = Fraction(rate / raw.info["sfreq"]).limit_denominator(10_000).as_integer_ratio()
    margin = -(-12 // min(up, down))  # in whole periods of both rates, past the filter's reach
    first, last = max(start // up - margin, 0), -(-stop // up) + margin
    samples = raw.get_data(picks, first * down, min(last * down, raw.n_times), verbose="error")
    level = samples[:, :1]  # without it, a constant would come out with a ripple
    samples = resample_poly(samples - level, up, down, -1, padtype="edge") + level
    return samples[:, start - first * up : stop - first * up]


def _continuous(source: Source, raws: list[Any], path: Path) -> Recording:
    """The recording has the rate of most of its EEG, whatever else the file holds."""
    import mne

    places = [(raw, pick) for raw in raws for pick in range(len(raw.ch_names))]
    names = [canonical_name(raw.ch_names[pick]) for raw, pick in places]
    plain = without_reference(names)[0]
    eeg = [places[plain.index(name)][0] for name in pick_eeg(plain)]
    main = max(raws, key=lambda raw: (sum(x is raw for x in eeg), raw.info["sfreq"]))
    suffix, rate, size = source.suffix, float(main.info["sfreq"]), int(main.n_times)

    def read(picks: list[int], start: int, stop: int) -> np.ndarray:
        with confined.unreadable(damaged(suffix)):
            if len(raws) == 1:
                return main.get_data(picks, start, stop, verbose="error")
            samples = np.empty((len(picks), stop - start))
            for raw in raws:
                if rows := [n for n, pick in enumerate(picks) if places[pick][0] is raw]:
                    own = [places[picks[row]][1] for row in rows]
                    samples[rows] = _resampled(raw, own, start, stop, rate)
            return samples

    segments = _edf_segments(path, rate, size) if suffix in ("edf", "bdf") else np.zeros((1, 2))
    # Beyond the first gap, MNE would drop the annotations that lie past its count of samples.
    every = mne.read_annotations(path, encoding="latin1") if len(segments) > 1 else None
    events, meas_date = _annotations(source, main, every), main.info["meas_date"]
    recording = Recording(source.name, names, rate, size, read, segments=segments)
    recording.start_time = meas_date and meas_date.timestamp() + main.first_time
    recording.bad_channels = frozenset(map(canonical_name, main.info["bads"]))
    if len(segments) == 1:
        cuts = sorted(
            {0, *(round(x.onset * rate) for x in events if BOUNDARY.match(x.marker or ""))}
        )
        recording.segments = np.array(
            [(cut / rate, cut) for cut in cuts if 0 <= cut < size] or [(0, 0)]
        )
    recording.events = [event for event in events if not BOUNDARY.match(event.marker or "")]
    return recording


def _triggers(
    source: Source, raws: list[Any], recording: Recording, marker: str | None
) -> list[Event]:
    """The events of the channel `marker`, or else of the stimulus channel that has the most."""
    named = canonical_name(marker or "")
    found = []
    for raw in raws:
        names = list(map(canonical_name, raw.ch_names))
        for pick, (name, kind) in enumerate(zip(names, raw.get_channel_types(), strict=True)):
            if name == named if marker else kind == "stim" or TRIGGER.fullmatch(name):
                found.append(_pulses(source, raw, pick, recording))
    if marker and not found:
        raise BadInput(f"option marker: {unknown('channel', marker, recording.channels)}")
    return max(found, key=len, default=[])


def _pulses(source: Source, raw: Any, pick: int, recording: Recording) -> list[Event]:
    size, rate, parts = int(raw.n_times), raw.info["sfreq"], [np.zeros(0, np.float32)]
    for first in range(0, size, CHUNK):
        codes = raw.get_data([pick], first, min(first + CHUNK, size), verbose="error")[0]
        if 0 < abs(codes).max() < 0.5:  # MNE took a marker channel for microvolts
            codes = codes * 1e6
        codes = np.round(np.nan_to_num(codes))
        # BioSemi keeps the device's state in the high bits.
        parts.append((codes % 2**16 if source.suffix == "bdf" else codes).astype(np.float32))
    every = np.concatenate(parts)
    if np.count_nonzero(every[1:] != every[:-1]) > size / 10:  # a signal, whatever its name
        return []
    events = find_events(source, every, rate)
    onsets = clock.onsets(recording, np.array([x.onset for x in events]) * recording.rate)
    return [x._replace(onset=at) for x, at in zip(events, onsets.round(9).tolist(), strict=True)]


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
