"""The cross-validation protocols. Each that the data allows is run."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from safetensors.numpy import save

from hexad.errors import BadInput
from hexad.progress import Meter
from hexad.runtime import WEIGHTS
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.methods.decoder import Decoder, probabilities
from hexad_training.eeg.baselines import Baselines
from hexad_training.eeg.data import Trials

BLOCKS = 5  # of a lone run
ACROSS, WITHIN, OTHER_RUNS = "across_people", "within_person", "calibrated_on_other_runs"
SESSIONS = "across_sessions"


class Method(ABC):
    """A decoding method on a set of trials. Labels are used only in `fit`, on its training rows."""

    def __init__(self, trials: Trials, config: EegConfig) -> None:
        self.trials, self.config, self.features = trials, config, trials.features(config)

    @abstractmethod
    def fit(
        self, rows: np.ndarray, prior: Decoder | None, source: np.ndarray | None = None
    ) -> Decoder:
        """Fit on the trials `rows`, from any `prior`, which was fitted on the trials `source`."""

    def files(self, fitted: Decoder) -> dict[str, bytes]:
        """Return the bundle's files for a fitted decoder."""
        return {WEIGHTS: save({k: np.ascontiguousarray(x) for k, x in fitted.weights.items()})}


class Predictions:
    """For each protocol, `rows` of trial index, prediction, causal prediction and majority class.

    Beside them are its `scores`, [trial, class], and any `rivals`, [trial, standard baseline].
    """

    def __init__(
        self,
        trials: Trials,
        config: EegConfig,
        features: np.ndarray,
        baselines: Baselines | None = None,
    ) -> None:
        self._y, self._features, self._baselines = trials.y, features, baselines
        self._causal = trials.features(config, True) if config.recentre else None
        self.rows: dict[str, list[np.ndarray]] = defaultdict(list)
        self.scores: dict[str, list[np.ndarray]] = defaultdict(list)
        self.rivals: dict[str, list[np.ndarray]] = defaultdict(list)
        self.descriptions: dict[str, str] = {}

    def add(
        self, name: str, description: str, model: Decoder, trained: np.ndarray, tested: np.ndarray
    ) -> None:
        """Record under the protocol `name` a model's predictions for the trials `tested`."""
        predicted = (logits := model.logits(self._features[tested])).argmax(1)
        causal = predicted if self._causal is None else model.logits(self._causal[tested]).argmax(1)
        majority = np.full(len(tested), np.bincount(self._y[trained]).argmax())
        self.rows[name].append(np.stack([tested, predicted, causal, majority], 1))
        self.scores[name].append(probabilities(logits))
        self.descriptions.setdefault(name, description)
        if self._baselines and name in (ACROSS, WITHIN, SESSIONS):
            self.rivals[name].append(np.stack(self._baselines.predict(trained, tested), 1))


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
        description = f"on the runs {', '.join(test_runs)}"
    elif by_runs := by_run(trials, rows, max(folds, 3)):
        tests, description = by_runs, "by run"
    else:
        tests = blocks(trials, rows, min(BLOCKS, max(folds, 3)))
        description = "by consecutive blocks of trials"
        if len(set(trials.runs[rows])) > 1:
            description += " (a class has a run to itself, so the score may only tell runs apart)"
    if len(tests) > folds:
        tests, description = tests[-folds:], f"{description}, the last third alone"
    for tested in tests:
        if len(tested) and _can_learn(trials, np.setdiff1d(rows, tested)):
            yield tested, description


def _can_learn(trials: Trials, rows: np.ndarray) -> bool:
    return bool((np.bincount(trials.y[rows], minlength=len(trials.names)) >= 2).all())


def run(
    method: Method,
    base: Decoder | None,
    folds: int,
    shares: Sequence[float],
    test_runs: Sequence[str],
    compare: bool = True,
) -> Predictions:
    """Run every protocol and return its predictions; every subject is tested.

    `folds` bounds a protocol's fits, and `shares` are the fractions of trials to calibrate on.
    With `compare`, the standard baselines are fitted on the same folds.
    """
    trials, preprocessing = method.trials, method.config.preparation
    is_compared = compare and not preprocessing.table
    baselines = Baselines(trials.windows, trials.y, preprocessing) if is_compared else None
    results = Predictions(trials, method.config, method.features, baselines)
    people, every = list(dict.fromkeys(trials.people)), np.arange(len(trials.y))
    own_folds = folds if folds > 3 or len(people) == 1 else 1
    with Meter("protocols", "people", len(people)) as meter:
        for group in np.array_split(people, min(len(people), folds)):
            others = every[~np.isin(trials.people, group)]
            cross_subject = method.fit(others, base) if _can_learn(trials, others) else None
            for person in group:
                own = every[trials.people == person]
                for tested, description in _within(trials, own, own_folds, test_runs):
                    rest = np.setdiff1d(own, tested)
                    results.add(WITHIN, description, method.fit(rest, base), rest, tested)
                    if cross_subject:
                        description = "other people, then the person's other runs"
                        results.add(
                            OTHER_RUNS,
                            description,
                            method.fit(rest, cross_subject, others),
                            rest,
                            tested,
                        )
                for session in list(dict.fromkeys(trials.sessions[own]))[-own_folds:]:
                    tested = own[trials.sessions[own] == session]
                    if _can_learn(trials, rest := np.setdiff1d(own, tested)):
                        description = "a person's other sessions, then a whole session"
                        results.add(SESSIONS, description, method.fit(rest, base), rest, tested)
                if cross_subject:
                    results.add(
                        ACROSS, "with no labels of the person tested", cross_subject, others, own
                    )
                    tested = own[round(max(shares, default=0) * len(own)) :]
                    for share in shares:
                        if _can_learn(trials, first := own[: round(share * len(own))]):
                            model = method.fit(first, cross_subject, others)
                            description = "the first trials, then the later"
                            results.add(
                                f"calibrated_on_{share:.0%}", description, model, first, tested
                            )
                conditions = {
                    x: own[trials.imagined[own] == (x == "imagined")]
                    for x in ("executed", "imagined")
                }
                if all(_can_learn(trials, rows) for rows in conditions.values()):
                    for (a, trained), (b, tested) in (
                        conditions.items(),
                        reversed(conditions.items()),
                    ):
                        results.add(
                            f"{a}_to_{b}",
                            "within a person",
                            method.fit(trained, base),
                            trained,
                            tested,
                        )
                meter()
    if not results.rows or (test_runs and WITHIN not in results.rows):
        runs = ", ".join(dict.fromkeys(trials.run_names))
        raise BadInput(
            f"no trials can be held out with every class left to learn from; the runs are {runs}"
        )
    return results
