"""Simulated contact maps with known domains. Run it to make the files in examples/."""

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


def insulated(strengths, size, depth, random):
    """Counts in which the contacts across each boundary, {bin: strength}, fall by 2**strength.

    All boundaries between two bins count, but together for no more than 2**2.5.
    """
    steps = np.zeros(size)
    steps[list(strengths)] = list(strengths.values())
    crossed, at = np.cumsum(steps), np.arange(size)
    bias = random.lognormal(0, 0.25, size)
    rate = depth * np.outer(bias, bias) / (1 + abs(at[:, None] - at))
    upper = np.triu(random.poisson(rate / 2 ** np.minimum(abs(crossed[:, None] - crossed), 2.5)))
    return upper + np.triu(upper, 1).T


CONTROL = dict.fromkeys([18, 40, 55, 76, 98, 112, 150, 168, 185], 1.2)
TREATED = CONTROL | {40: 0, 76: 2, 131: 1.2, 168: 0.6}


def write_conditions(folder):
    """Two replicates each of CONTROL and of TREATED, which is half as deep."""
    folder.mkdir(parents=True, exist_ok=True)
    random, kinds = np.random.default_rng(0), {"control": (CONTROL, 160), "treated": (TREATED, 80)}
    return [
        write_cool(folder / f"{name}_rep{n}.cool", insulated(strengths, 200, depth, random))
        for name, (strengths, depth) in kinds.items()
        for n in (1, 2)
    ]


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


def write_hicexplorer(path, matrix, bins):
    """HiCExplorer's .h5, compressed with Blosc as its own are. `bins` has chrom, start and end."""
    import h5py
    import hdf5plugin
    from scipy.sparse import csr_array

    upper = csr_array(np.triu(matrix))
    parts = {f"matrix/{x}": getattr(upper, x) for x in ("data", "indices", "indptr", "shape")}
    parts |= {f"intervals/{x}_list": bins[x] for x in ("start", "end")}
    parts["intervals/chr_list"] = np.array(list(bins.chrom), "S")
    with h5py.File(path, "w") as file:
        for name, values in parts.items():
            file.create_dataset(name, data=np.array(values), **hdf5plugin.Blosc("blosclz"))
    return path


def write_series(folder, **shape):
    folder.mkdir(parents=True, exist_ok=True)
    maps, _ = series(**shape)
    return [write_cool(folder / f"day{day}.cool", x) for day, x in enumerate(maps, 1)]


if __name__ == "__main__":
    write_series(Path(sys.argv[1], "hic"), size=200, contrasts=(1.6, 2, 2.4))
    write_conditions(Path(sys.argv[1], "hic-changes"))
