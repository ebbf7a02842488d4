"""Draw maps side by side."""

import textwrap
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import IO, TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator
from pydantic.json_schema import SkipJsonSchema

from hexad import pictures
from hexad.io import media_types
from hexad.progress import printable
from hexad.task import Output, Result, Writer
from hexad_hic.matrix import bands
from hexad_hic.matrix.bins import Span, format_bp

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

DEFAULT_BINS, MAX_BINS = 300, 1500  # drawn of a chromosome, and of a region that was asked for
MAX_PANELS = 40
# A picture is as wide as a page's text, in inches, so its labels print at their own size.
PAGE, DPI, LINE, LINE_CHARACTERS = 7.2, 170, 0.18, 86


def _as_text(array: np.ndarray) -> str:
    np.save(saved := BytesIO(), array)
    return b64encode(saved.getvalue()).decode()


# As text, so that a run's journal can keep it.
Array = Annotated[
    np.ndarray, PlainValidator(lambda x: np.load(BytesIO(b64decode(x)))), PlainSerializer(_as_text)
]


@dataclass(frozen=True)
class Panel:
    """One heatmap: a band, [bin, diagonal], its bias per bin, and any domains to outline."""

    title: str
    span: Span
    resolution: int
    band: Array
    bias: Array
    domains: Sequence[tuple[int, int]] = ()  # in bases
    part: str = ""  # what is left out, if anything
    track: Array | None = None  # the insulation score of each bin


class MapOutput(Output):
    """What the tasks' results share: the resolution, notes, and the panels of a picture."""

    resolution: int = Field(description="bases in a bin")
    notes: list[str] = Field(description="any reason for doubt, and what was left out")
    panels: SkipJsonSchema[list[Panel]] = Field([], exclude=True)


