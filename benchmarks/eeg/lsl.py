"""The delay of `hexad lsl decode`, in this machine's process and through a gateway.

python -m benchmarks.eeg.lsl [SECONDS]

A simulated amplifier of 64 channels at 500 Hz pushes a chunk every 20 ms, and a decision is due
every 100 ms. The delay runs from the push that completes a window to the decision's arrival at an
inlet, so it has both hops of LSL in it. It needs Linux's network namespaces, to stay on loopback.
"""

import json
import os
import subprocess
import sys
import threading
import time
from typing import Any

import numpy as np
from scipy.signal import resample_poly

from benchmarks.common import HEXAD, serving
from hexad_eeg.lsl import sessions
from hexad_eeg.lsl.streams import library
from tests.support.loopback import can_isolate, isolated
from tests.support.simulated_eeg import CHANNELS, motor_run

RATE, WIDTH, CHUNK, STEP, WINDOW = 500, 64, 10, 0.1, 2.6
NAMES = [*CHANNELS, *(f"E{n}" for n in range(WIDTH - len(CHANNELS)))]


def simulated(seconds: float) -> np.ndarray:
    data = resample_poly(motor_run(trials=int(seconds // 5) + 1)[0], 25, 8, 1)
    return np.resize(data, (WIDTH, data.shape[1])).T[: round(seconds * RATE)]


def computing(samples: np.ndarray) -> np.ndarray:
    """The processor time of each chunk that gives a decision, which other load hardly changes."""
    found = []
    with sessions.here("eeg-motor") as ask:
        ask({"ch_names": NAMES, "sfreq": RATE, "options": {"step": STEP}})
        for first in range(0, len(samples), CHUNK):
            start = time.process_time()
            if ask({"data": samples[first : first + CHUNK].T.astype("f4", "C")})["trials"]:
                found.append(time.process_time() - start)
    return 1000 * np.array(found)


def delays(lsl: Any, samples: np.ndarray, *more: str) -> np.ndarray:
    info = lsl.StreamInfo("amplifier", "EEG", WIDTH, RATE, "float32", "")
    info.set_channel_labels(NAMES)
    outlet, pushed, heard = lsl.StreamOutlet(info), [], []
    command = [HEXAD, "lsl", "decode", "eeg-motor", "--markers", "none", "--set", f"step={STEP}"]
    with subprocess.Popen([*command, "--idle", "2", *more], stdout=subprocess.DEVNULL) as decoder:
        inlet = lsl.StreamInlet(lsl.resolve_byprop("name", "hexad-decisions", timeout=60)[0])
        inlet.open_stream(30)

        def listen() -> None:
            while decoder.poll() is None:
                if sample := inlet.pull_sample(0.2)[0]:
                    heard.append((time.perf_counter(), json.loads(sample[0])["onset"]))

        (listener := threading.Thread(target=listen)).start()
        outlet.wait_for_consumers(60)
        start, origin = time.perf_counter(), lsl.local_clock()
        for first in range(0, len(samples), CHUNK):
            time.sleep(max(start + (first + CHUNK) / RATE - time.perf_counter(), 0))
            pushed.append(time.perf_counter())
            outlet.push_chunk(samples[first : first + CHUNK], origin + (first + CHUNK) / RATE)
        listener.join()
    return 1000 * np.array(
        [at - pushed[(round((x + WINDOW) * RATE) - 1) // CHUNK] for at, x in heard]
    )


def show(name: str, found: np.ndarray) -> None:
    median, tail = np.percentile(found, [50, 99])
    print(f"{name:20}{len(found)} decisions: median {median:.1f} ms, p99 {tail:.1f} ms", flush=True)


if __name__ == "__main__":
    if sys.argv[-1] != "isolated":
        if not can_isolate():
            sys.exit("liblsl listens on every interface, so this needs `unshare -rn` to work")
        command = isolated(sys.executable, "-m", __spec__.name, *sys.argv[1:], "isolated")
        os.execvp(command[0], command)
    lsl, samples = library(), simulated(float(sys.argv[1] if sys.argv[2:] else 60))
    show("processor time", computing(samples))
    show("in process", delays(lsl, samples))
    with serving("eeg") as (url, _):
        show("through a gateway", delays(lsl, samples, "--url", url))
