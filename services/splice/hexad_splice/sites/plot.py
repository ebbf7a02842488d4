"""Draw site scores along each sequence."""

from collections.abc import Sequence
from typing import IO, TYPE_CHECKING

from hexad import pictures
from hexad_splice.formats.tracks import Results

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 40
STYLES = {"donor": (pictures.BLUE, "o"), "acceptor": (pictures.ORANGE, "s")}


def write_png(results: Results, out: IO[bytes]) -> None:
    figure, panels = pictures.panels(results, MOST_PANELS, ", or write .bedgraph")
    for result, axes in panels:
        sites = result.output.sites if result.output else []
        stems = [(s.kind, s.position, s.score if s.strand == "+" else -s.score) for s in sites]
        draw_stems(axes, stems, "- strand   score   + strand")
        axes.set_xlim(0, len(result.input.sequence) + 1 if result.input else 1)
    out.write(finish(figure, "position (bases)"))


def draw_stems(axes: "Axes", stems: Sequence[tuple[str, int, float]], label: str) -> None:
    """Each is a kind, a position and a height from -1 to 1."""
    for kind, (colour, marker) in STYLES.items():
        at, height = ([stem[i] for stem in stems if stem[0] == kind] for i in (1, 2))
        axes.plot(at, height, marker, color=colour, markersize=4)
        axes.vlines(at, 0, height, colour, linewidth=1)
    axes.axhline(0, color="0.3", linewidth=0.8)
    axes.set(ylim=(-1.08, 1.08), ylabel=label)
    axes.set_yticks([-1, -0.5, 0, 0.5, 1], ["1", "0.5", "0", "0.5", "1"])
    axes.xaxis.set_major_formatter("{x:,.0f}")


def finish(figure: "Figure", label: str) -> bytes:
    figure.supxlabel(label, fontsize="medium")
    marks = figure.axes[0].lines[: len(STYLES)]
    figure.legend(marks, STYLES, loc="outside upper right", ncols=2, frameon=False)
    return pictures.png(figure)
