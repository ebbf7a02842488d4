"""Epochs and rows of features in .npz files, and the finger data of Kaya et al. 2018."""

import zipfile
from math import prod
from typing import Any

import numpy as np
from numpy.lib import format as npy

from hexad import confined
from hexad.errors import BadInput, TooLarge
from hexad.files import Source
from hexad_eeg.signal.channels import canonical_name
from hexad_eeg.signal.recording import (
    EVENT_BYTES,
    Event,
    Recording,
    find_events,
    from_array,
    from_epochs,
)

MAX_BYTES = 2**32  # bytes of arrays, unpacked
NO_NPZ = (
    "it is not a readable .npz file; "
    "save X, y, ch_names and sfreq with numpy.savez, as numbers and plain strings"
)
NO_KAYA = (
    "it is not a MATLAB file, saved before version 7.3, of "
    "a struct o with data (samples by channels), marker, chnames and sampFreq"
)
FINGERS = ("thumb", "index", "middle", "ring", "little")
FLEXED = 1  # standard deviations of the glove's reading; below it no finger counts as flexed


def read_npz(source: Source, rate: float | None) -> Recording:
    """Read epochs or feature rows from an .npz file. `rate`, in Hz, overrides its `sfreq`."""
    with confined.unreadable(NO_NPZ):
        return _recording(source, _arrays(source), rate)


def _declared_bytes(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> int:
    """The bytes that an array's header asks for. Any number of empty strings fit in one."""
    if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError  # NumPy writes no other, and only these are unpacked a piece at a time
    with archive.open(part) as file:
        if not file.peek(6).startswith(npy.MAGIC_PREFIX):  # type: ignore[attr-defined]
            return part.file_size
        is_first = npy.read_magic(file) == (1, 0)
        shape, _, kind = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(
            file
        )
    return abs(prod(shape)) * max(kind.itemsize, 1)


def _arrays(source: Source) -> dict[str, Any]:
    """Load the arrays in this process, as their headers declare sizes that can be checked."""
    with np.load(source.path, allow_pickle=False) as stored:
        source.check_unpacked(
            size := sum(_declared_bytes(stored.zip, x) for x in stored.zip.infolist())
        )
        if size > MAX_BYTES:
            raise TooLarge(f"it unpacks to over {MAX_BYTES >> 30} GB; split it by person or run")
        arrays = {key.lower(): stored[key] for key in stored}
        for values in map(np.asarray, arrays.values()):
            if values.dtype.kind == "U":  # NumPy makes strings of any codes, which fail later
                values.tobytes().decode("utf-32-be" if values.dtype.str[0] == ">" else "utf-32-le")
        return arrays


def _recording(source: Source, arrays: dict[str, Any], rate: float | None) -> Recording:
    if (data := arrays.get("x")) is None or data.ndim not in (2, 3) or data.dtype.kind not in "iuf":
        keys = ", ".join(arrays) or "nothing"
        raise BadInput(f"it needs X, as numbers by trial, channel and sample; it has {keys}")
    data = data[:, None] if data.ndim == 2 else data
    count, width, length = data.shape
    # Each of these becomes an object, however few bytes it is stored in.
    sizes = (np.size(arrays.get(key, ())) for key in ("ch_names", "onsets_s"))
    source.check_unpacked(EVENT_BYTES * max(count, width, *sizes))
    names = arrays.get("ch_names", np.arange(1, width + 1)).astype(str).ravel()
    if len(names) != width or not data.size:
        raise BadInput(f"X has the shape {data.shape}, but there are {len(names)} ch_names")

    def column(*keys: str) -> list[Any]:
        if not (key := next((x for x in keys if x in arrays), None)):
            return [None] * count
        if (values := arrays[key].ravel()).size not in (1, count):
            raise BadInput(f"{key} has {values.size:,} values, but X has {count:,} trials")
        source.check_unpacked(values.itemsize * count)
        return np.broadcast_to(
            values.astype(str) if values.dtype.kind == "S" else values, count
        ).tolist()

    table = "t_end_s" in arrays or "feature_names" in arrays
    if not (rate := length if table else rate or float(np.ravel(arrays.get("sfreq", 0))[0])):
        raise BadInput("it does not state its sampling rate; add --set sfreq=HZ")
    onsets = column("onset_s", "t_end_s")
    onsets = [n * length / rate if x is None else float(x) for n, x in enumerate(onsets)]
    markers, runs, people = (list(map(_label_text, column(key))) for key in ("y", "run", "subject"))
    if "flexion" in arrays:
        glove, fingers = arrays["flexion"].astype(float), arrays.get("finger_names", FINGERS)
        if glove.shape[:1] != (count,):
            raise BadInput(f"flexion has the shape {glove.shape}, but X has {count:,} trials")
        glove = (glove - glove.mean(0)) / glove.std(0)
        markers = [str(fingers[row.argmax()]) if row.max() > FLEXED else None for row in glove]
    rows = zip(onsets, markers, runs, people, column("imagined"), strict=True)
    events = [
        Event(at, marker, 0, None, run or "", person or "", imagined)
        for at, marker, run, person, imagined in rows
    ]
    start = 0 if table else float(np.ravel(arrays.get("tmin_s", 0))[0])
    recording = from_epochs(
        source.name, list(map(canonical_name, names)), rate, data, start, events, table
    )
    if "scale_to_volts" in arrays:
        read, scale = recording.read, np.float32(np.ravel(arrays["scale_to_volts"])[0] * 1e6)
        recording.read, recording.unit = (lambda *bounds: read(*bounds) * scale), "uV"
    if "onsets_s" in arrays:
        recording.seizures = [(onset, onset) for onset in arrays["onsets_s"].astype(float).tolist()]
    return recording


def _label_text(value: Any) -> str | None:
    """1 and 1.0 are one label."""
    return None if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def _kaya(source: Source) -> tuple[np.ndarray, np.ndarray, list[str], float]:
    from scipy.io import loadmat

    with confined.unreadable(NO_KAYA):
        file = loadmat(source.path, appendmat=False, variable_names=["o"], simplify_cells=True)
        stored = file["o"]
        data, markers = np.asarray(stored["data"], np.float32), np.ravel(stored["marker"])
        names, rate = [canonical_name(str(x)) for x in stored["chnames"]], float(stored["sampFreq"])
        if data.shape != (len(markers), len(names)) or markers.dtype.kind not in "iuf":
            raise ValueError
        return data, markers, names, rate


def read_kaya(source: Source) -> Recording:
    """Read a five-finger .mat recording, with each marker labelled as its finger."""
    data, markers, names, rate = confined.call(_kaya, source)
    # The last channel spikes at each cue, and is no EEG.
    recording = from_array(source.name, names[:-1], rate, data.T[:-1])
    fingers = {str(number): finger for number, finger in enumerate(FINGERS, 1)}
    events = find_events(source, markers, rate)
    recording.events = [x._replace(label=fingers[x.marker]) for x in events if x.marker in fingers]
    return recording
