"""The default decoders' accuracy, and what they refuse, on the data in HEXAD_DATA.

python -m benchmarks.eeg.accuracy baselines [SET...]    against CSP with LDA and the tangent space
python -m benchmarks.eeg.accuracy refusals              of real trials, and of what is not EEG
python -m benchmarks.eeg.accuracy formats               one run in several files
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import mne
import numpy as np
from scipy import signal

import hexad
from benchmarks.common import DATA, arguments
from hexad.files import Source
from hexad.scoring.train import train
from hexad_eeg.signal.channels import canonical_name
from tests.support import eeg_files
from tests.support.simulated_eeg import CHANNELS, RATE, write_edf

EEG = DATA / "eeg"
SETS = {
    "physionet": ("eeg-motor", "motor/eegmmidb_epochs/*.npz", {}),
    "2b": ("eeg-motor", "motor/bci4_2b/*.npz", {}),
    "2b-sessions": ("eeg-motor", "motor/bci4_2b/*.npz", {"test_runs": "4,5"}),
    "2a": ("eeg-motor", "motor/bci4_2a/*.npz", {}),
    "ait": ("eeg-motor", "motor/ait_c3c4/*.fif", {"labels": "1:a,2:b"}),
    "2a-finger": ("eeg-finger", "motor/bci4_2a/*.npz", {}),
    "keypress": ("eeg-finger", "finger/bci2_iv_keypress.npz", {}),
}
CAPS = {21: CHANNELS, 3: ["C3", "Cz", "C4"], 2: ["C3", "C4"]}


def baselines(names: list[str]) -> None:
    print(f"{'':28}{'default':>9}{'CSP, LDA':>9}{'tangent':>9}")
    for name in names or SETS:
        recipe, pattern, options = SETS[name]
        files = [Source.of(path) for path in sorted(EEG.glob(pattern))]
        scores = train(recipe, files, "measured", options | {"calibration": []})
        scores = scores.manifest.report.metrics
        for protocol in ("across_people", "within_person"):
            if protocol in scores:
                rivals = (
                    scores.get(f"{x}: {protocol}", scores[x]) for x in ("csp_lda", "tangent_space")
                )
                row = "".join(f"{x:9.1%}" for x in (scores[protocol], *rivals))
                print(f"{name:13}{protocol:15}{row}", flush=True)


def not_eeg(width: int, size: int, random: np.random.Generator) -> dict[str, np.ndarray]:
    """Simulated but for the ECG, which is a real one on every channel."""
    time, white = np.arange(size) / RATE, random.normal(size=(width, size))
    heart = mne.io.read_raw(EEG / "formats/test_1ch.gdf", verbose="error").get_data()[0]
    heart = np.resize(signal.resample_poly(heart / heart.std(), 16, 15), size)
    gains, phases = random.uniform(0.5, 1.5, (width, 1)), random.uniform(0, 6, (width, 1))
    spectrum = np.fft.rfft(white) / np.sqrt(np.arange(size // 2 + 1) + 1)
    return {
        "white noise": white,
        "white noise, shared": random.normal(size=(width, width)) @ white,
        "pink noise": np.fft.irfft(spectrum, size),
        "brown noise": signal.lfilter([1], [1, -0.99], white),
        "ECG": gains * heart + 0.01 * white,
        "ECG in noise": gains * heart + 0.2 * white,
        "50 Hz": gains * np.sin(2 * np.pi * 50.02 * time + phases),
        "60 Hz in noise": gains * np.sin(2 * np.pi * 60 * time) + 0.1 * white,
    }


def refusals(folder: Path) -> None:
    model, random = hexad.load("eeg-motor"), np.random.default_rng(2)
    cues = [(2.0 + 4 * n, ["left", "right"][n % 2]) for n in range(15)]
    for width, names in CAPS.items():
        labelled = {}
        for _ in range(4):
            for kind, data in not_eeg(width, 64 * RATE, random).items():
                path = write_edf(folder / "a.edf", 20 * data / data.std(), cues, names)
                trials = model.predict(path)[0].trials
                labelled[kind] = labelled.get(kind, 0) + sum(bool(x.label) for x in trials)
        print(f"{width} channels, labelled of 60 each: {labelled}", flush=True)
    real = {
        "PhysioNet": ("motor/eegmmidb_epochs/*.npz", {}),
        "PhysioNet, 3 channels": ("motor/eegmmidb_epochs/*.npz", {"exclude": "C1,C2,C5,C6,P3,P4"}),
        "BCI IV 2b": ("motor/bci4_2b/*.npz", {}),
        "BCI IV 2b, 2 channels": ("motor/bci4_2b/*.npz", {"exclude": "Cz"}),
        "AIT": ("motor/ait_c3c4/*.fif", {"labels": "1:left,2:right"}),
    }
    for name, (pattern, options) in real.items():
        results = model.predict(sorted(EEG.glob(pattern)), **options)
        trials = [trial for result in results for trial in result.trials]
        scored = [x for x in trials if x.label]
        right = np.mean([x.event in (x.label, str(int(x.label == "right"))) for x in scored])
        print(f"{name}: {len(trials) - len(scored)} of {len(trials)} refused; {right:.1%} right")


def formats(folder: Path) -> None:
    raw = mne.io.read_raw(EEG / "motor/eegmmidb/S001R04.edf", verbose="error")
    names = list(map(canonical_name, raw.ch_names))
    data = raw.get_data([names.index(name.upper()) for name in CHANNELS]) * 1e6
    sides = {"T1": "left", "T2": "right"}
    cues = [
        (x["onset"], sides[x["description"]]) for x in raw.annotations if x["description"] in sides
    ]
    plain, *others = hexad.load("eeg-motor").predict(
        [write_edf(folder / "plain.edf", data, cues), *eeg_files.every_format(folder, data, cues)]
    )
    for result in others:
        pairs = list(zip(plain.trials, result.trials, strict=True))
        same = sum(a.label == b.label for a, b in pairs)
        most = max(abs(a.scores["left"] - b.scores["left"]) for a, b in pairs)
        print(f"{result.id:12} {same} of {len(pairs)} labels the same; scores within {most:.4f}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        os.environ["HEXAD_HOME"] = scratch
        match arguments():
            case ["baselines", *names] if set(names) <= set(SETS):
                baselines(names)
            case ["refusals"]:
                refusals(Path(scratch))
            case ["formats"]:
                formats(Path(scratch))
            case _:
                sys.exit(__doc__)
