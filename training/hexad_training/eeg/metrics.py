"""A decoder's report: scores with their uncertainty, and a picture."""

import csv
import io
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import stats
from sklearn.metrics import cohen_kappa_score, roc_auc_score

from hexad import pictures
from hexad.io.writers import inert
from hexad.models.store import Report
from hexad_eeg.methods import spectra
from hexad_eeg.signal import channels
from hexad_eeg.signal.windows import Preprocessing
from hexad_training.eeg import baselines
from hexad_training.eeg.data import Trials
from hexad_training.eeg.splits import Predictions

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.gridspec import GridSpec

PICTURE, TABLE, PERMUTATIONS = "report.png", "predictions.csv", 1999
RHYTHMS = {"8 to 13 Hz": slice(2, 3), "13 to 30 Hz": slice(3, 5)}  # among the bands of `spectra`


def interval(correct: np.ndarray, people: np.ndarray) -> tuple[float, float]:
    """Return accuracy's 95% interval: Wilson's over trials, widened to Student's over people."""
    low, high = stats.binomtest(int(correct.sum()), len(correct)).proportion_ci(method="wilson")
    means = [correct[people == person].mean() for person in np.unique(people)]
    if len(means) > 2:
        half_width = stats.t.ppf(0.975, len(means) - 1) * stats.sem(means)
        low, high = min(low, correct.mean() - half_width), max(high, correct.mean() + half_width)
    return max(low, 0), min(high, 1)


