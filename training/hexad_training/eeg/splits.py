"""The ways of holding trials out. Each that the data allows is run."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from safetensors.numpy import save

from hexad.errors import BadInput
from hexad.progress import Meter
from hexad.runtime import WEIGHTS
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import Decoder
from hexad_training.eeg.data import Trials

BLOCKS = 5  # of a lone run
ACROSS, WITHIN, OTHER_RUNS = "across_people", "within_person", "calibrated_on_other_runs"


class Method(ABC):
    """All that looks at a label happens in `fit`, which is given the rows that it may see."""

    def __init__(self, trials: Trials, design: EegConfig) -> None:
        self.trials, self.design, self.described = trials, design, trials.described(design)

    @abstractmethod
    def fit(
        self, rows: np.ndarray, prior: Decoder | None, source: np.ndarray | None = None
    ) -> Decoder:
        """To go on from a `prior`; `source` are the rows that it was fitted on, if any."""

    def files(self, fitted: Decoder) -> dict[str, bytes]:
        return {WEIGHTS: save({k: np.ascontiguousarray(x) for k, x in fitted.weights.items()})}


class Outcomes:
    """For each protocol, rows of: a trial, its guess, its causal guess, and the commonest label."""

    def __init__(self, trials: Trials, design: EegConfig, described: np.ndarray) -> None:
        self._y, self._described = trials.y, described
        self._causal = trials.described(design, True) if design.recentre else None
        self.rows: dict[str, list[np.ndarray]] = defaultdict(list)
        self.words: dict[str, str] = {}

    def add(
        self, name: str, words: str, model: Decoder, trained: np.ndarray, tested: np.ndarray
    ) -> None:
        guess = model.logits(self._described[tested]).argmax(1)
        causal = guess if self._causal is None else model.logits(self._causal[tested]).argmax(1)
        commonest = np.full(len(tested), np.bincount(self._y[trained]).argmax())
        self.rows[name].append(np.stack([tested, guess, causal, commonest], 1))
        self.words.setdefault(name, words)


def blocks(trials: Trials, rows: np.ndarray, count: int) -> list[np.ndarray]:
    """Consecutive parts, each with its share of every run."""
    runs = (
        np.array_split(rows[trials.runs[rows] == run], count)
        for run in np.unique(trials.runs[rows])
    )
    return [part for parts in zip(*runs, strict=True) if len(part := np.concatenate(parts))]


def by_run(trials: Trials, rows: np.ndarray, most: int) -> list[np.ndarray] | None:
    """Whole runs, unless leaving some out would leave a class out."""
    runs = np.unique(trials.runs[rows])
    parts = [
        rows[np.isin(trials.runs[rows], x)] for x in np.array_split(runs, min(most, len(runs)))
    ]
    classes = len(set(trials.y[rows]))
    return (
        parts if all(len(set(trials.y[np.setdiff1d(rows, x)])) == classes for x in parts) else None
    )


def _within(
    trials: Trials, rows: np.ndarray, folds: int, test_runs: Sequence[str]
) -> Iterator[tuple[np.ndarray, str]]:
    if test_runs:
        tests = [rows[np.isin(trials.run_names[rows], test_runs)]]
        words = f"on the runs {', '.join(test_runs)}"
    elif found := by_run(trials, rows, max(folds, 3)):
        tests, words = found, "by run or session"
    else:
        tests, words = (
            blocks(trials, rows, min(BLOCKS, max(folds, 3))),
            "by consecutive blocks of trials",
        )
        if len(set(trials.runs[rows])) > 1:
            words += " (a class has a run to itself, so the score may only tell runs apart)"
    if len(tests) > folds:
        tests, words = tests[-folds:], f"{words}, the last third alone"
    for tested in tests:
        if len(tested) and _can_learn(trials, np.setdiff1d(rows, tested)):
            yield tested, words


def _can_learn(trials: Trials, rows: np.ndarray) -> bool:
    return bool((np.bincount(trials.y[rows], minlength=len(trials.names)) >= 2).all())


def run(
    method: Method,
    base: Decoder | None,
    folds: int,
    shares: Sequence[float],
    test_runs: Sequence[str],
) -> Outcomes:
    """`folds` bounds the fits of a protocol, where each is slow; every person is still tested."""
    trials, found = method.trials, Outcomes(method.trials, method.design, method.described)
    people, every = list(dict.fromkeys(trials.people)), np.arange(len(trials.y))
    own_folds = folds if folds > 3 or len(people) == 1 else 1
    with Meter("protocols", "people", len(people)) as meter:
        for group in np.array_split(people, min(len(people), folds)):
            others = every[~np.isin(trials.people, group)]
            general = method.fit(others, base) if _can_learn(trials, others) else None
            for person in group:
                own = every[trials.people == person]
                for tested, words in _within(trials, own, own_folds, test_runs):
                    rest = np.setdiff1d(own, tested)
                    found.add(WITHIN, words, method.fit(rest, base), rest, tested)
                    if general:
                        words = "other people, then the person's other runs"
                        found.add(
                            OTHER_RUNS, words, method.fit(rest, general, others), rest, tested
                        )
                if general:
                    found.add(ACROSS, "with no labels of the person tested", general, others, own)
                    tested = own[round(max(shares, default=0) * len(own)) :]
                    for share in shares:
                        if _can_learn(trials, first := own[: round(share * len(own))]):
                            model, words = (
                                method.fit(first, general, others),
                                "the first trials, then the later",
                            )
                            found.add(f"calibrated_on_{share:.0%}", words, model, first, tested)
                ways = {
                    x: own[trials.imagined[own] == (x == "imagined")]
                    for x in ("executed", "imagined")
                }
                if all(_can_learn(trials, rows) for rows in ways.values()):
                    for (a, trained), (b, tested) in (ways.items(), reversed(ways.items())):
                        found.add(
                            f"{a}_to_{b}",
                            "within a person",
                            method.fit(trained, base),
                            trained,
                            tested,
                        )
                meter()
    if not found.rows or (test_runs and WITHIN not in found.rows):
        runs = ", ".join(dict.fromkeys(trials.run_names))
        raise BadInput(
            f"no trials can be held out with every class left to learn from; the runs are {runs}"
        )
    return found
