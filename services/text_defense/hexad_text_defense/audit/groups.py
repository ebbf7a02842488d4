"""A backdoor is a group of rows that have something in common, which overrides their label."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import gammaincinv


@dataclass(frozen=True)
class Group:
    kind: Literal["phrase", "style"]
    mark: str  # the phrase, or words that are typical of the style
    label: int
    members: np.ndarray  # row numbers, of any label
    belonging: np.ndarray  # for each member, the chance that it belongs
    evidence: float  # the log likelihood ratio against meaning alone
    pull: float
    sure: bool = False  # unlike any quirk of clean data, so its rows are worth removing

    def rows(self, labels: np.ndarray) -> np.ndarray:
        """The members that probably belong, and have its label."""
        return self.members[(self.belonging > 0.5) & (labels[self.members] == self.label)]


def pull_of(labelled: np.ndarray, chances: np.ndarray, caution: float = 0.5) -> float:
    """Of the rows whose meaning suggests another label, the share that have the group's anyway.

    It is near 1 for a trigger. Clean data has its quirks, such as Olympic news filed under World,
    but they are seldom so consistent. `caution` is the confidence that the share is this or more.
    """
    others = gammaincinv((~labelled).sum() + 0.5, caution)
    return float(max(1 - others / (1 - chances).sum(), 0))
