"""The two methods, on one chromosome's bands."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hexad.models.store import Bundle
from hexad.runtime import Graph, cores, in_batches, load_graphs
from hexad.runtime.device import accelerated
from hexad_hic.forecast import layers
from hexad_hic.forecast.config import BLOCKS, DESIGN, Blend, Flow
from hexad_hic.matrix import band as bands
from hexad_hic.matrix.bias import unit
from hexad_hic.matrix.maps import chunks

Bands = Sequence[np.ndarray]
FEWEST_BINS = 5  # a contig with fewer in use is copied
HIGHEST = 20  # times its expected value; DMVFN sees no pixel above this
BLOCK_BYTES, PIXEL_BYTES = 8e3, 300  # of a GPU's memory: for a row of the gates, and in a patch


class Forecaster(ABC):
    inputs: int  # how many of the latest maps it looks at
    width: int  # the least, of the bands that it is given
    reach: int  # of those that it returns

    def forecast(self, given: Bands, times: Sequence[float], targets: Sequence[float]) -> Bands:
        """At each distance a forecast has the last map's contacts, and none in its empty bins."""
        last = given[-1][:, : self.reach]
        usable = bands.covered(given[-1])
        if usable.sum() < FEWEST_BINS:
            return [last for _ in targets]
        # Bins before the first contact and after the last would only be work.
        first, stop = usable.argmax(), len(usable) - usable[::-1].argmax()
        latest = [band[first:stop, : self.width] for band in given[-self.inputs :]]
        inside = bands.product(usable, self.reach)
        made = []
        for shape in self.shapes(latest, times[-self.inputs :], targets):
            band = np.zeros_like(last)
            band[first:stop] = shape + 1e-6
            band *= inside
            made.append(
                band * (last.sum(0, float) / (band.sum(0, float) + 1e-30)).astype(band.dtype)
            )
        return made

    @abstractmethod
    def shapes(self, given: Bands, times: Sequence[float], targets: Sequence[float]) -> Bands:
        """The contacts at each target time, but for a factor at each distance."""


class BlendForecaster(Forecaster):
    inputs = 3

    def __init__(self, gates: Graph, reach: int, workers: int) -> None:
        self._gates, self._workers = gates, workers
        self.width = self.reach = reach

    def shapes(self, given: Bands, times: Sequence[float], targets: Sequence[float]) -> Bands:
        from hexad.runtime.parallel import parallel_map

        history = layers.History([band / np.float32(unit(band)) for band in given])
        made = [np.zeros_like(given[-1]) for _ in targets]

        def fill(rows: tuple[int, int]) -> None:
            pixels, context = history.features(*rows)
            for band, target in zip(made, targets, strict=True):
                timed = layers.at_time(context, times, target).reshape(-1, layers.CONTEXT)
                flat = pixels.reshape(len(timed), layers.BLOCK, layers.PIXEL)
                logs = in_batches(self._gates, 512, flat, timed)
                logs = logs.reshape(pixels.shape[:3]).transpose(0, 2, 1).reshape(-1, self.width)
                band[slice(*rows)] = np.exp(logs[: rows[1] - rows[0]].clip(-12, 12))

        list(parallel_map(fill, chunks(0, len(made[0]), 768), self._workers))
        return made


class DmvfnForecaster(Forecaster):
    """DMVFN on overlapping patches. Its steps are as long as the last, whatever the times."""

    inputs = 2

    def __init__(self, graphs: Mapping[str, Graph], design: Flow, workers: int, batch: int) -> None:
        self._router, *self._blocks = (graphs[name] for name in design.graphs)
        self._used, self._workers, self._batch = math.ceil(design.share * BLOCKS), workers, batch
        self.width, self.reach = design.patch, design.patch // 2

    def shapes(self, given: Bands, times: Sequence[float], targets: Sequence[float]) -> Bands:
        from hexad.runtime.parallel import parallel_map

        patch, stride, size = self.width, self.width // 3, len(given[0])
        frames = [np.pad(over_expected(band), ((stride, 0), (0, 0))) for band in given]
        # A patch's say fades towards its edges, so that no seam shows where the next takes over.
        say = bands.product(np.hanning(patch + 2)[1:-1].astype(np.float32), self.reach)
        sums = np.zeros((len(targets) + 1, size + stride + patch, self.reach), np.float32)

        def run(starts: range) -> list[np.ndarray]:
            pair = np.array([[bands.square(x, start, patch) for x in frames] for start in starts])
            made = []
            for _ in targets:
                made.append(self.next_frames(pair))
                pair = np.stack([pair[:, 1], made[-1]], 1)
            return made

        starts = range(0, size + 1, stride)
        batches = [starts[slice(*span)] for span in chunks(0, len(starts), self._batch)]
        for batch, steps in zip(batches, parallel_map(run, batches, self._workers), strict=True):
            for index, start in enumerate(batch):
                made = [bands.of_square(step[index], self.reach) * say for step in steps]
                sums[:, start : start + patch] += [*made, say]
        *totals, weight = sums[:, stride : stride + size]
        return [total / (weight + 1e-12) for total in totals]

    def next_frames(self, pairs: np.ndarray) -> np.ndarray:
        """Each patch goes through the blocks that the router likes best for it, and no others."""
        ranks = np.argsort(-self._router(pairs), kind="stable").argsort()
        state = first_state(pairs)
        for block, runs in zip(self._blocks, (ranks < self._used).T, strict=True):
            if runs.all():
                state = block(state)
            elif runs.any():
                state[runs] = block(state[runs])
        return (state[:, -1] + state[:, -1].transpose(0, 2, 1)) / 2


def over_expected(band: np.ndarray) -> np.ndarray:
    """DMVFN's frames. Moving these pixels does not move the decay with distance."""
    inside = bands.product(bands.covered(band), band.shape[1])
    return np.minimum(band * (inside.sum(0) / (band.sum(0, float) + 1e-30)), HIGHEST, dtype="f4")


def first_state(pairs: np.ndarray) -> np.ndarray:
    """What DMVFN's first block is given: no flow, and the mean of both frames."""
    still = np.zeros_like(pairs, shape=(len(pairs), 5, *pairs.shape[2:]))
    return np.concatenate([pairs, pairs, still, pairs.mean(1, keepdims=True)], 1)


class Loaded:
    """A bundle's networks. Each core runs its own piece of a map, which beats sharing each."""

    def __init__(self, bundle: Bundle, device: str) -> None:
        config = bundle.config(DESIGN)
        self.design = (Flow if config["method"] == "dmvfn" else Blend).model_validate(config)
        names, size = ["gates"], BLOCK_BYTES
        if isinstance(self.design, Flow):
            names, size = self.design.graphs, PIXEL_BYTES * self.design.patch**2
        self.graphs = load_graphs(
            bundle, names, lambda: network(self.design), device, 1, row_bytes=size, half=["gates"]
        )
        self._on_gpu = accelerated(device)

    def forecaster(self, reach: int) -> Forecaster:
        if isinstance(self.design, Blend):
            return BlendForecaster(self.graphs["gates"], reach, cores())
        return DmvfnForecaster(
            self.graphs, self.design, *((1, 256) if self._on_gpu else (cores(), 4))
        )


def network(design: Blend | Flow) -> Any:
    from hexad_hic.forecast import dmvfn, gates

    if isinstance(design, Flow):
        return dmvfn.Dmvfn(design)
    return gates.build(design.members, design.hidden)
