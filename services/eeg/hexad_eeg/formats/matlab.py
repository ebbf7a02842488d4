"""MATLAB files: those of BNCI Horizon 2020, and the finger data of Kaya et al. 2018."""

from typing import Any

import numpy as np

from hexad import confined
from hexad.files import Source
from hexad_eeg.formats.arrays import FINGERS
from hexad_eeg.signal.channels import canonical_name
from hexad_eeg.signal.events import marker_text
from hexad_eeg.signal.recording import EVENT_BYTES, Event, Recording, find_events, from_array

UNREADABLE = (
    "it is not a MATLAB file, saved before version 7.3, of BNCI's runs (data, with X, trial, y "
    "and fs) or of a struct o with data (samples by channels), marker, chnames and sampFreq"
)
BETWEEN_RUNS = 60  # seconds of a gap that is put between each two
# BNCI's files name no channels, and `trial` is not the cue. Each set's description has both:
# by (channels, Hz), its number, its channels and the seconds from a trial's start to its cue.
BNCI_SETS = {
    (25, 250): (
        "001-2014",
        "Fz FC3 FC1 FCz FC2 FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CP1 CPz CP2 CP4 P1 Pz P2 POz "
        "EOG1 EOG2 EOG3",
        2,
    ),
    (6, 250): ("004-2014", "C3 Cz C4 EOG1 EOG2 EOG3", 3),
    (15, 512): ("002-2014", "", 3),
    (13, 512): ("001-2015", "FC3 FCz FC4 C5 C3 C1 Cz C2 C4 C6 CP3 CPz CP4", 0),
}
SIDES = {"left hand": "left", "right hand": "right"}


def _load(source: Source) -> dict[str, Any]:
    from scipy.io import loadmat

    with source.binary() as content, confined.unreadable(UNREADABLE):
        return loadmat(content, variable_names=["o", "data"], simplify_cells=True)


def read_matlab(source: Source) -> Recording:
    """Read a .mat file in either layout."""
    stored = confined.call(_load, source)
    with confined.unreadable(UNREADABLE):
        return _kaya(source, stored["o"]) if "o" in stored else _bnci(source, stored["data"])


def _kaya(source: Source, stored: dict[str, Any]) -> Recording:
    data, markers = np.asarray(stored["data"], np.float32), np.ravel(stored["marker"])
    names, rate = [canonical_name(str(x)) for x in stored["chnames"]], float(stored["sampFreq"])
    if data.shape != (len(markers), len(names)) or markers.dtype.kind not in "iuf":
        raise ValueError
    # The last channel spikes at each cue, and is no EEG.
    recording = from_array(source.name, names[:-1], rate, data.T[:-1])
    fingers = {str(number): finger for number, finger in enumerate(FINGERS, 1)}
    events = find_events(source, markers, rate)
    recording.events = [x._replace(label=fingers[x.marker]) for x in events if x.marker in fingers]
    return recording


def _bnci(source: Source, stored: Any) -> Recording:
    runs = [stored] if isinstance(stored, dict) else list(stored)
    parts = [np.asarray(run["X"], np.float32).reshape(len(run["X"]), -1) for run in runs]
    (rate,), data = {float(run["fs"]) for run in runs}, np.concatenate(parts).T
    number, layout, delay = BNCI_SETS.get((len(data), round(rate)), ("", "", 0))
    notes = [f"it is read as BNCI {number}, whose cues come {delay} s into each trial"]
    if not number:
        layout = "C3 Cz C4" if len(data) == 3 else ""
        notes = ["each of its trials is taken to start at its cue"]
    names = [str(x) for x in np.ravel(runs[0].get("channels", []))]
    if len(names) != len(data):
        names = layout.split() or [str(n) for n in range(1, len(data) + 1)]
        notes += [f"it names no channels, so they are taken as {', '.join(names)}"] * bool(layout)
    recording = from_array(source.name, list(map(canonical_name, names)), rate, data)
    firsts = np.cumsum([0, *map(len, parts[:-1])])
    starts = firsts / rate + BETWEEN_RUNS * np.arange(len(runs))
    recording.segments, recording.notes = np.stack([starts, firsts], 1), notes
    source.check_unpacked(EVENT_BYTES * sum(np.size(run["trial"]) for run in runs))
    for place, (run, start) in enumerate(zip(runs, starts.tolist(), strict=True), 1):
        trials, classes = np.ravel(run["trial"]), np.ravel(run.get("classes", []))
        labels = {str(n): str(x).strip() for n, x in enumerate(classes, 1)}
        rejected = np.ravel(run.get("artifacts", []))
        rows = zip(
            trials.tolist(),
            map(marker_text, np.ravel(run["y"]).tolist()),
            rejected if rejected.size else np.zeros(len(trials)),
            strict=True,
        )
        recording.events += [
            Event(
                start + (sample - 1) / rate + delay,
                marker,
                label=SIDES.get(label := labels.get(marker, marker), label),
                run=str(place),
                rejected=bool(artefact),
            )
            for sample, marker, artefact in rows
        ]
    return recording
