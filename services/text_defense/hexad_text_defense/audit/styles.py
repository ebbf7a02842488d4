"""Find a way of writing that overrides the label.

A row's label is modelled as its meaning's, unless a gate on the row's style opens. The gate is
first taught with the rows whose label is against their meaning, and then with those it explains.
So it also finds rows in that style whose label happens to be true.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from hexad_text_defense.audit.content import Content
from hexad_text_defense.audit.groups import Group, pull_of
from hexad_text_defense.audit.ridge import Ridge

STIFFNESS, ROUNDS = 0.3, 3
WIDER = 1.5  # times the group's size is set aside, since its edge is not sharp
# The gate's steepness and threshold, its pull, and a shift in the meaning's chances.
START, BOUNDS = [3, 2, 2, 0], [(1.5, 10), (0.3, 12), (0, 5), (-2, 2)]
CORE, SMALLEST_CORE = 0.4, 10  # of the rows that were pulled, those on which the pull is measured
MOST_FITTED = 20_000  # rows; four numbers need no more


class Styles:
    def __init__(self, styles: np.ndarray, meanings: np.ndarray) -> None:
        self.meanings = meanings
        self.ridge = Ridge(styles, np.ones(len(styles), bool), STIFFNESS)

    def start(self, content: Content, label: int) -> np.ndarray:
        """How much each row is written like those with this label against their meaning."""
        chances = content.chances[:, label]
        # What the meaning's own score accounts for is taken out, or the gate would just copy it.
        curve = np.vander(np.tanh(logit(chances) / 4), 4)
        against = _residual((content.labels == label) * (1 - chances) ** 2, curve)
        return _residual(self._likeness(against), curve[:, 2:])

    def promise(self, content: Content, label: int) -> float:
        return _gate(self.start(content, label), content, label, content.kept)[1]

    def group(self, content: Content, label: int) -> Group:
        """Its evidence comes from the kept rows alone: the others are explained already."""
        kept, labels, likeness = content.kept, content.labels, self.start(content, label)
        belonging, evidence = _gate(likeness, content, label, kept)
        for _ in range(ROUNDS):
            likeness = self._likeness(belonging)
            order = np.flatnonzero(kept)[np.argsort(-likeness[kept], kind="stable")]
            # Rows of every label are set aside. To drop only those with this one would teach the
            # probe that such rows never have it, and so make a group out of nothing.
            rest = kept.copy()
            rest[order[: int(min(WIDER * belonging[kept].sum(), len(order) / 2))]] = False
            content = Content(self.meanings, labels, rest)
            belonging, evidence = _gate(likeness, content, label, kept)
        against = 1 - content.chances[order, label]
        wanted = max(CORE * against @ belonging[order], SMALLEST_CORE)
        core = order[: np.searchsorted(np.cumsum(against), wanted) + 1]
        pull = pull_of(labels[core] == label, content.chances[core, label], 0.9)
        return Group("style", "", label, np.arange(len(kept)), belonging, evidence, pull)

    def _likeness(self, targets: np.ndarray) -> np.ndarray:
        return self.ridge.held_out(targets[:, None])[:, 0].astype(float)


def _residual(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return values - columns @ np.linalg.lstsq(columns, values)[0]


def _gate(
    likeness: np.ndarray, content: Content, label: int, counted: np.ndarray
) -> tuple[np.ndarray, float]:
    """The chance that the gate was open for each row, and the evidence that there is one."""
    scores = (likeness - likeness.mean()) / (likeness.std() + 1e-12)
    labelled, odds = content.labels == label, logit(content.chances[:, label])

    def likelihoods(weights: np.ndarray, rows: np.ndarray | slice) -> tuple[np.ndarray, np.ndarray]:
        opened, pull = expit(weights[0] * (scores[rows] - weights[1])), expit(weights[2])
        meant = expit(np.where(labelled[rows], 1, -1) * (odds[rows] + weights[3]))
        through = opened * (pull * labelled[rows] + (1 - pull) * meant)
        return through, through + (1 - opened) * meant

    some = np.random.default_rng(0).permutation(len(scores))[:MOST_FITTED]
    fitted = minimize(lambda x: -np.log(likelihoods(x, some)[1]).sum(), START, bounds=BOUNDS).x
    through, total = likelihoods(fitted, slice(None))
    gains = np.log(total / expit(np.where(labelled, odds, -odds)))
    return through / total, float(gains[counted].sum())
