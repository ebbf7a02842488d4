"""Draw maps side by side."""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import IO, TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator
from pydantic.json_schema import SkipJsonSchema

from hexad import pictures
from hexad.errors import BadInput
from hexad.io import media_types
from hexad.progress import printable
from hexad.task import Output, Result, Writer
from hexad_hic.matrix import bands
from hexad_hic.matrix.bins import Span

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DEFAULT_BINS, MAX_BINS = 300, 1500  # drawn of a chromosome, and of a region that was asked for
MAX_PANELS, COLUMNS = 40, 4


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


class MapOutput(Output):
    """What both tasks' results share: the resolution, notes, and the panels of a picture."""

    resolution: int = Field(description="bases in a bin")
    notes: list[str] = Field(description="what was left out, and why")
    panels: SkipJsonSchema[list[Panel]] = Field([], exclude=True)


def view(span: Span, valid_bins: np.ndarray, is_region: bool) -> tuple[Span, slice]:
    """Choose the bins to draw, around the middle of the valid ones; return them and their rows."""
    used, most = np.flatnonzero(valid_bins), MAX_BINS if is_region else DEFAULT_BINS
    first, last = int(used[0]), int(used[-1]) + 1
    start = max(first, min(int(used[len(used) // 2]) - most // 2, last - most))
    stop = min(start + most, last)
    return Span(span.chrom, span.start + start, span.start + stop), slice(start, stop)


def write_png(results: Iterable[Result[Any, Any]], out: IO[bytes]) -> None:
    """Draw the results' panels as a grid of log-scaled heatmaps."""
    shown: list[Panel | str] = []
    for result in results:
        shown += result.output.panels if result.output else [f"{result.id}: failed"]
        if len(shown) > MAX_PANELS:
            raise BadInput(f"a picture holds {MAX_PANELS} maps; give fewer")
    columns = min(len(shown), COLUMNS if len(shown) > COLUMNS + 1 else COLUMNS + 1)
    rows, side = -(-len(shown) // columns), 8 if len(shown) == 1 else 4.6
    figure = pictures.new_figure(columns * (side + 0.7), rows * side)
    for number, panel in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, number)
        if isinstance(panel, Panel):
            _draw(panel, axes)
        else:
            axes.set_axis_off()
        title = panel if isinstance(panel, str) else panel.title
        pictures.set_title(axes, title[-55:])
    out.write(pictures.png(figure))


def _draw(panel: Panel, axes: "Axes") -> None:
    """Each map is scaled to its own mean, so that depth does not show as change."""
    from matplotlib import colormaps
    from matplotlib.colors import LogNorm
    from matplotlib.patches import Rectangle

    bias = np.where(panel.bias > 0, panel.bias, np.nan)
    matrix = bands.square(panel.band, 0, panel.span.size) / np.outer(bias, bias)
    known = matrix[np.isfinite(matrix)]
    matrix /= known.mean() if known.any() else 1
    scale, count_unit = (1e6, "Mb") if panel.resolution * panel.span.stop > 1e5 else (1, "bp")
    start, end = (x * panel.resolution / scale for x in panel.span[1:])
    colours = colormaps["YlOrRd"].with_extremes(bad="0.85", under="white")
    image = axes.imshow(matrix + 1e-9, colours, LogNorm(0.1, 30), extent=(start, end, end, start))
    axes.figure.colorbar(image, shrink=0.6, label="contacts over the mean")
    for first, last in np.reshape(panel.domains, (-1, 2)) / scale:
        size = last - first
        axes.add_patch(Rectangle((first, first), size, size, fill=False, color="#003f7f", lw=1.1))
    axes.set(xlim=(start, end), ylim=(end, start))
    axes.set_xlabel(f"{printable(panel.span.chrom)[:40]} ({count_unit})", parse_math=False)


PNG = Writer(media_types.PNG, write_png)
