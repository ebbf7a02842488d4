"""What every picture shares. Matplotlib is imported only when one is drawn."""

import warnings
from collections.abc import Iterable
from io import BytesIO
from itertools import islice
from typing import TYPE_CHECKING, Any

from hexad.progress import printable, say
from hexad.task import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE = "#0072B2", "#D55E00"  # told apart with any colour vision


def new_figure(width: float, height: float) -> "Figure":
    """A figure of this size in inches, which needs no display."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def png(figure: "Figure", dpi: int = 120) -> bytes:
    """The figure as the bytes of a PNG file."""
    out = BytesIO()
    with warnings.catch_warnings(action="ignore"):  # a name may have letters that the font lacks
        figure.savefig(out, format="png", dpi=dpi)
    return out.getvalue()


def set_title(axes: "Axes", text: str) -> None:
    """Title a panel with users' text, which is never read as TeX."""
    axes.set_title(printable(text)[:110], loc="left", fontsize="medium", parse_math=False)


def panels(
    results: Iterable[Result[Any, Any]], most: int, hint: str = ""
) -> tuple["Figure", list[tuple[Result[Any, Any], "Axes"]]]:
    """A figure with a wide panel for each result, titled with its id or its error.

    Past `most` results it draws the first and says so at the top, in words that end with `hint`.
    """
    shown = list(islice(rest := iter(results), most))
    figure = new_figure(11, 0.7 + 2.3 * len(shown))
    if more := sum(1 for _ in rest):
        warning = f"the first {most} of {most + more:,} are drawn; for all, write .csv{hint}"
        figure.suptitle(warning, color=ORANGE, x=0.01, ha="left")
        say(f"hexad: {warning}")
    pairs = list(zip(shown, figure.subplots(len(shown), squeeze=False)[:, 0], strict=True))
    for result, axes in pairs:
        set_title(axes, f"failed: {result.error}" if result.error else str(result.id))
        axes.spines[["top", "right"]].set_visible(False)
    return figure, pairs
