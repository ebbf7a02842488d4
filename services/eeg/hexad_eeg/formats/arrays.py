"""Epochs and rows of features in .npz files, and the finger data of Kaya et al. 2018."""

import zipfile
import zlib
from typing import Any

import numpy as np

from hexad.errors import BadInput, TooLarge
from hexad.files import Source
from hexad_eeg.channels import canonical
from hexad_eeg.recording import Event, Recording, marks_of, of_array, of_epochs

LARGEST = 2**32  # bytes of arrays, unpacked
FINGERS = ("thumb", "index", "middle", "ring", "little")
FLEXED = 1  # standard deviations of the glove's reading; below it no finger counts as flexed


def read_npz(source: Source, rate: float | None) -> Recording:
    try:
        with np.load(source.path, allow_pickle=False) as stored:
            if sum(entry.file_size for entry in stored.zip.infolist()) > LARGEST:
                raise TooLarge(f"it unpacks to over {LARGEST >> 30} GB; split it by person or run")
            return _recording(source, {key.lower(): stored[key] for key in stored}, rate)
    except (ValueError, TypeError, EOFError, OSError, zipfile.BadZipFile, zlib.error):
        mend = "save X, y, ch_names and sfreq with numpy.savez, as numbers and plain strings"
        raise BadInput(f"it is not a readable .npz file; {mend}") from None


def _recording(source: Source, arrays: dict[str, Any], rate: float | None) -> Recording:
    if (data := arrays.get("x")) is None or data.ndim not in (2, 3) or data.dtype.kind not in "iuf":
        keys = ", ".join(arrays) or "nothing"
        raise BadInput(f"it needs X, as numbers by trial, channel and sample; it has {keys}")
    data = data[:, None] if data.ndim == 2 else data
    count, width, length = data.shape
    names = arrays.get("ch_names", np.arange(1, width + 1)).astype(str).ravel()
    if len(names) != width or not data.size:
        raise BadInput(f"X has the shape {data.shape}, but there are {len(names)} ch_names")

    def column(*keys: str) -> list[Any]:
        if not (key := next((x for x in keys if x in arrays), None)):
            return [None] * count
        if (values := arrays[key].ravel()).size not in (1, count):
            raise BadInput(f"{key} has {values.size:,} values, but X has {count:,} trials")
        return np.broadcast_to(
            values.astype(str) if values.dtype.kind == "S" else values, count
        ).tolist()

    table = "t_end_s" in arrays or "feature_names" in arrays
    if not (rate := length if table else rate or float(np.ravel(arrays.get("sfreq", 0))[0])):
        raise BadInput("it does not state its sampling rate; add --set sfreq=HZ")
    onsets = column("onset_s", "t_end_s")
    onsets = [n * length / rate if x is None else float(x) for n, x in enumerate(onsets)]
    marks, runs, people = (list(map(_word, column(key))) for key in ("y", "run", "subject"))
    if "flexion" in arrays:
        glove, fingers = arrays["flexion"].astype(float), arrays.get("finger_names", FINGERS)
        glove = (glove - glove.mean(0)) / glove.std(0)
        marks = [str(fingers[row.argmax()]) if row.max() > FLEXED else None for row in glove]
    rows = zip(onsets, marks, runs, people, column("imagined"), strict=True)
    events = [
        Event(at, mark, 0, None, run or "", who or "", how) for at, mark, run, who, how in rows
    ]
    start = 0 if table else float(np.ravel(arrays.get("tmin_s", 0))[0])
    found = of_epochs(source.name, list(map(canonical, names)), rate, data, start, events, table)
    if "scale_to_volts" in arrays:
        read, scale = found.read, np.float32(np.ravel(arrays["scale_to_volts"])[0] * 1e6)
        found.read, found.unit = (lambda *stretch: read(*stretch) * scale), "uV"
    if "onsets_s" in arrays:
        found.seizures = [(onset, onset) for onset in arrays["onsets_s"].astype(float).tolist()]
    return found


def _word(value: Any) -> str | None:
    """1 and 1.0 are one label."""
    return None if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)


def read_kaya(source: Source) -> Recording:
    from scipy.io import loadmat

    try:
        stored = loadmat(source.path, appendmat=False, variable_names=["o"], simplify_cells=True)[
            "o"
        ]
        data, markers = np.asarray(stored["data"], np.float32), np.ravel(stored["marker"])
        names, rate = [canonical(str(x)) for x in stored["chnames"]], float(stored["sampFreq"])
        if data.shape != (len(markers), len(names)):
            raise ValueError
    except Exception:  # SciPy raises every kind
        layout = "a struct o with data (samples by channels), marker, chnames and sampFreq"
        raise BadInput(f"it is not a MATLAB file, saved before version 7.3, of {layout}") from None
    # The last channel spikes at each cue, and is no EEG.
    found = of_array(source.name, names[:-1], rate, data.T[:-1])
    fingers = {str(number): finger for number, finger in enumerate(FINGERS, 1)}
    events = marks_of(markers, rate)
    found.events = [x._replace(label=fingers[x.mark]) for x in events if x.mark in fingers]
    return found
