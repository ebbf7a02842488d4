"""Draw risk over time."""

from collections.abc import Iterable
from typing import IO, Any

import numpy as np

from hexad import pictures
from hexad.task import Result
from hexad_eeg.seizure.schemas import Risks

MAX_PANELS = 48


def write_png(results: Iterable[Result[Any, Risks]], out: IO[bytes]) -> None:
    """Draw a panel for each recording: risk over time, with warning periods shaded."""
    figure, panels = pictures.panels(results, MAX_PANELS)
    for result, axes in panels:
        axes.set(ylim=(0, 1.02), ylabel="risk")
        if output := result.output:
            minutes, risk = np.array([(x.end / 60, x.risk) for x in output.windows], float).T
            risk[1:][np.diff(minutes) > 1] = np.nan  # no line across a gap
            axes.plot(minutes, risk, color=pictures.BLUE, linewidth=1)
            axes.fill_between(minutes, 0, 1.02, where=np.isnan(risk), color="0.85", linewidth=0)
            for alarm in output.alarms:
                axes.axvspan(
                    alarm.time / 60, alarm.until / 60, color=pictures.ORANGE, alpha=0.25, lw=0
                )
    figure.supxlabel("minutes (orange: a warning; grey: not scored)", fontsize="medium")
    out.write(pictures.png(figure))
