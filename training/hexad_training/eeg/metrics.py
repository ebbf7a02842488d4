"""A decoder's report: scores with their uncertainty, and a picture."""

import warnings
from typing import TYPE_CHECKING

import numpy as np
from scipy import stats

from hexad import pictures
from hexad.models.store import Report
from hexad_eeg.methods import spectra
from hexad_eeg.signal import channels
from hexad_eeg.signal.windows import Preprocessing
from hexad_training.eeg.data import Trials
from hexad_training.eeg.splits import Predictions

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from matplotlib.gridspec import GridSpec

PICTURE = "report.png"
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
    for name in sorted(results.rows):
        rows, labels, _ = predictions(name)
        scores[name] = np.mean(labels == trials.y[rows])
    for (a, b), count in np.ndenumerate(confusion(trials, tested, predicted)):
        scores[f"confusion: {trials.names[a]} as {trials.names[b]}"] = count
    for person in dict.fromkeys(people) if len(set(people)) > 1 else ():
        scores[f"accuracy: {person}"] = np.mean((predicted == truth)[people == person])
    return {name: float(score) for name, score in scores.items()}


def report(
    name: str, trials: Trials, results: Predictions, headline: str, more: str = ""
) -> Report:
    """Return the report of all protocols, beside the majority class. `more` extends its `split`."""
    protocols = "; ".join(
        f"{key} ({description})" for key, description in sorted(results.descriptions.items())
    )
    people, same_run = len(set(trials.people)), np.diff(trials.runs) == 0
    if np.count_nonzero(np.diff(trials.y)[same_run]) < 0.15 * same_run.sum():
        more += "; classes come in long blocks, so drift may sway the score beyond its interval"
    size = f"{len(trials.y):,} trials of {people} {'people' if people > 1 else 'person'}"
    return Report(
        model=name,
        split=f"{size}; accuracy is {headline}, with a 95% interval. Protocols: {protocols}{more}",
        metrics=metrics(trials, results, headline),
        baseline=metrics(trials, results, headline, trivial=True),
        baseline_method="always the commonest label",
        headline="accuracy",
    )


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
