"""SpliceAI's five-model ensemble. Runs in the peer's environment; nothing learns from its output.

speed FASTA: prints bases a second, without start-up or file handling.
scores IN.npz OUT.npz: [position, (acceptor, donor)] for each array of base codes.
"""

import sys
import time
from importlib.util import find_spec
from pathlib import Path

import keras
import numpy as np

CONTEXT = 5_000
FOLDER = Path(find_spec("spliceai").origin).parent / "models"
MODELS = [keras.models.load_model(FOLDER / f"spliceai{n}.h5", compile=False) for n in range(1, 6)]


def ensemble(codes: np.ndarray, piece: int) -> np.ndarray:
    padded = np.pad(codes, (CONTEXT, CONTEXT + -len(codes) % piece), constant_values=4)
    scores = []
    for start in range(0, len(codes), piece):
        x = np.eye(5, 4, dtype=np.float32)[padded[None, start : start + piece + 2 * CONTEXT]]
        scores.append(np.mean([model.predict_on_batch(x)[0, :, 1:] for model in MODELS], axis=0))
    return np.concatenate(scores)[: len(codes)]


def speed(path: str) -> float:
    """The best of three piece sizes, each after a warm-up, on the first 500,000 bases."""
    text = "".join(Path(path).read_text().split("\n")[1:])[:500_000]
    codes = np.array(["ACGT".find(base) % 5 for base in text.upper()])
    rates = []
    for piece in (50_000, 100_000, 250_000):
        ensemble(codes[:piece], piece)
        start = time.perf_counter()
        ensemble(codes, piece)
        rates.append(len(codes) / (time.perf_counter() - start))
    return max(rates)


if sys.argv[1] == "speed":
    print(speed(sys.argv[2]))
else:
    np.savez(sys.argv[3], **{k: ensemble(v, 25_000) for k, v in np.load(sys.argv[2]).items()})
