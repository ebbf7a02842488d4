"""Draw each trial's decision over time."""

from collections.abc import Iterable
from typing import IO, Any

from hexad import pictures
from hexad.progress import printable
from hexad.task import Result
from hexad_eeg.motor.schemas import Trials

MAX_PANELS = 48
COLOURS = (pictures.BLUE, pictures.ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9")


def write_png(results: Iterable[Result[Any, Trials]], out: IO[bytes]) -> None:
    """Draw a panel for each recording: each trial's decoded label and probability over time."""
    figure, panels = pictures.panels(results, MAX_PANELS)
    for result, axes in panels:
        axes.set(ylim=(0, 1.05), ylabel="probability")
        trials = result.output.trials if result.output else []
        labels = next((list(trial.scores) for trial in trials if trial.scores), [])
        for number, label in enumerate(labels):
            own = [trial for trial in trials if trial.label == label]
            at, heights = [x.onset for x in own], [x.scores[label] for x in own]
            colour, name = COLOURS[number % len(COLOURS)], printable(label).replace("$", r"\$")
            axes.vlines(at, 0, heights, colour, linewidth=1)
            axes.plot(at, heights, "os^vD"[number % 5], color=colour, label=f" {name}")
        if wrong := [x for x in trials if x.scores and x.event in labels and x.event != x.label]:
            places = [x.onset for x in wrong], [x.scores[x.label] for x in wrong]
            axes.plot(*places, "o", color="0.1", fillstyle="none", ms=12, label="not as marked")
        if skipped := [trial.onset for trial in trials if trial.problem]:
            axes.plot(skipped, [0.03] * len(skipped), "x", color="0.5", label="not scored")
        if trials:
            axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.supxlabel("seconds", fontsize="medium")
    out.write(pictures.png(figure))
