"""How the tasks appear in the console: maps that can be zoomed."""

from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from statistics import median
from typing import Any, ClassVar

import numpy as np

from hexad.view import BLUE, ORANGE, Figure, Row, Scored, View, control
from hexad_hic.forecast.trust import BASELINES
from hexad_hic.matrix.bins import format_bp
from hexad_hic.plot import Panel, balanced
from hexad_hic.tads.schemas import Boundary

LOW, HIGH, LEVELS = 0.1, 30, 255  # contacts over the mean; level 0 is a masked bin
COLOURS = ("#ffffff", "#fff0a9", "#feb24c", "#fc4e2a", "#bd0026", "#67001f")
MASKED, OUTLINE = "#d4d4d4", "#003f7f"
SELECTION = {
    "chrom": control("Chromosomes", "With commas between; all if left empty.", common=True),
    "region": control("Region", common=True),
    "resolution": control(
        "Resolution", "Such as 40kb; chosen by depth if left empty.", common=True
    ),
}


def _level(ratio: Any) -> Any:
    share = np.log(np.clip(ratio, LOW, HIGH) / LOW) / np.log(HIGH / LOW)
    return 1 + share * (LEVELS - 1)


def heatmap(panel: Panel) -> Figure:
    """A byte for each pixel. Each map is scaled to its own mean, so depth is not seen as change."""
    levels = np.nan_to_num(_level(balanced(panel))).astype(np.uint8)
    step, size = panel.resolution / 1e6, len(levels)
    start, end = panel.span.start * step, panel.span.stop * step
    stops = np.linspace(1 / LEVELS, 1, len(COLOURS)).tolist()
    ticks = {"tickvals": [float(_level(x)) for x in (0.1, 1, 10)], "ticktext": ["0.1", "1", "10"]}
    image = {
        "type": "heatmap",
        "z": {"dtype": "u1", "bdata": b64encode(levels).decode(), "shape": f"{size},{size}"},
        "x0": start + step / 2,
        "dx": step,
        "y0": start + step / 2,
        "dy": step,
        "zmin": 0,
        "zmax": LEVELS,
        "colorscale": [(0, MASKED), *zip(stops, COLOURS, strict=True)],
        "colorbar": {"thickness": 10, "len": 0.6, "outlinewidth": 0, **ticks},
        "hovertemplate": "%{x:.3f} and %{y:.3f} Mb<extra></extra>",
    }
    edges = [(first / 1e6, last / 1e6) for first, last in panel.domains]
    outlines = {
        "x": [x for a, b in edges for x in (a, b, b, a, a, None)],
        "y": [y for a, b in edges for y in (a, a, b, b, a, None)],
        "mode": "lines",
        "line": {"color": OUTLINE, "width": 1.5},
        "hoverinfo": "skip",
    }
    axis = {"constrain": "domain", "showgrid": False, "zeroline": False}
    layout = {
        "showlegend": False,
        "xaxis": axis | {"title": {"text": f"{panel.span.chrom} (Mb)"}, "range": [start, end]},
        "yaxis": axis | {"range": [end, start], "scaleanchor": "x"},
    }
    caption = (
        f"Contacts over the mean, on {panel.span.chrom} from {start:,g} to {end:,g} Mb; grey bins "
        f"are masked.{' Domains are outlined.' * bool(edges)} {panel.part}"
    )
    return Figure(panel.title, [image, outlines], layout, caption.strip())


