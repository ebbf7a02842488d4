"""A simulated human-sized genome at 10 kb, as a cooler with nested domains."""

from collections.abc import Iterator
from pathlib import Path

import cooler
import numpy as np
import pandas as pd

RESOLUTION, REACH, FAR = 10_000, 400, 40  # FAR contacts of each bin lie beyond REACH bins
MEGABASES = (248, 242, 198, 190, 181, 171, 159, 145, 138, 134, 135, 133, 114, 107, 102, 90, 83, 80)
MEGABASES += (59, 64, 47, 51, 156)


def write_genome(path: Path, share: float = 1, contrast: float = 2, seed: int = 0) -> Path:
    """`share` shortens each chromosome. The domains are the same for every seed."""
    sizes = [round(length * share * 1e6 / RESOLUTION) for length in MEGABASES]
    total, noise = sum(sizes), np.random.default_rng([1, seed])

    def pixels() -> Iterator[pd.DataFrame]:
        origin, layout = 0, np.random.default_rng(0)
        for size in sizes:
            inner = np.cumsum(layout.random(size + REACH) < 1 / 35)
            outer = np.cumsum(layout.random(size + REACH) < 0.4)[inner]
            bias = layout.lognormal(0, 0.2, size + REACH) * (np.arange(size + REACH) < size)
            for first in range(0, size, 2000):
                i = np.arange(first, min(first + 2000, size))[:, None]
                j = i + np.arange(REACH)
                boost = contrast ** (0.6 * (inner[i] == inner[j]) + 0.4 * (outer[i] == outer[j]))
                counts = noise.poisson(100 * bias[i] * bias[j] * boost / (1 + j - i))
                far = np.sort(noise.integers(total, size=(len(i), FAR)))
                kept = (far >= origin + i + REACH) & (np.diff(far, prepend=-1) > 0)
                counts, j = np.hstack([counts, kept]), np.hstack([origin + j, far])
                at = counts.nonzero()
                rows = origin + first + at[0]
                yield pd.DataFrame({"bin1_id": rows, "bin2_id": j[at], "count": counts[at]})
            origin += size

    lengths = pd.Series(sizes, [f"chr{name}" for name in [*range(1, 23), "X"]]) * RESOLUTION
    cooler.create_cooler(str(path), cooler.binnify(lengths, RESOLUTION), pixels(), ordered=True)
    return path
