"""Score a forecast, and trivial baselines, by Pearson correlation per diagonal and HiCRep."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from hexad_hic.matrix import bands

PEARSON_MAX_DISTANCE = 35  # bins, for Pearson's correlation
HICREP_MAX_DISTANCE, HICREP_H = 40, 5  # bins; at 40 kb these are the paper's
WIDTH = HICREP_MAX_DISTANCE + 1
MODEL = "model"


def baselines(history: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
    """Return trivial forecasts by name: the last map, a depth-matched mean, and it smoothed."""
    latest = [band[:, :WIDTH] for band in history[-3:]]
    mean = np.mean([band * (1e9 / (band.sum() + 1e-30)) for band in latest if band.any()], 0)
    inside = bands.product(bands.covered(mean), WIDTH).astype(np.float32)
    distance_decay = bands.expected(mean, inside)

    def blurred(size: float) -> np.ndarray:
        smoothed = bands.blur(mean / distance_decay, size, size) / (
            bands.blur(inside, size, size) + 1e-9
        )
        return smoothed * distance_decay * inside

    return {"last": latest[-1], "mean": mean, "blurred": blurred(0.5), "blurred_more": blurred(1)}


def correlations(a: np.ndarray, b: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return Pearson's r on each diagonal of two bands, within `mask`.

    NaN where one is constant.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        a, b = ((x - (x * mask).sum(0, float) / mask.sum(0)) * mask for x in (a, b))
        found = (a * b).sum(0) / np.sqrt((a * a).sum(0) * (b * b).sum(0))
    return np.where(mask.sum(0) > 2, found, np.nan)


def hicrep(a: np.ndarray, b: np.ndarray) -> float:
    """The stratum-adjusted correlation of Yang et al. 2017, as the hicrep package computes it."""
    size, off_diagonal = len(a), np.arange(WIDTH) > 0
    to_edge = np.minimum(np.arange(size), np.arange(size)[::-1])
    area = bands.product(HICREP_H + 1 + np.minimum(to_edge, HICREP_H), WIDTH).clip(1)
    a, b = (bands.box(x[:, :WIDTH] * off_diagonal, HICREP_H) / area for x in (a, b))
    mask = ((a != 0) | (b != 0)) & off_diagonal
    weights = (mask.sum(0) + 1) * (mask.sum(0) > 1)
    return float(np.nan_to_num(correlations(a, b, mask)) @ weights / max(weights.sum(), 1))


class Scoreboard:
    """Accumulates scores over chromosomes or forecasts, weighted by their valid bins."""

    def __init__(self) -> None:
        self._rows: dict[str, list[np.ndarray]] = defaultdict(list)
        self._weights: list[int] = []

    def __bool__(self) -> bool:
        return bool(self._weights)

    def add(
        self,
        forecast: np.ndarray,
        history: Sequence[np.ndarray],
        truth: np.ndarray,
        bias: np.ndarray | None = None,
    ) -> None:
        """Score a forecast band, and the baselines made from `history`, against `truth`.

        Bins that are empty in the truth or the last input are masked, as they would inflate the
        scores. With a `bias` per bin, every map is balanced first.
        """
        forecast = np.hstack([forecast, history[-1][:, forecast.shape[1] : WIDTH]])  # as in a .cool
        maps = [band[:, :WIDTH] for band in (forecast, truth, *history)]
        if bias is not None:
            weights = bands.product(1 / np.where(bias > 0, bias, np.inf), WIDTH)
            maps = [band * weights for band in maps]
        forecast, truth, *history = maps
        valid_bins = bands.covered(truth) & bands.covered(history[-1])
        mask, near = bands.product(valid_bins, WIDTH), np.s_[:, 1 : PEARSON_MAX_DISTANCE + 1]
        varies = ~np.isnan(correlations(truth[near], truth[near], mask[near]))
        if not varies.any():
            return
        self._weights.append(int(valid_bins.sum()))
        for name, predicted in {MODEL: forecast, **baselines(history)}.items():
            by_distance = correlations(predicted[near], truth[near], mask[near])
            by_distance[varies] = np.nan_to_num(by_distance[varies])  # a constant forecast scores 0
            self._rows[name].append(np.append(by_distance, hicrep(predicted * mask, truth * mask)))

    def means(self) -> Mapping[str, dict[str, float]]:
        """For the model and each baseline: pearson, hicrep, and pearson_at_D for each distance."""
        found = {}
        for name, rows in self._rows.items():
            *by_distance, scc = np.ma.average(np.ma.masked_invalid(rows), 0, self._weights).tolist()
            known = {f"pearson_at_{d}": x for d, x in enumerate(by_distance, 1) if x is not None}
            found[name] = {"pearson": float(np.mean([*known.values()])), "hicrep": scc, **known}
        return found
