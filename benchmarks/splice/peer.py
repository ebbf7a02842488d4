"""SpliceAI's five-model ensemble. Runs in the peer's environment; nothing learns from its output.

speed FASTA: prints bases a second, without start-up or file handling.
scores IN.npz OUT.npz: [position, (acceptor, donor)] for each array of base codes.
variants VCF FASTA GENES: prints variants a second by its own code, then with predict_on_batch.
windows IN.npz OUT.npz: the same for arrays of rows that bring their own 5,000 bases on each side.
"""

import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import keras
import numpy as np

CONTEXT = 5_000
FOLDER = Path(find_spec("spliceai").origin).parent / "models"
MODELS = [keras.models.load_model(FOLDER / f"spliceai{n}.h5", compile=False) for n in range(1, 6)]


def window(codes: np.ndarray) -> np.ndarray:
    x = np.eye(5, 4, dtype=np.float32)[codes[None]]
    return np.mean([model.predict_on_batch(x)[0, :, 1:] for model in MODELS], axis=0)


def ensemble(codes: np.ndarray, piece: int) -> np.ndarray:
    padded = np.pad(codes, (CONTEXT, CONTEXT + -len(codes) % piece), constant_values=4)
    scores = [window(padded[at : at + piece + 2 * CONTEXT]) for at in range(0, len(codes), piece)]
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


def variant_rates(vcf: str, fasta: str, genes: str) -> Iterator[float]:
    """Without start-up. Its code needs two names that setuptools and NumPy have dropped."""
    resources = SimpleNamespace(resource_filename=lambda _, name: str(FOLDER.parent / name))
    resources.get_distribution = lambda _: SimpleNamespace(version="")
    sys.modules["pkg_resources"] = resources
    np.fromstring = lambda text, kind: np.frombuffer(text.encode(), kind)
    from spliceai.utils import Annotator, get_delta_scores

    annotator = Annotator(fasta, genes)
    rows = (line.split("\t") for line in Path(vcf).read_text().splitlines() if line[0] != "#")
    records = [SimpleNamespace(chrom=x[0], pos=int(x[1]), ref=x[3], alts=[x[4]]) for x in rows]
    for _ in range(2):
        get_delta_scores(records[len(records) // 2], annotator, 50, 0)
        start = time.perf_counter()
        scored = sum(len(get_delta_scores(record, annotator, 50, 0)) for record in records)
        yield scored / (time.perf_counter() - start)
        for model in annotator.models:
            model.predict = model.predict_on_batch


if sys.argv[1] == "variants":
    print(*variant_rates(*sys.argv[2:]))
elif sys.argv[1] == "speed":
    print(speed(sys.argv[2]))
elif sys.argv[1] == "windows":
    np.savez(sys.argv[3], **{k: list(map(window, v)) for k, v in np.load(sys.argv[2]).items()})
else:
    np.savez(sys.argv[3], **{k: ensemble(v, 25_000) for k, v in np.load(sys.argv[2]).items()})
