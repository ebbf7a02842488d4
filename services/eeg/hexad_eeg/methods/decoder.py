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
LONGEST_RUN = 256  # trials that are re-centred together; a longer run drifts


def describe(
    windows: np.ndarray, design: EegConfig, past: tangent.Centre | None = None
) -> np.ndarray:
    """All that can be made of one run's windows without a label, so that folds can share it."""
    if design.method == "linear" or design.preparation.table:
        return tangent.features(windows, design, past)
    if design.method == "spectra":
        return spectra.features(windows, design.preparation.rate)
    return wavelets.covariances(windows) if design.method == "wavelets" else windows


def even_parts(count: int) -> list[np.ndarray]:
    return np.array_split(np.arange(count), max(-(-count // LONGEST_RUN), 1))


def _network(design: EegConfig) -> Any:
    from hexad_eeg.methods import networks

    return networks.build(design)


class Decoder:
    """A network's `graph`, or else the `weights` of a linear model."""

    def __init__(
        self, design: EegConfig, weights: Mapping[str, np.ndarray], graph: Graph | None = None
    ):
        self.design, self.weights, self._graph = design, weights, graph

    @classmethod
    def load(cls, bundle: Bundle, device: str) -> "Decoder":
        design = EegConfig.of(bundle)
        if design.method not in NETWORKS:
            return cls(design, load(bundle.read(WEIGHTS)))

        # Never in half precision: the square of 256 microvolts is already past it.
        size = len(design.preparation.channels) * design.preparation.length * SAMPLE_BYTES
        graphs = load_graphs(
            bundle, ["network"], lambda: _network(design), device, cores(), row_bytes=size
        )
        return cls(design, {}, graphs["network"])

    def logits(self, described: np.ndarray) -> np.ndarray:
        if self._graph:
            return in_batches(self._graph, BATCH, described.astype(np.float32, copy=False))
        if "filters" in self.weights:
            described = wavelets.log_variances(described, self.weights["filters"])
        return described @ self.weights["weight"] + self.weights["bias"]


def probabilities(logits: np.ndarray) -> np.ndarray:
    raised = np.exp(logits - logits.max(-1, keepdims=True), dtype=float)
    return raised / raised.sum(-1, keepdims=True)
