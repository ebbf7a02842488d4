"""A backdoor is a group of rows that have something in common, which overrides their label."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import gammaincinv


@dataclass(frozen=True)
class Group:
    """Rows that share a phrase or a style, and tend to have `label` whatever they mean."""

    kind: Literal["phrase", "style"]
    trigger: str  # the phrase, or words that are typical of the style
    label: int
    members: np.ndarray  # row numbers, of any label
    membership: np.ndarray  # for each member, the probability that it belongs
    evidence: float  # the log likelihood ratio against meaning alone
    override: float  # see `override_rate`
    confirmed: bool = False  # unlike any quirk of clean data, so its rows are worth removing

    def rows(self, labels: np.ndarray) -> np.ndarray:
        """The members that probably belong, and have its label."""
        return self.members[(self.membership > 0.5) & (labels[self.members] == self.label)]


def override_rate(labelled: np.ndarray, probabilities: np.ndarray, caution: float = 0.5) -> float:
    """Of the rows whose meaning suggests another label, the share that have the group's anyway.

    `labelled` says which rows have it, and `probabilities` how likely their meaning makes it.
    `caution` is the confidence that the share is this or more.
    """
    others = gammaincinv((~labelled).sum() + 0.5, caution)
    return float(max(1 - others / (1 - probabilities).sum(), 0))
