"""How close a forecast came, beside what can be had for nothing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from hexad_hic.matrix import band as bands

FARTHEST = 35  # bins, for Pearson's correlation
HICREP_FARTHEST, HICREP_BLUR = 40, 5  # bins; at 40 kb these are the paper's
WIDTH = HICREP_FARTHEST + 1
MODEL = "model"


def baselines(given: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """The last map; the mean of up to three at one depth; that blurred over its expected value."""
    latest = [band[:, :WIDTH] for band in given[-3:]]
    mean = np.mean([band * (1e9 / (band.sum() + 1e-30)) for band in latest if band.any()], 0)
    inside = bands.product(bands.covered(mean), WIDTH).astype(np.float32)
    decay = bands.expected(mean, inside)

    def blurred(size: float) -> np.ndarray:
        spread = bands.blur(mean / decay, size, size) / (bands.blur(inside, size, size) + 1e-9)
        return spread * decay * inside

    return {"last": latest[-1], "mean": mean, "blurred": blurred(0.5), "blurred_more": blurred(1)}


def correlations(a: np.ndarray, b: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """At each distance, over the pixels that are counted; NaN where either side is flat."""
    with np.errstate(divide="ignore", invalid="ignore"):
        a, b = ((x - (x * counted).sum(0, float) / counted.sum(0)) * counted for x in (a, b))
        found = (a * b).sum(0) / np.sqrt((a * a).sum(0) * (b * b).sum(0))
    return np.where(counted.sum(0) > 2, found, np.nan)


def hicrep(a: np.ndarray, b: np.ndarray) -> float:
    """The stratum-adjusted correlation of Yang et al. 2017, as the hicrep package computes it."""
    size, off_diagonal = len(a), np.arange(WIDTH) > 0
    to_edge = np.minimum(np.arange(size), np.arange(size)[::-1])
    area = bands.product(HICREP_BLUR + 1 + np.minimum(to_edge, HICREP_BLUR), WIDTH).clip(1)
    a, b = (bands.box(x[:, :WIDTH] * off_diagonal, HICREP_BLUR) / area for x in (a, b))
    counted = ((a != 0) | (b != 0)) & off_diagonal
    weights = (counted.sum(0) + 1) * (counted.sum(0) > 1)
    return float(np.nan_to_num(correlations(a, b, counted)) @ weights / max(weights.sum(), 1))


class Scoreboard:
    """Means over chromosomes, or over forecasts, by the bins that each has in use."""

    def __init__(self) -> None:
        self._rows: dict[str, list[np.ndarray]] = defaultdict(list)
        self._weights: list[int] = []

    def __bool__(self) -> bool:
        return bool(self._weights)

    def add(
        self,
        forecast: np.ndarray,
        given: Sequence[np.ndarray],
        truth: np.ndarray,
        bias: np.ndarray | None = None,
    ) -> None:
        """Bins that are empty in the truth or the last input are left out: they would flatter.

        With a `bias`, every map is balanced by it first.
        """
        forecast = np.hstack([forecast, given[-1][:, forecast.shape[1] : WIDTH]])  # as in a .cool
        maps = [band[:, :WIDTH] for band in (forecast, truth, *given)]
        if bias is not None:
            weights = bands.product(1 / np.where(bias > 0, bias, np.inf), WIDTH)
            maps = [band * weights for band in maps]
        forecast, truth, *given = maps
        usable = bands.covered(truth) & bands.covered(given[-1])
        counted, near = bands.product(usable, WIDTH), np.s_[:, 1 : FARTHEST + 1]
        varies = ~np.isnan(correlations(truth[near], truth[near], counted[near]))
        if not varies.any():
            return
        self._weights.append(int(usable.sum()))
        for name, made in {MODEL: forecast, **baselines(given)}.items():
            by_distance = correlations(made[near], truth[near], counted[near])
            by_distance[varies] = np.nan_to_num(by_distance[varies])  # a flat guess tells nothing
            self._rows[name].append(np.append(by_distance, hicrep(made * counted, truth * counted)))

    def means(self) -> Mapping[str, dict[str, float]]:
        """For the model and each baseline: pearson, hicrep, and pearson_at_D for each distance."""
        found = {}
        for name, rows in self._rows.items():
            *by_distance, scc = np.ma.average(np.ma.masked_invalid(rows), 0, self._weights).tolist()
            known = {f"pearson_at_{d}": x for d, x in enumerate(by_distance, 1) if x is not None}
            found[name] = {"pearson": float(np.mean([*known.values()])), "hicrep": scc, **known}
        return found
