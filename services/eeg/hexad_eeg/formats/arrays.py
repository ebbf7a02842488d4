"""Epochs and rows of features in .npz files."""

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
    from_epochs,
)

MAX_BYTES = 2**32  # bytes of arrays, unpacked
NO_NPZ = (
    "it is not a readable .npz file; "
    "save X, y, ch_names and sfreq with numpy.savez, as numbers and plain strings"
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
    markers, runs, people, sessions = (
        list(map(_label_text, column(key))) for key in ("y", "run", "subject", "session")
    )
    if "flexion" in arrays:
        glove, fingers = arrays["flexion"].astype(float), arrays.get("finger_names", FINGERS)
        if glove.shape[:1] != (count,):
            raise BadInput(f"flexion has the shape {glove.shape}, but X has {count:,} trials")
        glove = (glove - glove.mean(0)) / glove.std(0)
        markers = [str(fingers[row.argmax()]) if row.max() > FLEXED else None for row in glove]
    rows = zip(onsets, markers, runs, people, column("imagined"), sessions, strict=True)
    events = [
        Event(at, marker, 0, None, run or "", person or "", imagined, session=session or "")
        for at, marker, run, person, imagined, session in rows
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
