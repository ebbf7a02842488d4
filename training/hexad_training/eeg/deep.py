"""Fit the published networks."""

import copy
import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn import functional

from hexad.models.store import Bundle
from hexad.runtime import load_weights, torch_graph
from hexad_eeg.methods import networks
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import Decoder
from hexad_training.common.export import export
from hexad_training.common.trainer import Trainer
from hexad_training.eeg.cleaning import ica_projection
from hexad_training.eeg.data import Trials
from hexad_training.eeg.splits import Method

BATCH, EPOCHS = 32, 40
CUT_SHARE, CUT_SIDE = 0.35, 2  # spatial dropout: of the sub-epochs, and in cells of the raster


class NetworkDecoder(Decoder):
    """A decoder that keeps its Torch `module`, so that it can be fine-tuned and exported."""

    def __init__(self, config: EegConfig, module: Any) -> None:
        super().__init__(config, {}, torch_graph(module["network"]))
        self.module = module

    @classmethod
    def of(cls, bundle: Bundle, config: EegConfig) -> "NetworkDecoder":
        """Load a bundle's network in Torch."""
        load_weights(bundle, module := networks.build(config))
        return cls(config, module)

    def files(self, example: np.ndarray) -> dict[str, bytes]:
        """Return the bundle's weights and ONNX graph, checked on `example` windows."""
        return export(self.module, {"network": [example.astype(np.float32)]})


def initial_module(config: EegConfig, prior: Decoder | None, seed: int) -> Any:
    """Return a copy of the `prior` network, or else a newly initialised one."""
    torch.manual_seed(seed)
    return (
        copy.deepcopy(prior.module) if isinstance(prior, NetworkDecoder) else networks.build(config)
    )


def fit(
    trainer: Trainer,
    module: Any,
    logits_of: Callable[[np.ndarray, np.random.Generator], Tensor],
    draw: Callable[[np.random.Generator], np.ndarray],
    y: np.ndarray,
    identity: bytes,
    steps: int,
    rate: float,
) -> None:
    """Train by cross-entropy on the rows that `draw` samples.

    `identity` names the fold's checkpoint.
    """

    def loss(random: np.random.Generator, _: int) -> Tensor:
        rows = draw(random)
        return functional.cross_entropy(logits_of(rows, random), trainer.tensor(y[rows]))

    trainer.fit(f"fit-{hashlib.sha256(identity).hexdigest()[:8]}", module, loss, steps, rate, 0.05)


def spatial_dropout(count: int, frames: int, random: np.random.Generator) -> np.ndarray:
    """[sub-epoch, frame, cell]: in some sub-epochs, each frame loses a square of its own."""
    corners = random.integers(networks.SIDE - CUT_SIDE + 1, size=(2, count, frames, 1))
    rows, columns = ((x := np.arange(networks.SIDE) - corners) >= 0) & (x < CUT_SIDE)
    cut = (rows[..., None] & columns[..., None, :]).reshape(count, frames, -1)
    return (~(cut & (random.random((count, 1, 1)) < CUT_SHARE))).astype(np.float32)


def similar_source_trials(windows: np.ndarray, own: np.ndarray, source: np.ndarray) -> np.ndarray:
    """The source trials in the one of two k-means clusters that holds most of a person's own."""
    power = np.log(windows[np.concatenate([own, source])].var(-1) + 1e-12)
    clusters = KMeans(2, n_init=3, random_state=0).fit_predict(power)
    return source[clusters[len(own) :] == np.bincount(clusters[: len(own)]).argmax()]


class NetworkMethod(Method):
    """Trains cnn3d-gru or conv-transformer, for up to `steps` steps a fit."""

    def __init__(
        self, trials: Trials, config: EegConfig, trainer: Trainer, steps: int, ica: bool
    ) -> None:
        super().__init__(trials, config)
        self._trainer, self._steps, self._ica = trainer, steps, ica
        self._raster = config.method == "cnn3d-gru"

    def fit(
        self, rows: np.ndarray, prior: Decoder | None, source: np.ndarray | None = None
    ) -> Decoder:
        """Train on `rows`, or fine-tune `prior`; cnn3d-gru mixes in similar `source` trials."""
        trainer, windows = self._trainer, self.features
        network = (module := initial_module(self.config, prior, trainer.seed))["network"]
        if self._ica and not prior:
            cleaning = ica_projection(windows, rows, self.config.preparation.channels)
            network.cleaning.copy_(torch.tensor(cleaning))
        others = (
            similar_source_trials(windows, rows, source)
            if self._raster and source is not None
            else rows
        )

        def draw(random: np.random.Generator) -> np.ndarray:
            halves = (x if len(x) else rows for x in (rows, others))
            return np.concatenate([random.choice(x, BATCH // 2) for x in halves])

        def logits_of(drawn: np.ndarray, random: np.random.Generator) -> Tensor:
            if not self._raster:
                return network(trainer.tensor(windows[drawn]))
            x = network.standardised(trainer.tensor(windows[drawn]))
            starts = random.choice(network.starts, BATCH)
            subepochs = torch.stack(
                [x[n, :, at : at + network.subepoch_length] for n, at in enumerate(starts)]
            )
            return network.classify_subepochs(
                subepochs, trainer.tensor(spatial_dropout(BATCH, network.subepoch_length, random))
            )

        steps = min(-(-EPOCHS * len(rows) // BATCH), self._steps)
        identity = rows.tobytes() + (b"" if source is None else b"+" + source.tobytes())
        rate = (2e-3 if self._raster else 5e-4) / (3 if prior else 1)
        fit(trainer, module, logits_of, draw, self.trials.y, identity, steps, rate)
        return NetworkDecoder(self.config, module)

    def files(self, fitted: Decoder) -> dict[str, bytes]:
        """Return the bundle's weights and ONNX graph."""
        assert isinstance(fitted, NetworkDecoder)
        return fitted.files(self.features[:3])
