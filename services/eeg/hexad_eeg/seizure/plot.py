"""Draw risk over time."""

import warnings
from collections.abc import Iterable
from itertools import islice
from typing import IO, Any

import numpy as np

from hexad.errors import BadInput
from hexad.progress import printable
from hexad.task import Result
from hexad_eeg.seizure.schemas import Risks

MOST_PANELS = 48


def write_png(results: Iterable[Result[Any, Risks]], out: IO[bytes]) -> None:
    from matplotlib.figure import Figure

    if len(shown := list(islice(results, MOST_PANELS + 1))) > MOST_PANELS:
        raise BadInput(f"a picture holds {MOST_PANELS} recordings; give fewer")
    figure = Figure(figsize=(11, 0.6 + 2 * len(shown)), layout="constrained")
    for result, axes in zip(shown, figure.subplots(len(shown), squeeze=False)[:, 0], strict=True):
        title = f"{result.id}: failed" if result.error else str(result.id)
        axes.set_title(printable(title)[:110], loc="left", fontsize="medium", parse_math=False)
        axes.set(ylim=(0, 1.02), ylabel="risk")
        if found := result.output:
            minutes, risk = np.array([(x.end / 60, x.risk) for x in found.windows], float).T
            risk[1:][np.diff(minutes) > 1] = np.nan  # no line across a gap
            axes.plot(minutes, risk, color="#0072B2", linewidth=1)
            axes.fill_between(minutes, 0, 1.02, where=np.isnan(risk), color="0.85", linewidth=0)
            for alarm in found.alarms:
                axes.axvspan(alarm.time / 60, alarm.until / 60, color="#D55E00", alpha=0.25, lw=0)
    figure.supxlabel("minutes (orange: a warning; grey: not scored)", fontsize="medium")
    with warnings.catch_warnings(action="ignore"):  # a name may have letters that the font lacks
        figure.savefig(out, format="png", dpi=120)