def view(
    span: Span,
    valid_bins: np.ndarray,
    is_region: bool,
    resolution: int,
    chroms: int,
    middle: int | None = None,
) -> tuple[Span, slice, str]:
    """Choose the bins to draw, around the row `middle` or else the middle of the valid ones.

    Returns them, their rows, and a sentence if they are only a part of the `chroms` chromosomes.
    """
    used, most = np.flatnonzero(valid_bins), MAX_BINS if is_region else DEFAULT_BINS
    first, last = int(used[0]), int(used[-1]) + 1
    middle = int(used[len(used) // 2]) if middle is None else middle
    start = max(first, min(middle - most // 2, last - most))
    stop, parts = min(start + most, last), []
    if stop - start < last - first:
        drawn, whole = (format_bp(x * resolution) for x in (stop - start, last - first))
        where = "the region" if is_region else span.chrom[:40]
        parts.append(f"{drawn} of the {whole} with contacts in {where}")
    if chroms > 1:
        parts.append(f"one of {chroms} chromosomes")
    part = f"Only a part is shown: {', '.join(parts)}. Set region for another." if parts else ""
    return Span(span.chrom, span.start + start, span.start + stop), slice(start, stop), part


def page(
    warnings: Sequence[str], captions: Sequence[str], heights: Sequence[float]
) -> tuple["Figure", list["SubFigure"]]:
    """Return a figure headed by some sentences, and its parts of these heights in inches."""
    lines = [
        (line, colour)
        for texts, colour in ((warnings, "#a33c00"), (captions, "black"))
        for text in dict.fromkeys(texts)
        for line in textwrap.wrap(printable(text), LINE_CHARACTERS, max_lines=4)
    ]
    heights = [LINE * (len(lines) + 0.5), *heights]
    figure = pictures.new_figure(PAGE, sum(heights))
    head, *parts = figure.subfigures(len(heights), 1, False, height_ratios=heights)[:, 0]
    for number, (line, colour) in enumerate(lines, 1):
        head.text(0.015, 1 - LINE * number / heights[0], line, color=colour, parse_math=False)
    return figure, parts


def panels_of(results: Iterable[Result[Any, Any]]) -> tuple[list[Panel], list[str], list[str]]:
    """Return the panels that a picture has room for, why any failed, and what it leaves out."""
    panels, failures, left_out = list[Panel](), list[str](), 0
    for result in results:
        own = result.output.panels if result.output else []
        room = MAX_PANELS - len(panels)
        panels, left_out = panels + own[:room], left_out + len(own[room:])
        failures += [f"Failed: {result.error}"] if result.error else []
    parts = list(dict.fromkeys(x.part for x in panels if x.part))
    parts = ["Only a part of each map is shown. Set region for another."] if parts[1:] else parts
    if left_out:
        parts.append(f"Only the first {MAX_PANELS} of {MAX_PANELS + left_out:,} maps are shown.")
    if len(failures) > 3:
        failures[3:] = [f"{len(failures) - 3:,} more failed."]
    return panels, failures, parts


def grid_shape(panels: Sequence[Panel]) -> tuple[int, int, float]:
    """Return the rows and columns of a grid of heatmaps, and its height in inches."""
    columns = 1 if len(panels) < 2 else 2 if len(panels) in (2, 4) else 3
    rows = max(-(-len(panels) // columns), 1)
    side = (PAGE - 1.1) / columns - 0.5
    tracks = any(x.track is not None for x in panels)
    return rows, columns, rows * (side * (1 + 0.24 * tracks) + 0.85) if panels else 0.1


def draw_grid(panels: Sequence[Panel], figure: "SubFigure") -> None:
    """Draw panels as log-scaled heatmaps, with one colour bar."""
    rows, columns, _ = grid_shape(panels)
    drawn = [figure.add_subplot(rows, columns, n) for n in range(1, len(panels) + 1)]
    for panel, axes in zip(panels, drawn, strict=True):
        _draw(panel, axes)
        pictures.set_title(axes, tail(panel.title, 66 // columns))
    if drawn:
        label = "contacts over the mean"
        figure.colorbar(drawn[0].images[0], ax=drawn, shrink=0.7 / rows, label=label)


def tail(text: str, most: int) -> str:
    """Return a name for a label. Long ones keep their ends, in which files tend to differ."""
    return printable(text if len(text) <= most else "…" + text[1 - most :])


def write_png(results: Iterable[Result[Any, Any]], out: IO[bytes]) -> None:
    """Draw the results' panels, under any failures and a word on what is not shown."""
    panels, failures, parts = panels_of(results)
    figure, (body,) = page(failures, parts, [grid_shape(panels)[2]])
    draw_grid(panels, body)
    out.write(pictures.png(figure, DPI))


def balanced(panel: Panel) -> np.ndarray:
    """Return a panel's square, scaled to its own mean so that depth does not show as change."""
    bias = np.where(panel.bias > 0, panel.bias, np.nan)
    matrix = bands.square(panel.band, 0, panel.span.size) / np.outer(bias, bias)
    known = matrix[np.isfinite(matrix)]
    return matrix / (known.mean() if known.any() else 1) + 1e-9


def colours() -> dict[str, Any]:
    """Return Matplotlib's arguments for the colours of a `balanced` map."""
    from matplotlib import colormaps
    from matplotlib.colors import LogNorm

    scale = colormaps["YlOrRd"].with_extremes(bad="0.85", under="white")
    return {"cmap": scale, "norm": LogNorm(0.1, 30)}


def position_axis(panel: Panel) -> tuple[float, float, float, str]:
    """Return the bases in a unit of a panel's axis, its ends in that unit, and its label."""
    scale, unit = (1e6, "Mb") if panel.resolution * panel.span.stop > 1e5 else (1, "bp")
    start, end = (x * panel.resolution / scale for x in panel.span[1:])
    return scale, start, end, f"{tail(panel.span.chrom, 24)} ({unit})"


def _draw(panel: Panel, axes: "Axes") -> None:
    from matplotlib.patches import Rectangle

    scale, start, end, label = position_axis(panel)
    axes.imshow(balanced(panel), **colours(), extent=(start, end, end, start))
    for first, last in np.reshape(panel.domains, (-1, 2)) / scale:
        size = last - first
        axes.add_patch(Rectangle((first, first), size, size, fill=False, color="#003f7f", lw=1))
    axes.set(xlim=(start, end), ylim=(end, start))
    if panel.track is not None:
        axes.tick_params(labelbottom=False)
        axes = axes.inset_axes((0, -0.24, 1, 0.2), sharex=axes)
        axes.stairs(panel.track, np.linspace(start, end, len(panel.track) + 1), baseline=None)
        axes.set_ylabel("insulation")
    axes.set_xlabel(label, parse_math=False)


PNG = Writer(media_types.PNG, write_png)
