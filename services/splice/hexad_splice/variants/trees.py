"""Boosted trees that judge a variant as a whole, where the calibrator sees one site at a time."""

from typing import NamedTuple

import numpy as np

from hexad.runtime.numerics import sigmoid
from hexad_splice.dna import Floats, Ints
from hexad_splice.scanner.chain import Doubles

TREES = "trees.safetensors"
DEPTH = 4


class Trees(NamedTuple):
    """The nodes of all trees as columns. A leaf is both of its own children."""

    roots: Ints
    children: Ints  # [node, 2]: for a feature up to the threshold, and above it
    feature: Ints
    threshold: Doubles
    value: Doubles  # a leaf's share of the log odds

    def __call__(self, features: Floats) -> Doubles:
        """[variant, feature] to the probability that each disrupts splicing."""
        rows = np.arange(len(features))[:, None]
        nodes = np.broadcast_to(self.roots, (len(features), len(self.roots)))
        for _ in range(DEPTH):
            is_above = features[rows, self.feature[nodes]] > self.threshold[nodes]
            nodes = self.children[nodes, 1 * is_above]
        return sigmoid(self.value[nodes].sum(1))