def _insulation(panel: Panel, track: np.ndarray, boundaries: Iterable[Boundary]) -> Figure:
    size, span = panel.resolution, panel.span
    scores = track.astype(float).round(3).tolist()
    line = {"x0": (span.start + 0.5) * size / 1e6, "dx": size / 1e6, "y": scores, "mode": "lines"}
    own = [x for x in boundaries if x.chrom == span.chrom]
    own = [x for x in own if span.start <= x.position // size < span.stop]
    marks = {
        "name": "boundary",
        "x": [x.position / 1e6 for x in own],
        "y": [scores[x.position // size - span.start] for x in own],
        "hovertext": [f"{x.position:,}: strength {x.strength:.2f}" for x in own],
        "hoverinfo": "text",
        "mode": "markers",
        "marker": {"color": ORANGE, "size": 9},
    }
    layout = {
        "showlegend": True,
        "xaxis": {"title": {"text": f"{span.chrom} (Mb)"}, "zeroline": False},
        "yaxis": {"title": {"text": "insulation (log2)"}, "fixedrange": True},
    }
    traces = [line | {"name": "insulation", "line": {"color": BLUE, "width": 1.5}}, marks]
    caption = f"Few contacts cross a dip, and a deep one is a boundary. {panel.part}"
    return Figure(f"{panel.title}: insulation", traces, layout, caption.strip())


class MapsView(View):
    """For an output with `panels`."""

    pastes = {"txt": "A dense matrix, or a list of contacts", "jsonl": "JSON Lines"}
    form: ClassVar[Mapping[str, Any]] = SELECTION

    def facts(self, result: Scored) -> Row:
        assert result.output
        return {**super().facts(result), "Resolution": format_bp(result.output.resolution)}

    def figures(self, result: Scored) -> Iterable[Figure]:
        assert result.output
        return map(heatmap, result.output.panels)


class DomainsView(MapsView):
    """Each map with its domains outlined, and its insulation track with the boundaries."""

    def facts(self, result: Scored) -> Row:
        assert result.output
        sizes = [x.end - x.start for x in result.output.domains]
        middle = format_bp(round(median(sizes))) if sizes else None
        counts = {"Domains": len(sizes), "Boundaries": len(result.output.boundaries)}
        return {**counts, "Median size": middle, **super().facts(result), **counts}

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        self.table("Domains", "A score, from 0 to 1, says how little it touches its neighbours.")
        self.table("Boundaries", "Strength is its dip in log2; sigmas, that over the map's noise.")
        return super().tables(result)

    def figures(self, result: Scored) -> Iterator[Figure]:
        assert result.output
        for panel in result.output.panels:
            yield heatmap(panel)
            if panel.track is not None:
                yield _insulation(panel, panel.track, result.output.boundaries)

    def downloads(self) -> Iterator[dict[str, Any]]:
        """The format `boundaries` is BED."""
        for each in super().downloads():
            yield each | {"ending": "boundaries.bed"} if each["label"] == "Boundaries" else each


class ForecastView(MapsView):
    """The last maps and their forecasts, and the backtest beside its baselines."""

    pastes = {}
    form = {"steps": control("Maps to forecast", "1 if left empty.", common=True), **SELECTION}

    def facts(self, result: Scored) -> Row:
        assert result.output
        facts: dict[str, Any] = {"Maps forecast": len(result.output.steps)}
        if backtest := result.output.backtest:
            _, best = backtest.best_baseline("pearson")
            facts |= {"Backtest, Pearson": backtest.pearson, "Best trivial forecast": best}
        return {**facts, "Resolution": format_bp(result.output.resolution)}

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        assert result.output
        tables: dict[str, Iterable[Row]] = {}
        if backtest := result.output.backtest:
            self.table("Backtest", "The last map, as forecast from the others. Higher is better.")
            tables["Backtest"] = [
                {"Forecast by": BASELINES.get(name, name), "Pearson": x.pearson, "HiCRep": x.hicrep}
                for name, x in {"this model": backtest, **backtest.baselines}.items()
            ]
        self.table("Maps", "They were taken in this order.")
        maps = [(x.time, x.map, "given") for x in result.output.order]
        maps += [(x.time, x.file, "forecast") for x in result.output.steps]
        return {**tables, "Maps": [{"Time": x, "Map": y, "Kind": z} for x, y, z in maps]}

    def figures(self, result: Scored) -> Iterable[Figure]:
        assert result.output
        figures = list(super().figures(result))
        if len(figures) >= (steps := len(result.output.steps)):
            figures[-steps].chosen = True
        return figures

    def downloads(self) -> Iterator[dict[str, Any]]:
        """A cooler holds one map, so several come as a zip, and then one by one."""
        is_alone = len(self.files) == 1
        for each in super().downloads():
            if "file" in each and not is_alone:
                yield each | {"label": each["label"].replace("Step", "Step ")}
            elif each.get("format") not in (None, "zip" if is_alone else "cool"):
                yield each
