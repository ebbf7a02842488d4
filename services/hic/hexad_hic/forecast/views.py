"""A forecast on the terminal and as a picture, each with its backtest and the order of its maps."""

from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Any

from hexad import pictures
from hexad.io import media_types
from hexad.io.writers import aligned, may_be_empty
from hexad.task import Result, Writer
from hexad_hic import plot, text
from hexad_hic.forecast.schemas import Backtest, Correlations, Forecast
from hexad_hic.forecast.trust import BASELINES, SCORES, losses, warnings
from hexad_hic.matrix.bins import format_bp

if TYPE_CHECKING:
    from matplotlib.figure import SubFigure

BACKTEST_INCHES, MAX_BACKTESTS = 1.9, 10


def _contestants(backtest: Backtest) -> dict[str, Correlations]:
    return {"this forecast": backtest} | {BASELINES[x]: y for x, y in backtest.baselines.items()}


def _backtest_title(output: Forecast) -> str:
    last = plot.tail(output.order[-1].map, 36) if output.order else "the last map"
    return f"Backtest: {last}, as forecast from the maps before it"


def _describe(output: Forecast) -> tuple[str, list[str]]:
    lines, size = [], format_bp(output.resolution)
    if backtest := output.backtest:
        rows = [
            (x, f"{y.pearson:.3f}", f"{y.hicrep:.3f}") for x, y in _contestants(backtest).items()
        ]
        lines += ["", f"  {_backtest_title(output)}", *aligned([("", *SCORES.values()), *rows])]
        lines += [] if losses(backtest) else ["  No trivial forecast does better."]
    maps = [(f"{x.time:g}", x.map, "given") for x in output.order]
    maps += [(f"{x.time:g}", x.file, "forecast") for x in output.steps]
    lines += ["", "  The order used", *aligned([("time", "map", ""), *maps])]
    lines += ["", "  Add -o FOLDER/ to save the forecast, or -o NAME.png to see it."]
    return f"a forecast at {size}", lines


def _write_png(results: Iterable[Result[Any, Forecast]], out: IO[bytes]) -> None:
    results = list(results)
    panels, doubts, captions = plot.panels_of(results)
    named = [(f"{x.id}: " * (len(results) > 1), x.output) for x in results if x.output]
    if len(named) > MAX_BACKTESTS:
        captions.append(f"Only the first {MAX_BACKTESTS} of {len(named)} backtests are shown.")
    for name, output in named[:MAX_BACKTESTS]:
        order = [x.map for x in output.order]
        doubts += [name + x[0].upper() + x[1:] + "." for x in warnings(output.backtest, order)[:1]]
        captions += [f"{name}The order used: {', '.join(order)}."] if order else []
    tested = [output for _, output in named[:MAX_BACKTESTS] if output.backtest]
    heights = [*[BACKTEST_INCHES] * len(tested), plot.grid_shape(panels)[2]]
    figure, parts = plot.page(doubts, captions, heights)
    for output, part in zip(tested, parts, strict=False):
        _draw_backtest(output, part)
    plot.draw_grid(panels, parts[-1])
    out.write(pictures.png(figure, plot.DPI))


def _draw_backtest(output: Forecast, figure: "SubFigure") -> None:
    assert output.backtest
    contestants = _contestants(output.backtest)
    figure.suptitle(_backtest_title(output), fontsize="medium", parse_math=False)
    colours = [pictures.BLUE] + ["0.7"] * len(output.backtest.baselines)
    for index, (score, title) in enumerate(SCORES.items(), 1):
        axes = figure.add_subplot(1, len(SCORES), index)
        values = [getattr(x, score) for x in contestants.values()]
        axes.bar_label(axes.barh(list(contestants), values, color=colours), fmt="%.3f", padding=2)
        axes.set(xlim=(min(0, 1.6 * min(values)), 1.22), xticks=[0, 0.5, 1], xlabel=title)
        axes.invert_yaxis()
        axes.tick_params(labelleft=index == 1)
        axes.spines[["top", "right"]].set_visible(False)


WRITERS = {
    "png": Writer(media_types.PNG, _write_png),
    "txt": may_be_empty(text.writer(_describe)),
}
