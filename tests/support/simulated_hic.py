"""Simulated contact maps with known domains. Run it to make the files in examples/hic."""

import sys
from pathlib import Path

import cooler
import numpy as np
import pandas as pd

RESOLUTION = 40_000


def series(size=160, contrasts=(1.8, 2.1, 2.4, 2.7), depth=60, seed=0):
    """Symmetric counts in which domains grow stronger, and the domains' edges in bins."""
    random = np.random.default_rng(seed)
    edges = np.cumsum([0, *random.integers(10, 28, size)])
    edges = [*edges[edges < size - 9], size]
    domain = np.searchsorted(edges, np.arange(size), "right")
    distance = abs(np.arange(size)[:, None] - np.arange(size))
    bias = random.lognormal(0, 0.25, size)
    maps = []
    for contrast in contrasts:
        rate = depth * np.outer(bias, bias) / (1 + distance)
        upper = np.triu(random.poisson(rate * np.where(domain[:, None] == domain, contrast, 1)))
        maps.append(upper + np.triu(upper, 1).T)
    return maps, [int(edge) for edge in edges]


def pixels(matrix):
    rows, columns = np.triu(matrix).nonzero()
    return pd.DataFrame({"bin1_id": rows, "bin2_id": columns, "count": matrix[rows, columns]})


def write_cool(path, matrix, chroms=None, resolution=RESOLUTION, **more):
    """`chroms` gives each chromosome's number of bins."""
    lengths = pd.Series(chroms or {"chr1": len(matrix)}) * resolution
    kind = {"count": float if matrix.dtype.kind == "f" else np.int32}
    bins = cooler.binnify(lengths, resolution)
    cooler.create_cooler(str(path), bins, pixels(matrix), dtypes=kind, **more)
    return path


def write_series(folder, **shape):
    folder.mkdir(parents=True, exist_ok=True)
    maps, _ = series(**shape)
    return [write_cool(folder / f"day{day}.cool", x) for day, x in enumerate(maps, 1)]


if __name__ == "__main__":
    write_series(Path(sys.argv[1]), size=200, contrasts=(1.6, 2, 2.4))
