"""Draw site scores along each sequence."""

import warnings
from itertools import islice
from typing import IO, TYPE_CHECKING

from hexad.errors import BadInput, needs
from hexad.progress import printable
from hexad.task import Result
from hexad_splice.browser import Results
from hexad_splice.schemas import Bases, Sites

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 40
STYLES = {"donor": ("#0072B2", "o"), "acceptor": ("#D55E00", "s")}


def write_png(results: Results, out: IO[bytes]) -> None:
    with needs("splice"):
        from matplotlib.figure import Figure
    shown = list(islice(results, MOST_PANELS + 1))
    if len(shown) > MOST_PANELS:
        raise BadInput(f"a picture holds {MOST_PANELS} records; give fewer, or write .bedgraph")
    figure = Figure(figsize=(11, 0.7 + 2.3 * len(shown)), layout="constrained")
    for result, axes in zip(shown, figure.subplots(len(shown), squeeze=False)[:, 0], strict=True):
        _draw(result, axes)
    figure.supxlabel("position (bases)", fontsize="medium")
    figure.legend(
        figure.axes[0].lines[: len(STYLES)],
        STYLES,
        loc="outside upper right",
        ncols=2,
        frameon=False,
    )
    with warnings.catch_warnings(action="ignore"):  # a name may have letters that the font lacks
        figure.savefig(out, format="png", dpi=120)


def _draw(result: Result[Bases, Sites], axes: "Axes") -> None:
    sites = result.output.sites if result.output else []
    for kind, (colour, marker) in STYLES.items():
        at = [s.position for s in sites if s.kind == kind]
        height = [s.score if s.strand == "+" else -s.score for s in sites if s.kind == kind]
        axes.plot(at, height, marker, color=colour, markersize=4)
        axes.vlines(at, 0, height, colour, linewidth=1)
    axes.axhline(0, color="0.3", linewidth=0.8)
    title = f"failed: {result.error}" if result.error else str(result.id)
    axes.set_title(printable(title)[:110], loc="left", fontsize="medium", parse_math=False)
    axes.set(xlim=(0, len(result.input.sequence) + 1 if result.input else 1), ylim=(-1.08, 1.08))
    axes.set_yticks([-1, -0.5, 0, 0.5, 1], ["1", "0.5", "0", "0.5", "1"])
    axes.set_ylabel("- strand   score   + strand")
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
