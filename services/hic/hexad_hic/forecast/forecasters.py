"""The two forecasting methods, on one chromosome's diagonal bands."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hexad.models.store import Bundle
from hexad.runtime import Graph, cores, in_batches, load_graphs
from hexad.runtime.device import accelerated
from hexad_hic.forecast import layers
from hexad_hic.forecast.config import BLOCKS, DESIGN, BlendConfig, FlowConfig
from hexad_hic.matrix import bands
from hexad_hic.matrix.bias import count_unit
from hexad_hic.matrix.maps import chunks

Bands = Sequence[np.ndarray]
MIN_BINS = 5  # a contig with fewer covered bins is copied
MAX_OBSERVED_OVER_EXPECTED = 20  # DMVFN's input is clipped here
ANCHOR_BLUR, DEPTH_DIAGONAL = 8, 20  # bins: the scale that is anchored, and where depth is stated
BLOCK_BYTES, PIXEL_BYTES = 8e3, 300  # GPU memory per gate row and per patch pixel


class Forecaster(ABC):
    """A method that predicts a chromosome's next bands from its earlier ones."""

    inputs: int  # how many of the latest maps it uses
    width: int  # diagonals that an input band must have
    reach: int  # diagonals that it forecasts
    anchor_depth: float | None = None

    def forecast(self, history: Bands, times: Sequence[float], targets: Sequence[float]) -> Bands:
        """Return a band of expected counts, [bin, reach], for each time in `targets`.

        `history` has a band, [bin, width or more], for each of `times`. Each forecast is scaled to
        the last map's sum on every diagonal, and is zero in that map's empty bins.
        """
        last = history[-1][:, : self.reach]
        valid_bins = bands.covered(history[-1])
        if valid_bins.sum() < MIN_BINS:
            return [last for _ in targets]
        # Skip the empty bins at both ends.
        first, stop = valid_bins.argmax(), len(valid_bins) - valid_bins[::-1].argmax()
        latest = [band[first:stop, : self.width] for band in history[-self.inputs :]]
        valid_pixels = bands.product(valid_bins, self.reach)
        forecasts = []
        for shape in self.unscaled_forecast(latest, times[-self.inputs :], targets):
            band = np.zeros_like(last)
            band[first:stop] = shape + 1e-6
            band = _scaled(band * valid_pixels, last)
            if self.anchor_depth:
                band = _scaled(anchored(band, last, self.anchor_depth), last)
            forecasts.append(band)
        return forecasts

    @abstractmethod
    def unscaled_forecast(
        self, history: Bands, times: Sequence[float], targets: Sequence[float]
    ) -> Bands:
        """Return a band for each target time, right up to one factor per diagonal."""


def _scaled(band: np.ndarray, like: np.ndarray) -> np.ndarray:
    return band * (like.sum(0, float) / (band.sum(0, float) + 1e-30)).astype(band.dtype)


def anchored(forecast: np.ndarray, last: np.ndarray, half_depth: float) -> np.ndarray:
    """Move a forecast's broad structure towards the last map's, the more so the deeper that is.

    A deep map has no noise to remove at that scale, and there the network's guesses at a trend do
    more harm than good. It goes halfway at `half_depth` contacts in a pixel of DEPTH_DIAGONAL.
    """
    decay = bands.expected(last := last / np.float32(count_unit(last)), forecast > 0)
    depth, forecast = float(decay[DEPTH_DIAGONAL]), _scaled(forecast, last)
    known, made = (bands.blur(x / decay, ANCHOR_BLUR, ANCHOR_BLUR) + 0.05 for x in (last, forecast))
    return forecast * (known / made) ** (depth / (depth + half_depth))


class BlendForecaster(Forecaster):
    """The default: a learned, per-pixel weighting of the last maps' layers (see `layers`)."""

    inputs = 3

    def __init__(self, gates: Graph, reach: int, workers: int, anchor_depth: float | None) -> None:
        self._gates, self._workers, self.anchor_depth = gates, workers, anchor_depth
        self.width = self.reach = reach

    def unscaled_forecast(
        self, inputs: Bands, times: Sequence[float], targets: Sequence[float]
    ) -> Bands:
        """Run the gates on chunks of rows in parallel; return a band for each target."""
        from hexad.runtime.parallel import parallel_map

        decomposed = layers.History([band / np.float32(count_unit(band)) for band in inputs])
        forecasts = [np.zeros_like(inputs[-1]) for _ in targets]

        def fill(rows: tuple[int, int]) -> None:
            pixels, context = decomposed.features(*rows)
            for band, target in zip(forecasts, targets, strict=True):
                timed = layers.at_time(context, times, target).reshape(-1, layers.CONTEXT_FEATURES)
                flat = pixels.reshape(len(timed), layers.BLOCK, layers.PIXEL_FEATURES)
                logs = in_batches(self._gates, 512, flat, timed)
                logs = logs.reshape(pixels.shape[:3]).transpose(0, 2, 1).reshape(-1, self.width)
                band[slice(*rows)] = np.exp(logs[: rows[1] - rows[0]].clip(-12, 12))

        list(parallel_map(fill, chunks(0, len(forecasts[0]), 768), self._workers))
        return forecasts


