"""Find a way of writing that overrides the label.

A row's label is modelled as its meaning's, unless a gate on the row's style opens. The gate is
first fitted to the rows whose label is against their meaning, and then to those it explains.
So it also finds rows in that style whose label happens to be true.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from hexad_text_defense.audit.groups import Group, override_rate
from hexad_text_defense.audit.probe import Probe
from hexad_text_defense.audit.ridge import Ridge

PENALTY, ROUNDS = 0.3, 3
WIDER = 1.5  # times the group's size is set aside, since its edge is not sharp
# The gate's steepness and threshold, its override, and a shift in the meaning's probabilities.
START, BOUNDS = [3, 2, 2, 0], [(1.5, 10), (0.3, 12), (0, 5), (-2, 2)]
CORE, SMALLEST_CORE = 0.4, 10  # of the rows overridden, those on which the rate is measured
MOST_FITTED = 20_000  # rows; four numbers need no more


class Styles:
    """Finds style groups, from the rows' low-layer (`styles`) and last-layer embeddings."""

    def __init__(self, styles: np.ndarray, meanings: np.ndarray) -> None:
        self.meanings = meanings
        self.ridge = Ridge(styles, np.ones(len(styles), bool), PENALTY)

    def start(self, probe: Probe, label: int) -> np.ndarray:
        """How much each row is written like those with this label against their meaning."""
        probabilities = probe.probabilities[:, label]
        # What the meaning's own score accounts for is taken out, or the gate would just copy it.
        curve = np.vander(np.tanh(logit(probabilities) / 4), 4)
        against = _residual((probe.labels == label) * (1 - probabilities) ** 2, curve)
        return _residual(self._similarity(against), curve[:, 2:])

    def promise(self, probe: Probe, label: int) -> float:
        """A cheap first estimate of the evidence for a style that brings `label`."""
        return _gate(self.start(probe, label), probe, label, probe.kept)[1]

    def group(self, probe: Probe, label: int) -> Group:
        """The likeliest style for `label`. Rows already set aside add nothing to its evidence."""
        kept, labels, similarity = probe.kept, probe.labels, self.start(probe, label)
        membership, evidence = _gate(similarity, probe, label, kept)
        for _ in range(ROUNDS):
            similarity = self._similarity(membership)
            order = np.flatnonzero(kept)[np.argsort(-similarity[kept], kind="stable")]
            # Rows of every label are set aside. To drop only those with this one would teach the
            # probe that such rows never have it, and so make a group out of nothing.
            rest = kept.copy()
            rest[order[: int(min(WIDER * membership[kept].sum(), len(order) / 2))]] = False
            probe = Probe(self.meanings, labels, rest)
            membership, evidence = _gate(similarity, probe, label, kept)
        against = 1 - probe.probabilities[order, label]
        wanted = max(CORE * against @ membership[order], SMALLEST_CORE)
        core = order[: np.searchsorted(np.cumsum(against), wanted) + 1]
        override = override_rate(labels[core] == label, probe.probabilities[core, label], 0.9)
        return Group("style", "", label, np.arange(len(kept)), membership, evidence, override)

    def _similarity(self, targets: np.ndarray) -> np.ndarray:
        return self.ridge.held_out(targets[:, None])[:, 0].astype(float)


def _residual(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return values - columns @ np.linalg.lstsq(columns, values)[0]


def _gate(
    similarity: np.ndarray, probe: Probe, label: int, counted: np.ndarray
) -> tuple[np.ndarray, float]:
    """The chance that the gate was open for each row, and the evidence that there is one."""
    scores = (similarity - similarity.mean()) / (similarity.std() + 1e-12)
    labelled, odds = probe.labels == label, logit(probe.probabilities[:, label])

    def likelihoods(weights: np.ndarray, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        opened, override = expit(weights[0] * (scores[rows] - weights[1])), expit(weights[2])
        meant = expit(np.where(labelled[rows], 1, -1) * (odds[rows] + weights[3]))
        through = opened * (override * labelled[rows] + (1 - override) * meant)
        return through, through + (1 - opened) * meant

    some = np.random.default_rng(0).permutation(len(scores))[:MOST_FITTED]
    fitted = minimize(lambda x: -np.log(likelihoods(x, some)[1]).sum(), START, bounds=BOUNDS).x
    through, total = likelihoods(fitted, slice(None))
    gains = np.log(total / expit(np.where(labelled, odds, -odds)))
    return through / total, float(gains[counted].sum())
