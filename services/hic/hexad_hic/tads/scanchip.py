"""ScanChIP-P: cluster the bins by the contacts around them, and take long runs as domains."""

import warnings
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

import numpy as np
from sklearn.cluster import DBSCAN, HDBSCAN, KMeans
from sklearn.metrics import pairwise_distances, silhouette_score

from hexad_hic.matrix import bands
from hexad_hic.matrix.bins import MIN_BIN_SIZE
from hexad_hic.tads.schemas import TadOptions

TILE = 100  # bins that are clustered at once
RADII, MAX_CLUSTERS = 20, 15
MIN_DOMAIN_SIZE = 120_000
NOISE = -1


def features(matrix: np.ndarray, kind: str, window: int) -> np.ndarray:
    """Return a feature vector for each bin of a dense tile.

    `window` is in bins; ClusterTAD ignores it.
    """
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
    points: np.ndarray, algorithm: Literal["dbscan", "kmeans", "hdbscan"], min_bins: int
) -> np.ndarray:
    """Return a cluster label for each point, from the parameters with the best silhouette score."""
    distances = pairwise_distances(points)

    def candidates() -> Iterator[np.ndarray]:
        if algorithm == "hdbscan":
            yield HDBSCAN(max(min_bins, 2), metric="precomputed", copy=True).fit_predict(distances)
        elif algorithm == "kmeans":
            for count in range(2, min(len(points) // min_bins, MAX_CLUSTERS) + 1):
                yield KMeans(count, n_init=3, random_state=0).fit_predict(points)
        else:
            ordered = np.sort(distances)
            for core in range(max(min_bins - 1, 2), min(min_bins + 1, len(points)) + 1):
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
        distinct = dict.fromkeys(map(tuple, candidates()))
    return np.array(max(distinct, key=silhouette, default=[NOISE] * len(points)))


def call(counts: np.ndarray, bias: np.ndarray, resolution: int, options: TadOptions) -> list[range]:
    """Call domains as bin ranges, a tile at a time, to avoid a dense chromosome matrix."""
    shortest = options.min_size or (
        MIN_DOMAIN_SIZE if resolution >= MIN_BIN_SIZE else 3 * resolution
    )
    min_bins = max(2, -(-shortest // resolution))
    used, domains, start = np.flatnonzero(bias), list[range](), 0
    while (first := np.searchsorted(used, start)) < len(used):
        start = int(used[first])
        bins = used[first : np.searchsorted(used, start + TILE)]
        found = []
        if len(bins) >= 2 * min_bins:
            matrix = bands.square(counts, start, TILE)[np.ix_(bins - start, bins - start)]
            matrix = matrix / np.outer(bias[bins], bias[bins]).astype(float)
            kind, window = options.features or "clustertad", _window(options.window, len(bins))
            points = features(matrix / matrix.max(initial=1e-30), kind, window)
            labels = cluster(points, options.clustering or "dbscan", min_bins)
            for label, run in groupby(zip(labels, bins, strict=True), lambda pair: pair[0]):
                if label != NOISE and len(members := [at for _, at in run]) >= min_bins:
                    found.append(range(members[0], members[-1] + 1))
        start += TILE
        # The tile's edge may have cut its last domain, so the next tile starts with that.
        if start <= used[-1] and found and found[-1].start >= start - TILE // 2:
            start = found.pop().start
        domains += found
    return domains