class DmvfnForecaster(Forecaster):
    """DMVFN on overlapping patches. It ignores the times: each step is as long as the last."""

    inputs = 2

    def __init__(
        self, graphs: Mapping[str, Graph], config: FlowConfig, workers: int, batch: int
    ) -> None:
        self._router, *self._blocks = (graphs[name] for name in config.graphs)
        self._used, self._workers, self._batch = math.ceil(config.share * BLOCKS), workers, batch
        self.width, self.reach = config.patch, config.patch // 2

    def unscaled_forecast(
        self, history: Bands, times: Sequence[float], targets: Sequence[float]
    ) -> Bands:
        """Predict each patch autoregressively, and average the overlaps into a band per target."""
        from hexad.runtime.parallel import parallel_map

        patch, stride, size = self.width, self.width // 3, len(history[0])
        frames = [np.pad(observed_over_expected(band), ((stride, 0), (0, 0))) for band in history]
        # A Hann taper weights each patch, so that overlaps leave no seams.
        taper = bands.product(np.hanning(patch + 2)[1:-1].astype(np.float32), self.reach)
        sums = np.zeros((len(targets) + 1, size + stride + patch, self.reach), np.float32)

        def run(starts: range) -> list[np.ndarray]:
            pair = np.array([[bands.square(x, start, patch) for x in frames] for start in starts])
            forecasts = []
            for _ in targets:
                forecasts.append(self.next_frames(pair))
                pair = np.stack([pair[:, 1], forecasts[-1]], 1)
            return forecasts

        starts = range(0, size + 1, stride)
        batches = [starts[slice(*span)] for span in chunks(0, len(starts), self._batch)]
        for batch, steps in zip(batches, parallel_map(run, batches, self._workers), strict=True):
            for index, start in enumerate(batch):
                forecasts = [bands.from_dense(step[index], self.reach) * taper for step in steps]
                sums[:, start : start + patch] += [*forecasts, taper]
        *totals, weight = sums[:, stride : stride + size]
        return [total / (weight + 1e-12) for total in totals]

    def next_frames(self, pairs: np.ndarray) -> np.ndarray:
        """Map frame pairs, [patch, 2, side, side], to symmetric next frames, [patch, side, side].

        Each patch runs only through the blocks that the router scores highest for it.
        """
        ranks = np.argsort(-self._router(pairs), kind="stable").argsort()
        state = initial_state(pairs)
        for block, runs in zip(self._blocks, (ranks < self._used).T, strict=True):
            if runs.all():
                state = block(state)
            elif runs.any():
                state[runs] = block(state[runs])
        return (state[:, -1] + state[:, -1].transpose(0, 2, 1)) / 2


def observed_over_expected(band: np.ndarray) -> np.ndarray:
    """Return a band's clipped observed/expected, so that warping leaves the decay in place."""
    valid_pixels = bands.product(bands.covered(band), band.shape[1])
    return np.minimum(
        band * (valid_pixels.sum(0) / (band.sum(0, float) + 1e-30)),
        MAX_OBSERVED_OVER_EXPECTED,
        dtype="f4",
    )


def initial_state(pairs: np.ndarray) -> np.ndarray:
    """Return the first block's input for frame pairs: zero flow, and the mean of both frames."""
    zero_flow = np.zeros_like(pairs, shape=(len(pairs), 5, *pairs.shape[2:]))
    return np.concatenate([pairs, pairs, zero_flow, pairs.mean(1, keepdims=True)], 1)


class ForecastModel:
    """A bundle's config and networks. Each runs on one thread, and cores split the map."""

    def __init__(self, bundle: Bundle, device: str) -> None:
        config = bundle.config(DESIGN)
        self.config = (FlowConfig if config["method"] == "dmvfn" else BlendConfig).model_validate(
            config
        )
        names, size = ["gates"], BLOCK_BYTES
        if isinstance(self.config, FlowConfig):
            names, size = self.config.graphs, PIXEL_BYTES * self.config.patch**2
        self.graphs = load_graphs(
            bundle, names, lambda: network(self.config), device, 1, row_bytes=size, half=["gates"]
        )
        self._on_gpu = accelerated(device)

    def forecaster(self, reach: int) -> Forecaster:
        """Return the bundle's method.

        The default forecasts `reach` diagonals, DMVFN half a patch.
        """
        if isinstance(self.config, BlendConfig):
            return BlendForecaster(self.graphs["gates"], reach, cores(), self.config.anchor_depth)
        return DmvfnForecaster(
            self.graphs, self.config, *((1, 256) if self._on_gpu else (cores(), 4))
        )


def network(config: BlendConfig | FlowConfig) -> Any:
    """Build the untrained Torch modules for a config."""
    from hexad_hic.forecast import dmvfn, gates

    if isinstance(config, FlowConfig):
        return dmvfn.Dmvfn(config)
    return gates.build(config.members, config.hidden)
