"""Simulated EEG: motor trials, and days with seizures. Run it to make the files in examples/eeg."""

import datetime
import sys
from pathlib import Path

import edfio
import numpy as np
from scipy.signal import lfilter

RATE = 160
CHANNELS = [row + place for row in ("FC", "C", "CP") for place in "531z246"]
ACROSS, DOWN = np.tile(np.arange(-3, 4), 3), np.repeat([1, 0, -1], 7)


def background(random, channels, size):
    """Noise whose power falls with frequency, of about 15 µV."""
    return lfilter([6], [1, -0.92], random.standard_normal((channels, size), np.float32))


def motor_run(seed=0, trials=16, effect=0.35):
    """Microvolts, and cues. Moving a hand quiets the rhythm over the other side of the head."""
    random = np.random.default_rng(seed)
    sides = random.permutation(np.arange(trials) % 2)
    cues = [(2.0 + 5 * n, ["left", "right"][side]) for n, side in enumerate(sides)]
    size = (5 * trials + 2) * RATE
    data = background(random, len(CHANNELS), size)
    for place, label in ((2, "left"), (-2, "right")):
        ring = [1, -2 * 0.97 * np.cos(2 * np.pi * 11 / RATE), 0.97**2]
        rhythm = lfilter([3], ring, random.normal(size=size))
        for onset, _ in (cue for cue in cues if cue[1] == label):
            rhythm[int((onset + 0.3) * RATE) : int((onset + 4) * RATE)] *= effect
        data += np.outer(np.exp(-((ACROSS - place) ** 2 + (DOWN + 0.3) ** 2) / 2.5), rhythm)
    return data, cues


def write_edf(path, data, cues=(), names=CHANNELS, rate=RATE, cue_seconds=4, **header):
    signals = [
        edfio.EdfSignal(row, rate, label=name, physical_dimension="uV", physical_range=(-800, 800))
        for name, row in zip(names, np.asarray(data, float), strict=True)
    ]
    notes = [edfio.EdfAnnotation(onset, cue_seconds, text) for onset, text in cues]
    edfio.Edf(signals, annotations=notes or None, **header).write(path)
    return path


def write_epochs(path, person=1, runs=3, trials=16, effect=0.35, potential=0):
    """`potential` is a slow wave, in microvolts, over the other side of the head."""
    made = [motor_run([person, run], trials, effect) for run in range(runs)]
    cut = [
        (run, label, data[:, int(at * RATE) :][:, : 3 * RATE])
        for run, (data, cues) in enumerate(made, 1)
        for at, label in cues
    ]
    numbers, labels, epochs = map(np.array, zip(*cut, strict=True))
    wave = potential * np.outer(ACROSS / 3, np.sin(np.arange(3 * RATE) * 2 * np.pi / RATE))
    epochs += np.where(labels == "left", -1, 1)[:, None, None] * wave
    more = {"subject": person, "run": numbers, "imagined": numbers % 2 == 0}
    np.savez(path, X=epochs.astype("f4"), y=labels, ch_names=CHANNELS, sfreq=RATE, **more)
    return path


def write_days(folder, hours, seizures, planted, seed=0, names=("F7-T7", "C3-P3"), rate=64, each=6):
    """Files of `each` hours and a summary, as CHB-MIT has them. `seizures` are in hours.

    The background drifts slowly. If `planted`, a rhythm joins it 15 minutes before each seizure.
    """
    folder.mkdir(parents=True, exist_ok=True)
    random, summary, patient = np.random.default_rng(seed), [], f"chb{90 + seed}"
    drift = lfilter([0.02], [1, -0.97], random.normal(size=(len(names), hours * 60)))
    for number, start in enumerate(range(0, hours, each), 1):
        data = background(random, len(names), each * 3600 * rate)
        data *= np.exp(drift[:, start * 60 : (start + each) * 60]).repeat(60 * rate, 1)
        own = [round((at - start) * 3600) for at in seizures if start <= at < start + each]
        for onset in own:
            for first, last, hertz, size in ((-900, 0, 17, 5 * planted), (0, 40, 3, 150)):
                time = np.arange((onset + first) * rate, (onset + last) * rate)
                data[:, time] += size * np.sin(2 * np.pi * hertz * time / rate)
        name, clock = f"{patient}_{number:02}.edf", datetime.time(start % 24)
        write_edf(folder / name, data, (), names, rate, starttime=clock)
        summary += [f"File Name: {name}", f"File Start Time: {clock}"]
        for onset in own:
            summary += [
                f"Seizure Start Time: {onset} seconds",
                f"Seizure End Time: {onset + 40} seconds",
            ]
    (folder / f"{patient}-summary.txt").write_text("\n".join(summary) + "\n")
    return folder


if __name__ == "__main__":
    if sys.argv[1] == "days":
        write_days(Path(sys.argv[2]), 48, [2.5, 9, 15.5, 21, 28, 34.5, 40, 46], planted=True)
    else:
        write_edf(Path(sys.argv[2]), *motor_run(trials=12))
