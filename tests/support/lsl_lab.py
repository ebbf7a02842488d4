"""A lab around `hexad lsl`: `python -m support.lsl_lab FILE [gateway]`, under `loopback.isolated`.

It prints, as JSON, what came of each of its experiments.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from hexad_eeg.lsl.streams import library
from support import HEXAD, serving
from support.simulated_eeg import CHANNELS, RATE, motor_run

DATA, CUES = motor_run(trials=12)
LOST = slice(28 * RATE, 29 * RATE)  # in the sixth trial


def start(*words):
    command = [HEXAD, "lsl", *map(str, words)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def ended(process):
    out, err = process.communicate(timeout=120)
    return {
        "status": process.returncode,
        "out": list(map(json.loads, out.splitlines())),
        "err": err,
    }


def replayed(lsl, path, *more):
    """Decode a replayed file, and listen to the decisions as a feedback program would."""
    decoder = start("decode", "eeg-motor", "--wait", 90, *more)
    (info,) = lsl.resolve_byprop("name", "hexad-decisions", timeout=90)
    (inlet := lsl.StreamInlet(info)).open_stream(30)
    replay, heard = start("replay", path, "--speed", 40, "--wait", 90), []
    while decoder.poll() is None:
        heard += [json.loads(row[0]) for row in inlet.pull_chunk(0.1)[0]]
    return ended(decoder) | {"heard": heard, "replay": ended(replay)}


def own_amplifier(lsl, marker_shift):
    """An amplifier that runs 1% slow, names no channels and loses a second, with numbered cues."""
    eeg = lsl.StreamOutlet(lsl.StreamInfo("amp", "EEG", len(CHANNELS), RATE, "float32", ""))
    cues = lsl.StreamOutlet(lsl.StreamInfo("cues", "Markers", 1, 0, "int32", ""))
    options = "--set", f"rename={','.join(CHANNELS)}", "--set", "labels=1:left,2:right"
    decoder = start("decode", "eeg-motor", "--stream", "amp", "--markers", "cues", *options)
    assert eeg.wait_for_consumers(90)
    times = lsl.local_clock() + 1.01 * np.arange(DATA.shape[1]) / RATE
    for at, side in CUES:
        cues.push_sample([99], times[round(at * RATE)] + marker_shift - 1)
        cues.push_sample([1 + (side == "right")], times[round(at * RATE)] + marker_shift)
    time.sleep(0.3)
    eeg.push_chunk(np.delete(DATA.T, LOST, 0), np.delete(times, LOST).tolist())
    time.sleep(1.5)
    del eeg
    return ended(decoder) | {"cues": [times[round(at * RATE)] for at, _ in CUES]}


if __name__ == "__main__":
    lsl, path = library(), Path(sys.argv[1])
    if sys.argv[2:] == ["gateway"]:
        with serving("eeg") as server:
            found = {"gateway": replayed(lsl, path, "--url", server.url)}
    else:
        found = {"replayed": replayed(lsl, path), "own": own_amplifier(lsl, 0)}
        found["unix time"] = own_amplifier(lsl, 1.7e9)
        found["none"] = ended(start("decode", "eeg-motor", "--wait", 0.1))
    print(json.dumps(found))
