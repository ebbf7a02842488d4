"""How `hic-changes` appears in the console: the changes first, then everything that was tested."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from hexad.view import BLUE, GREY, ORANGE, Figure, Row, Scored, control
from hexad_hic.changes.schemas import BoundaryChange, Changes
from hexad_hic.console import OUTLINE, SELECTION, MapsView, heatmap
from hexad_hic.plot import Panel

MOST_COMPARISONS = 12  # that are drawn
STYLES = {
    "none": {"color": GREY, "size": 5, "opacity": 0.6},
    "appears": {"color": BLUE, "size": 11, "symbol": "triangle-up"},
    "strengthens": {"color": BLUE, "size": 11, "symbol": "triangle-up-open"},
    "weakens": {"color": ORANGE, "size": 11, "symbol": "triangle-down-open"},
    "vanishes": {"color": ORANGE, "size": 11, "symbol": "triangle-down"},
}
STRENGTH = "A strength is log2 of the contacts within a boundary's flanks over those across it."


def _row(x: BoundaryChange) -> Row:
    return {
        "Chrom": x.chrom,
        "Position": x.position,
        "Change": x.change,
        "From": x.before,
        "To": x.after,
        "Strength before": x.strength_before,
        "Strength after": x.strength_after,
        "q-value": x.q_value,
    }


def _points(change: str, own: Sequence[BoundaryChange]) -> dict[str, Any]:
    return {
        "name": "n.s." if change == "none" else change,
        "mode": "markers",
        "marker": STYLES[change],
        "hovertext": [f"{x.chrom}:{x.position:,}, q = {x.q_value:.2g}" for x in own],
        "hoverinfo": "text",
    }


def _strengths(output: Changes, before: str, after: str) -> Figure:
    rows = [x for x in output.boundaries if (x.before, x.after) == (before, after)]
    every = [value for x in rows for value in (x.strength_before, x.strength_after)]
    ends = [min(every, default=0), max(every, default=1)]
    line = {"x": ends, "y": ends, "mode": "lines", "line": {"color": GREY, "width": 1}}
    traces = [line | {"showlegend": False, "hoverinfo": "skip"}]
    for change in STYLES:
        own = [x for x in rows if x.change == change]
        at = {"x": [x.strength_before for x in own], "y": [x.strength_after for x in own]}
        traces.append(_points(change, own) | at)
    layout = {
        "height": 400,
        "showlegend": True,
        "xaxis": {"title": {"text": f"strength in {before}"}, "zeroline": False},
        "yaxis": {"title": {"text": f"strength in {after}"}, "zeroline": False},
    }
    caption = f"Every boundary tested; n.s. is not significant. {STRENGTH}"
    return Figure(f"{before} \u2192 {after}", traces, layout, caption)


def _marked_map(output: Changes, panel: Panel) -> Figure:
    figure = heatmap(panel)
    here = [
        x
        for x in output.boundaries
        if x.change != "none" and x.chrom == panel.span.chrom and panel.title in (x.before, x.after)
    ]
    at = [x.position / 1e6 for x in here]
    names = [f"{x.change} from {x.before} to {x.after}" for x in here]
    marker = {"symbol": "circle-open", "size": 14, "color": OUTLINE, "line": {"width": 2}}
    rings = {"x": at, "y": at, "mode": "markers", "marker": marker}
    figure.traces = [*figure.traces, rings | {"hovertext": names, "hoverinfo": "text"}]
    figure.caption += " Only contacts near the diagonal are drawn. Rings mark the changes."
    return figure


class ChangesView(MapsView):
    """Each comparison's strengths, and each condition's map."""

    pastes = {}
    form = {
        "conditions": control("Each map's condition"),
        "control": control("Control"),
        "fdr": control("False discovery rate"),
        **{name: {**hints, "common": False} for name, hints in SELECTION.items()},
    }

    def facts(self, result: Scored) -> Row:
        assert result.output
        return {
            "Changes": sum(x.change != "none" for x in result.output.boundaries),
            "Tests": len(result.output.boundaries),
            "False discovery rate": f"{100 * result.output.fdr:g}%",
            "Resolution": super().facts(result)["Resolution"],
        }

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        assert result.output
        ranked = sorted(result.output.boundaries, key=lambda x: x.p_value)
        self.table("Changes", "The surest come first. A position counts from 0, as in BED.")
        self.table("Comparisons", "A difference under the detectable one is mostly missed.")
        own = super().tables(result)
        return {
            "Changes": [_row(x) for x in ranked if x.change != "none"],
            "Comparisons": own.get("Comparisons", ()),
            "Conditions": own.get("Conditions", ()),
            "Every boundary tested": map(_row, ranked),
        }

    def figures(self, result: Scored) -> Iterator[Figure]:
        assert result.output
        for pair in result.output.comparisons[:MOST_COMPARISONS]:
            yield _strengths(result.output, pair.before, pair.after)
        yield from (_marked_map(result.output, panel) for panel in result.output.panels)