def confusion(trials: Trials, tested: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Return the counts, [true class, predicted class], of the trials `tested`."""
    results = np.zeros((len(trials.names),) * 2)
    np.add.at(results, (trials.y[tested], predicted), 1)
    return results


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    """Return the mean over the classes of each one's AUC against the rest; 0.5 if there is one."""
    classes = np.unique(truth)
    return (
        np.mean([roc_auc_score(truth == y, scores[:, y]) for y in classes])
        if classes[1:].size
        else 0.5
    )


def permutation_p(truth: np.ndarray, predicted: np.ndarray, runs: np.ndarray) -> float:
    """Return how often the predictions are as accurate when each run's labels are permuted.

    Within runs, so that a model gains nothing by telling people or days apart.
    """
    random, right = np.random.default_rng(0), np.zeros(PERMUTATIONS, int)
    for run in np.unique(runs):
        own = runs == run
        labels = random.permuted(np.tile(truth[own].astype(np.int8), (PERMUTATIONS, 1)), axis=1)
        right += (labels == predicted[own]).sum(1)
    return (1 + np.count_nonzero(right >= (truth == predicted).sum())) / (1 + PERMUTATIONS)


def metrics(
    trials: Trials, results: Predictions, headline: str, trivial: bool = False
) -> dict[str, float]:
    """Return the `headline` protocol's scores and each one's accuracy.

    `trivial` gives the baseline's.
    """

    def predictions(name: str) -> tuple[np.ndarray, ...]:
        tested, predicted, causal, commonest = np.concatenate(results.rows[name]).T
        return (tested, commonest, commonest) if trivial else (tested, predicted, causal)

    tested, predicted, causal = predictions(headline)
    truth, people = trials.y[tested], trials.people[tested]
    low, high = interval(predicted == truth, people)
    scores = {"accuracy": np.mean(predicted == truth), "accuracy_low": low, "accuracy_high": high}
    scores |= {
        "chance": np.bincount(truth).max() / len(truth),
        "causal_accuracy": np.mean(causal == truth),
    }
    is_varied = len({*truth, *predicted}) > 1
    scores |= {
        "kappa": cohen_kappa_score(truth, predicted) if is_varied else 0,
        "auc": 0.5 if trivial else auc(truth, np.concatenate(results.scores[headline])),
        "p_value": 1 if trivial else permutation_p(truth, predicted, trials.runs[tested]),
    }

    def rivals(name: str, suffix: str) -> dict[str, float]:
        if name not in results.rivals:
            return {}
        rows, labels, _ = predictions(name)
        columns = zip(baselines.NAMES, np.concatenate(results.rivals[name]).T, strict=True)
        return {
            k + suffix: np.mean((labels if trivial else x) == trials.y[rows]) for k, x in columns
        }

    scores |= rivals(headline, "")
    for name in sorted(results.rows):
        rows, labels, _ = predictions(name)
        scores[name] = np.mean(labels == trials.y[rows])
        scores |= rivals(name, f": {name}") if name != headline else {}
    for (a, b), count in np.ndenumerate(confusion(trials, tested, predicted)):
        scores[f"confusion: {trials.names[a]} as {trials.names[b]}"] = count
    for person in dict.fromkeys(people) if len(set(people)) > 1 else ():
        scores[f"accuracy: {person}"] = np.mean((predicted == truth)[people == person])
    return {name: float(score) for name, score in scores.items()}


def report(
    name: str,
    trials: Trials,
    results: Predictions,
    headline: str,
    more: str = "",
    notes: Sequence[str] = (),
) -> Report:
    """Return the report of all protocols, beside the majority class. `more` extends its `split`."""
    protocols = "; ".join(
        f"{key} ({description})" for key, description in sorted(results.descriptions.items())
    )
    people, same_run = len(set(trials.people)), np.diff(trials.runs) == 0
    if np.count_nonzero(np.diff(trials.y)[same_run]) < 0.15 * same_run.sum():
        more += "; classes come in long blocks, so drift may sway the score beyond its interval"
    size = f"{len(trials.y):,} trials of {people} {'people' if people > 1 else 'person'}"
    scores, notes = metrics(trials, results, headline), [*notes, *trials.notes]
    if scores["p_value"] >= 0.05:
        notes.append("the accuracy is no better than chance (p is 0.05 or more)")
    elif ahead := [x for x in baselines.NAMES if scores.get(x, 0) > scores["accuracy"]]:
        notes.append(f"on these folds, {' and '.join(ahead)} did better than this model")
    return Report(
        notes=notes,
        model=name,
        split=f"{size}; accuracy is {headline}, with a 95% interval. Protocols: {protocols}{more}",
        metrics=scores,
        baseline=metrics(trials, results, headline, trivial=True),
        baseline_method="always the commonest label",
        headline="accuracy",
    )


def table(trials: Trials, results: Predictions) -> bytes:
    """Return a CSV file with a row for each held-out prediction of each protocol."""
    writer = csv.writer(text := io.StringIO())
    about = {"file": trials.files, "person": trials.people, "session": trials.sessions}
    about |= {"run": trials.run_names, "onset": trials.onsets.round(4)}
    by_class = [f"score_{name}" for name in trials.names]
    writer.writerow(["protocol", *about, "event", "label", *by_class, *baselines.NAMES])
    for name in sorted(results.rows):
        tested, predicted = np.concatenate(results.rows[name]).T[:2]
        names, rivals = np.array(trials.names), results.rivals.get(name)
        columns = [
            *(column[tested] for column in about.values()),
            *names[[trials.y[tested], predicted]],
            *np.concatenate(results.scores[name]).round(5).T,
            *(names[np.concatenate(rivals).T] if rivals else np.full((2, len(tested)), "")),
        ]
        rows = zip(*(column.tolist() for column in columns), strict=True)
        writer.writerows([name, *map(inert, row)] for row in rows)
    return text.getvalue().encode()


def picture(
    trials: Trials, preprocessing: Preprocessing, results: Predictions, headline: str
) -> bytes:
    """The confusion matrix, and where each class's rhythms differ from the person's mean."""
    mapped = (
        len(preprocessing.channels) > 2
        and not preprocessing.table
        and all(map(channels.SITE.fullmatch, preprocessing.channels))
    )
    classes = len(trials.names)
    figure = pictures.new_figure(5 + 2.4 * classes * mapped, 5)
    cells = figure.add_gridspec(2, 2 + classes * mapped)
    axes = figure.add_subplot(cells[:, :2])
    counts = confusion(trials, *np.concatenate(results.rows[headline]).T[:2])
    axes.imshow(counts, "Blues", vmin=0, vmax=1.6 * counts.max())
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, f"{count:.0f}", ha="center", va="center")
    axes.set_xticks(range(classes), trials.names, parse_math=False)
    axes.set_yticks(range(classes), trials.names, parse_math=False)
    axes.set(xlabel="decoded", ylabel="true", title=headline.replace("_", " "))
    if mapped:
        with warnings.catch_warnings(action="ignore"):  # a class may have no trials to average
            _scalp_maps(trials, preprocessing, figure, cells)
    return pictures.png(figure, dpi=70)


def _scalp_maps(
    trials: Trials, preprocessing: Preprocessing, figure: "Figure", cells: "GridSpec"
) -> None:
    import mne

    classes = range(len(trials.names))
    referenced = trials.windows - trials.windows.mean(1, keepdims=True)
    logs = spectra.features(referenced, preprocessing.rate).reshape(*referenced.shape[:2], -1)
    for row, (rhythm, bands) in enumerate(RHYTHMS.items()):
        power = 10 * np.log10(np.exp(logs[..., bands] + logs[..., -2:-1]).sum(-1))
        for person in np.unique(trials.people):
            power[trials.people == person] -= power[trials.people == person].mean(0)
        means = np.nan_to_num([power[trials.y == y].mean(0) for y in classes])
        half_width = abs(means).max()
        panels = [figure.add_subplot(cells[row, 2 + y]) for y in classes]
        for name, values, panel in zip(trials.names, means, panels, strict=True):
            shown = {
                "axes": panel,
                "show": False,
                "vlim": (-half_width, half_width),
                "cmap": "RdBu_r",
            }
            image, _ = mne.viz.plot_topomap(
                values, channels.standard_info(preprocessing.channels), extrapolate="local", **shown
            )
            panel.set_title(f"{name[:20]}, {rhythm}", fontsize="medium", parse_math=False)
        figure.colorbar(image, ax=panels, shrink=0.7, label="dB from the person's mean")
