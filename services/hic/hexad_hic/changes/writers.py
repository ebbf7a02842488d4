"""Changed boundaries as BED, as a picture and on the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from hexad import pictures
from hexad.errors import HexadError
from hexad.io import media_types
from hexad.io.writers import aligned, may_be_empty
from hexad.task import Result, Writer
from hexad_hic import plot, text
from hexad_hic.changes.schemas import CHANGES, BoundaryChange, Changes
from hexad_hic.formats import bed
from hexad_hic.matrix.bins import format_bp

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import SubFigure

GAINS = ("appears", "strengthens")
MARKS = {"appears": "^", "strengthens": "^", "weakens": "v", "vanishes": "v"}
MAX_STRIPS, MAX_SCATTERS, COLUMNS = 12, 12, 3
STRIP_INCHES, SCATTER_INCHES = 1.3, 2.5
ROW = 0.26  # the height of a row of marks, as a share of its map's
NEAREST = 5  # boundaries listed where none changes
LARGEST = 2  # the difference that has BED's highest score


def _colour(change: str) -> str:
    return pictures.BLUE if change in GAINS else "#000000"


def _changed(output: Changes) -> list[BoundaryChange]:
    return [x for x in output.boundaries if x.change != "none"]


def _bed(result: Result[Any, Any]) -> Iterator[str]:
    if output := result.output:
        for x in sorted(_changed(output), key=lambda x: (x.chrom, x.position)):
            score = round(1000 * min(abs(x.difference) / LARGEST, 1))
            name = f"{x.change}:{x.before}_to_{x.after}"
            yield bed.line(x.chrom, *bed.around(x.position, output.resolution), name, score)


def _summary(output: Changes) -> str:
    return (
        f"{len(_changed(output)):,} changes in {len(output.boundaries):,} tests, at a false "
        f"discovery rate of {100 * output.fdr:g}% and bins of {format_bp(output.resolution)}"
    )


def _describe(output: Changes) -> tuple[str, list[str]]:
    lines = [
        "",
        *aligned(
            [("condition", "maps")] + [(x.name, ", ".join(x.maps)) for x in output.conditions]
        ),
    ]
    counts = [x.model_dump() for x in output.comparisons]
    lines += ["", *aligned([counts[0], *(x.values() for x in counts)])]
    shown = "chrom", "position", "before", "after", "change", "strength_before", "strength_after"
    if not (rows := _changed(output)):
        rows = sorted(output.boundaries, key=lambda x: x.p_value)[:NEAREST]
        lines += ["", "  No change is significant. These come nearest:"] if rows else []
    if table := [x.model_dump(include={*shown, "q_value"}) for x in rows]:
        lines += ["", *aligned([table[0], *(x.values() for x in table)])]
    return _summary(output), lines


def _write_png(results: Iterable[Result[Any, Changes]], out: IO[bytes]) -> None:
    first, *others = results
    if not (output := first.output):
        raise first.error or HexadError("there is nothing to draw")
    strips, compared = output.panels[:MAX_STRIPS], output.comparisons[:MAX_SCATTERS]
    captions = [
        f"{_summary(output)}. Each is marked under the map that it leads to.",
        strips[0].part,
    ]
    if others or len(output.panels) > MAX_STRIPS or len(output.comparisons) > MAX_SCATTERS:
        captions.append(
            f"Of {first.id}, only {len(strips)} conditions and {len(compared)} pairs are shown."
        )
    rows = -(-len(compared) // COLUMNS)
    heights = [0.35, STRIP_INCHES * len(strips) + 0.5, SCATTER_INCHES * rows]
    doubts = [f"Note: {note}." for note in output.notes[:3]]
    figure, (key, top, bottom) = plot.page(doubts, captions, heights)
    _draw_key(key)
    earlier = [[x.before for x in output.comparisons if x.after == y.title] for y in strips]
    shares = [1 + ROW * len(names) for names in earlier]  # so that the maps have one height
    column = top.subplots(len(strips), sharex=True, squeeze=False, height_ratios=shares)[:, 0]
    for panel, names, axes in zip(strips, earlier, column, strict=True):
        _draw_strip(panel, names, [x for x in _changed(output) if x.after == panel.title], axes)
    column[-1].set_xlabel(plot.position_axis(strips[0])[3], parse_math=False)
    for number, pair in enumerate(compared, 1):
        own = [x for x in output.boundaries if (x.before, x.after) == (pair.before, pair.after)]
        axes = bottom.add_subplot(rows, min(len(compared), COLUMNS), number)
        _draw_strengths(own, axes)
        axes.set_xlabel(plot.tail(pair.before, 22), parse_math=False)
        axes.set_ylabel(plot.tail(pair.after, 22), parse_math=False)
    bottom.suptitle("The strength of every boundary tested (log2)", fontsize="medium")
    out.write(pictures.png(figure, plot.DPI))


def _style(change: str) -> dict[str, Any]:
    """Filled if the boundary is in only one of the two conditions."""
    if change == "none":
        return {"marker": ".", "color": "0.65", "linestyle": "", "markersize": 4}
    face = _colour(change) if change in ("appears", "vanishes") else "white"
    return {"marker": MARKS[change], "color": _colour(change), "mfc": face, "linestyle": ""}


def _draw_key(figure: "SubFigure") -> None:
    from matplotlib.lines import Line2D

    handles = [Line2D([], [], label=x, **_style(x)) for x in CHANGES]
    handles.append(Line2D([], [], label="not significant", **_style("none")))
    figure.legend(handles=handles, loc="center", ncols=5, frameon=False, handletextpad=0)


def _draw_strip(
    panel: plot.Panel, earlier: Sequence[str], changed: Sequence[BoundaryChange], axes: "Axes"
) -> None:
    """The map with its diagonal laid flat, over a row of changes from each `earlier` condition."""
    from matplotlib.transforms import Affine2D

    scale, start, end, _ = plot.position_axis(panel)
    height = (end - start) * panel.band.shape[1] / panel.span.size / 2
    turned = Affine2D.from_values(0.5, 0.5, 0.5, -0.5, 0, 0) + axes.transData
    matrix, extent = plot.balanced(panel), (start, end, end, start)
    axes.imshow(matrix, **plot.colours(), extent=extent, transform=turned, aspect="auto")
    axes.axhspan(-height, 0, color="white", lw=0)
    levels = {name: -ROW * height * (row + 0.5) for row, name in enumerate(earlier)}
    for change in CHANGES:
        own = [x for x in changed if (x.change, x.chrom) == (change, panel.span.chrom)]
        at = [x.position / scale for x in own]
        axes.plot(at, [levels[x.before] for x in own], **_style(change), markersize=7)
    labels = [f"from {plot.tail(name, 14)}" for name in levels]
    axes.set_yticks(list(levels.values()), labels, parse_math=False)
    axes.set(xlim=(start, end), ylim=(-ROW * height * len(levels), 0.97 * height))
    pictures.set_title(axes, plot.tail(panel.title, 66))


def _draw_strengths(rows: Sequence[BoundaryChange], axes: "Axes") -> None:
    for change in ("none", *CHANGES):
        own = [(x.strength_before, x.strength_after) for x in rows if x.change == change]
        axes.plot(*np.reshape(own, (-1, 2)).T, **_style(change))
    low, high = min(*axes.get_xlim(), *axes.get_ylim()), max(*axes.get_xlim(), *axes.get_ylim())
    axes.plot([low, high], [low, high], color="0.8", lw=0.8, zorder=0)
    axes.set(xlim=(low, high), ylim=(low, high), aspect="equal")


BED, PNG = bed.writer(_bed), Writer(media_types.PNG, _write_png)
WRITERS = {
    "bed": BED,
    "png": PNG,
    "zip": bed.folder_writer({"changes.bed": BED, "changes.png": PNG}),
    "txt": may_be_empty(text.writer(_describe)),
}
