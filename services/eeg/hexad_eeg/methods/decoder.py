"""Any of the methods, from prepared windows to logits."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from safetensors.numpy import load

from hexad.models.store import Bundle
from hexad.runtime import WEIGHTS, Graph, cores, in_batches, load_graphs
from hexad_eeg.methods import spectra, tangent, wavelets
from hexad_eeg.methods.config import NETWORKS, EegConfig

BATCH = 32  # windows that a network is given at once on a CPU
SAMPLE_BYTES = 400  # of a GPU's memory, for each sample of each channel
# Trials that are re-centred together. With fewer, each is mostly its own mean; a longer run drifts.
MIN_RUN_TRIALS, MAX_RUN_TRIALS = 4, 256


def extract_features(
    windows: np.ndarray, config: EegConfig, past: tangent.Recentring | None = None
) -> np.ndarray:
    """Return the method's features of one run's windows, [window, channel, sample].

    No label is used, so folds can share them. With a `past`, re-centring is causal. A network's
    features are the windows themselves.
    """
    if config.method == "linear" or config.preparation.table:
        return tangent.features(windows, config, past)
    if config.method == "spectra":
        return spectra.features(windows, config.preparation.rate, config.gain_free)
    return wavelets.covariances(windows) if config.method == "wavelets" else windows


def split_run(count: int) -> list[np.ndarray]:
    """Split the indices of a run's trials into near-equal parts of up to MAX_RUN_TRIALS."""
    return np.array_split(np.arange(count), max(-(-count // MAX_RUN_TRIALS), 1))


def _network(config: EegConfig) -> Any:
    from hexad_eeg.methods import networks

    return networks.build(config)


class Decoder:
    """A trained classifier: a network's `graph`, or else the `weights` of a linear model."""

    def __init__(
        self, config: EegConfig, weights: Mapping[str, np.ndarray], graph: Graph | None = None
    ):
        self.config, self.weights, self._graph = config, weights, graph

    @classmethod
    def load(cls, bundle: Bundle, device: str) -> "Decoder":
        """Load a bundle's classifier onto `device`."""
        config = EegConfig.of(bundle)
        if config.method not in NETWORKS:
            return cls(config, load(bundle.read(WEIGHTS)))

        # Never in half precision: the square of 256 microvolts is already past it.
        size = len(config.preparation.channels) * config.preparation.length * SAMPLE_BYTES
        graphs = load_graphs(
            bundle, ["network"], lambda: _network(config), device, cores(), row_bytes=size
        )
        return cls(config, {}, graphs["network"])

    def logits(self, features: np.ndarray) -> np.ndarray:
        """Map the output of `extract_features` to logits, [window, class]."""
        if self._graph:
            return in_batches(self._graph, BATCH, features.astype(np.float32, copy=False))
        if "filters" in self.weights:
            features = wavelets.log_variances(features, self.weights["filters"])
        return features @ self.weights["weight"] + self.weights["bias"]


def probabilities(logits: np.ndarray) -> np.ndarray:
    """Return the softmax over the last axis."""
    exponentials = np.exp(logits - logits.max(-1, keepdims=True), dtype=float)
    return exponentials / exponentials.sum(-1, keepdims=True)
