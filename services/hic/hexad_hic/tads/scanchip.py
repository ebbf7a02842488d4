"""ScanChIP-P: cluster the bins by the contacts around them, and take long runs as domains."""

import warnings
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

import numpy as np
from sklearn.cluster import DBSCAN, HDBSCAN, KMeans
from sklearn.metrics import pairwise_distances, silhouette_score

from hexad_hic.matrix import band as bands
from hexad_hic.matrix.bins import SMALLEST_BIN
from hexad_hic.tads.schemas import Calling

TILE = 100  # bins that are clustered at once
RADII, MOST_CLUSTERS = 20, 15
SHORTEST = 120_000
NOISE = -1


def features(matrix: np.ndarray, kind: str, window: int) -> np.ndarray:
    """A row for each bin. `window` is in bins, and ClusterTAD's is the whole matrix."""
    size = len(matrix)
    if kind == "clustertad":
        return np.hstack([matrix, matrix.T])
    rows = []
    for at in range(size):
        if kind == "cross":  # as near to the middle of its window as the ends allow
            near = np.arange(window) + np.clip(at - window // 2, 0, size - window)
        else:  # read backwards where the window would run off the end
            near = abs(at + np.arange(window) * (1 if at + window <= size else -1))
        whole = kind == "square"
        rows.append(matrix[np.ix_(near, near)] if whole else [matrix[at, near], matrix[near, at]])
    return np.reshape(rows, (size, -1))


def _window(asked: float | None, bins: int) -> int:
    size = asked or 1 / 8
    size = size * bins if 0 < size < 1 else size if size > 0 else bins + size
    return min(max(int(size), 2), bins)


def cluster(
    points: np.ndarray, how: Literal["dbscan", "kmeans", "hdbscan"], fewest: int
) -> np.ndarray:
    """Of the clusterings that are tried, the one with the best silhouette."""
    distances = pairwise_distances(points)

    def tried() -> Iterator[np.ndarray]:
        if how == "hdbscan":
            yield HDBSCAN(max(fewest, 2), metric="precomputed", copy=True).fit_predict(distances)
        elif how == "kmeans":
            for count in range(2, min(len(points) // fewest, MOST_CLUSTERS) + 1):
                yield KMeans(count, n_init=3, random_state=0).fit_predict(points)
        else:
            ordered = np.sort(distances)
            for core in range(max(fewest - 1, 2), min(fewest + 1, len(points)) + 1):
                # From the radius at which one point is a core to that at which all are.
                radii = np.quantile(ordered[:, core - 1], np.linspace(0, 1, RADII)) * 1.001 + 1e-12
                for radius in np.unique(radii):
                    yield DBSCAN(radius, min_samples=core, metric="precomputed").fit_predict(
                        distances
                    )

    def silhouette(labels: tuple[int, ...]) -> float:
        if not 1 < len(set(labels)) < len(labels):
            return -2
        return silhouette_score(distances, labels, metric="precomputed")

    with warnings.catch_warnings(action="ignore"):  # k-means, of points that are all alike
        distinct = dict.fromkeys(map(tuple, tried()))
    return np.array(max(distinct, key=silhouette, default=[NOISE] * len(points)))


def call(counts: np.ndarray, bias: np.ndarray, resolution: int, options: Calling) -> list[range]:
    """A tile at a time, since the features of a whole chromosome would be a dense matrix."""
    shortest = options.min_size or (SHORTEST if resolution >= SMALLEST_BIN else 3 * resolution)
    fewest = max(2, -(-shortest // resolution))
    used, domains, start = np.flatnonzero(bias), list[range](), 0
    while (first := np.searchsorted(used, start)) < len(used):
        start = int(used[first])
        bins = used[first : np.searchsorted(used, start + TILE)]
        found = []
        if len(bins) >= 2 * fewest:
            matrix = bands.square(counts, start, TILE)[np.ix_(bins - start, bins - start)]
            matrix = matrix / np.outer(bias[bins], bias[bins]).astype(float)
            kind, window = options.features or "clustertad", _window(options.window, len(bins))
            points = features(matrix / matrix.max(initial=1e-30), kind, window)
            labels = cluster(points, options.clustering or "dbscan", fewest)
            for label, run in groupby(zip(labels, bins, strict=True), lambda pair: pair[0]):
                if label != NOISE and len(members := [at for _, at in run]) >= fewest:
                    found.append(range(members[0], members[-1] + 1))
        start += TILE
        # The tile's edge may have cut its last domain, so the next tile starts with that.
        if start <= used[-1] and found and found[-1].start >= start - TILE // 2:
            start = found.pop().start
        domains += found
    return domains
