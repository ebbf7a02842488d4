"""The default motor model as one would run it with MNE and pyRiemann: `peer.py MODEL FILE...`

MODEL is the model's folder. It prints the label of each trial. MNE's filters stand in for the
projection on sinusoids, so a few labels differ.
"""

import json
import sys
from pathlib import Path

import mne
import numpy as np
from pyriemann.estimation import Covariances
from pyriemann.geometry.base import invsqrtm, logm
from safetensors.numpy import load_file

BANDS, STRETCHES = ((7, 11), (10, 14), (14, 22), (20, 32), (8, 30)), 3
mne.set_log_level("error")
folder = Path(sys.argv[1])
config = json.loads((folder / "manifest.json").read_text())["config"]
preprocessing, weights = config["preparation"], load_file(folder / "weights.safetensors")
eye = np.eye(len(preprocessing["channels"]))


def features(epochs: mne.Epochs) -> np.ndarray:
    found = []
    for band in BANDS:
        data = (
            epochs.copy().filter(*band, method="iir").crop(preprocessing["start"], None).get_data()
        )
        parts = [*np.array_split(data, STRETCHES, -1), data]
        found.append(np.stack([Covariances().transform(part) for part in parts], 1))
    return np.stack(found, 1)


def power(matrices: np.ndarray) -> np.ndarray:
    return np.trace(matrices, axis1=-2, axis2=-1)[..., None, None] / len(eye)


for path in sys.argv[2:]:
    stored = np.load(path)
    info = mne.create_info([x.upper() for x in stored["ch_names"]], float(stored["sfreq"]), "eeg")
    epochs = mne.EpochsArray(
        stored["X"] * stored["scale_to_volts"], info, tmin=float(stored["tmin_s"])
    )
    every = features(epochs.pick(preprocessing["channels"]))
    for run in np.unique(stored["run"]):
        covariances = every[stored["run"] == run]
        whitening = invsqrtm(
            (covariances / power(covariances)).mean((0, 2), keepdims=True) + 0.1 * eye
        )
        white = whitening @ covariances @ whitening
        logs = logm(white / np.exp(np.log(power(white)).mean((0, 2), keepdims=True)) + 0.5 * eye)
        standard = np.tanh((logs - logs.mean(0)) / logs.std(0) / 2)[..., *np.triu_indices(len(eye))]
        logits = standard.reshape(len(logs), -1) @ weights["weight"] + weights["bias"]
        print(*(config["labels"][best] for best in logits.argmax(1)), sep="\n")
