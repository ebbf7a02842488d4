"""The eeg service's time and memory.

python -m benchmarks.eeg.speed trials EPOCHS.npz...     eeg-motor against MNE with pyRiemann
python -m benchmarks.eeg.speed swarm EPOCHS.npz...      the swarm against a scikit-learn loop
python -m benchmarks.eeg.speed day                      a simulated day of 23 channels
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import HERE, HEXAD, arguments, serving, timed
from hexad.files import Source
from hexad.models.store import Store
from hexad.recipe import TrainingJob


def output_of(*command: object) -> tuple[float, list[str]]:
    start = time.perf_counter()
    out = subprocess.run(list(map(str, command)), capture_output=True, check=True, text=True).stdout
    return time.perf_counter() - start, out.splitlines()


def trials(paths: list[str]) -> None:
    truth = [["left", "right"][y] for path in paths for y in np.load(path)["y"]]
    folder, score = Store().locate("eeg-motor"), [HEXAD, "score", "eeg-motor", *paths]
    runs = {
        "MNE with pyRiemann": output_of(sys.executable, HERE / "eeg" / "peer.py", folder, *paths)
    }
    runs["hexad score"] = output_of(*score)
    with serving("eeg") as (url, _):
        runs["hexad score --url"] = output_of(*score, "--url", url)
    for name, (seconds, lines) in runs.items():
        if name.startswith("hexad"):
            lines = [trial["label"] for line in lines for trial in json.loads(line)["trials"]]
        right, ratio = np.mean(np.array(lines) == truth), runs["MNE with pyRiemann"][0] / seconds
        print(
            f"{name:22}{len(truth) / seconds:7.0f} trials/s {ratio:5.1f} times; {right:.1%} right"
        )


def swarm(paths: list[str]) -> None:
    from sklearn.svm import SVC

    from hexad_training.eeg import swarm as ours
    from hexad_training.eeg.recipes import SwarmRecipe

    def loop(folds: list[ours.Fold], _: int) -> ours.Fitness:
        def one(mask: np.ndarray) -> float:
            svm = SVC(kernel="linear", C=ours.SVM_C)
            return np.mean([svm.fit(a[:, mask], y).score(b[:, mask], z) for a, y, b, z in folds])

        return lambda masks: np.array(list(map(one, masks)))

    recipe, rows = SwarmRecipe(), {"Hexad": [], "scikit-learn": []}
    judges, search = {"Hexad": ours.held_out_accuracy, "scikit-learn": loop}, ours.search
    for path in paths:
        job, options = (
            TrainingJob("swarm", [Source.of(path)], None, "cpu", Path()),
            recipe.options(),
        )
        method = recipe.make_method(*recipe.read(job, options), job, options)
        early = method.trials.runs < 0.6 * len(set(method.trials.runs))
        for name, judge in judges.items():

            def clocked(*arguments: object, name: str = name) -> np.ndarray:
                start, mask = time.perf_counter(), search(*arguments)
                rows[name].append([time.perf_counter() - start])
                return mask

            ours.held_out_accuracy, ours.search = judge, clocked
            guess = method.fit(np.flatnonzero(early), None).logits(method.features[~early])
            rows[name][-1].append(np.mean(guess.argmax(1) == method.trials.y[~early]))
    for name, found in rows.items():
        print(
            "{:14}{:7.2f} s a search; {:.1%} right on the later runs".format(
                name, *np.mean(found, 0)
            )
        )


def day(folder: Path) -> None:
    # In a process of its own: a child's peak memory starts at its parent's.
    make = "import pathlib, sys, support.simulated_eeg as s; names = [*s.CHANNELS, 'T7', 'T8']; "
    make += (
        "s.write_days(pathlib.Path(sys.argv[1]), 24, [2.5, 9, 15.5, 21], True, 0, names, 256, 24)"
    )
    subprocess.run([sys.executable, "-c", make, folder], cwd=HERE.parent / "tests", check=True)
    os.environ["HEXAD_HOME"], (recording,) = str(folder / "home"), folder.glob("*.edf")
    commands = {
        "train eeg-seizure": ["train", "eeg-seizure", folder, "--name", "day"],
        "score with it": ["score", "day", recording],
        "score eeg-motor": ["score", "eeg-motor", recording, "--set", "step=4"],
    }
    for name, command in commands.items():
        print("{:20}{:7.1f} s {:6.0f} MB".format(name, *timed(HEXAD, *command)), flush=True)


if __name__ == "__main__":
    match arguments():
        case ["trials", *paths] if paths:
            trials(paths)
        case ["swarm", *paths] if paths:
            swarm(paths)
        case ["day"]:
            with TemporaryDirectory() as scratch:
                day(Path(scratch))
        case _:
            sys.exit(__doc__)
