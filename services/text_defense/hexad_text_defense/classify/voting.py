"""The paper's three voting rules, and when a vote may stop."""

import math

import numpy as np

from hexad_text_defense.classify.config import Method, Rule

CLEAR_LEAD = 1.8  # in summed probability: two copies at 0.95, or three at 0.8


def votes(copies: np.ndarray) -> np.ndarray:
    """The votes for each label. `copies` has a row of probabilities for each copy."""
    return np.bincount(copies.argmax(1), minlength=copies.shape[1])


def _tally(copies: np.ndarray, rule: Rule) -> np.ndarray:
    return copies.sum(0) if rule == "average" else votes(copies).astype(float)


def decide(copies: np.ndarray, rule: Rule) -> tuple[int, np.ndarray]:
    """The winner and the scores. A tie in votes goes to the higher probability."""
    tally = _tally(copies, rule)
    winner = int(np.lexsort((copies.sum(0), tally))[-1])
    return winner, np.eye(len(tally))[winner] if rule == "one_hot" else tally / len(copies)


def more_needed(copies: np.ndarray, method: Method) -> int:
    """The fewest further copies that could end the vote; 0 if it has ended."""
    left = method.copies - len(copies)
    if method.stop == "never" or not left:
        return left
    winner = decide(copies, method.vote)[0] if len(copies) else 0

    def lead(tally: np.ndarray) -> float:
        return float(tally[winner] - np.delete(tally, winner).max())

    # Each copy adds at most 1 to the lead, and takes 1 from those that are left.
    needed = math.floor((left - lead(_tally(copies, method.vote))) / 2) + 1
    if method.stop == "clear":
        needed = min(needed, math.ceil(CLEAR_LEAD - lead(copies.sum(0))))
    return min(max(needed, 0), left)
