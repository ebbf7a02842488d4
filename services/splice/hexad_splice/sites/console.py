"""How `splice-sites` appears in the console, and what the other tasks of sequences share."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hexad.view import BLUE, ORANGE, TABLES, ClassifierView, Figure, Row, Scored, View, control

MOST_STEMS = 4000
STYLES = {"donor": (BLUE, "circle"), "acceptor": (ORANGE, "square")}
SEQUENCES = {"fa": "DNA, as FASTA or bare bases", **TABLES}
GENOME = "A genome that is registered on this server."


def stems(sites: Sequence[tuple[str, int, float]]) -> list[dict[str, Any]]:
    """A trace for each kind, of sites that are each a kind, a position and a signed score."""
    traces = []
    for kind, (colour, symbol) in STYLES.items():
        at = [position for own, position, _ in sites if own == kind]
        heights = [score for own, _, score in sites if own == kind]
        down = {"array": [-x for x in heights], "arrayminus": [0] * len(at), "symmetric": False}
        traces.append(
            {
                "name": kind,
                "x": at,
                "y": heights,
                "customdata": [abs(x) for x in heights],
                "mode": "markers",
                "marker": {"color": colour, "symbol": symbol, "size": 9},
                "error_y": {**down, "width": 0, "thickness": 1.5, "color": colour},
                "hovertemplate": "%{x:,}: %{customdata:.3f}",
            }
        )
    return traces


def mirrored(label: str, start: int, end: int) -> dict[str, Any]:
    """The axes of `stems`, whose scores grow both up and down."""
    ticks = {"tickvals": [-1, -0.5, 0, 0.5, 1], "ticktext": ["1", "0.5", "0", "0.5", "1"]}
    return {
        "showlegend": True,
        "xaxis": {"title": {"text": "position"}, "range": [start, end], "tickformat": ",d"},
        "yaxis": {"title": {"text": label}, "range": [-1.1, 1.1], "fixedrange": True, **ticks},
    }


class SitesView(View):
    """Each sequence's sites along it."""

    pastes = SEQUENCES
    form = {
        "min_score": control("Least score", "Sites that score less are left out.", common=True),
        "strand": control(
            "Strands", common=True, choices={"both": "Both", "+": "Plus only", "-": "Minus only"}
        ),
    }

    def facts(self, result: Scored) -> Row:
        assert result.input and result.output
        kinds = Counter(site.kind for site in result.output.sites)
        bases = len(result.input.sequence)
        return {"Bases": bases, "Donors": kinds["donor"], "Acceptors": kinds["acceptor"]}

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        self.table("Sites", "A position is the exon's base at the junction, from 1.")
        return super().tables(result)

    def figures(self, result: Scored) -> Iterable[Figure]:
        assert result.input and result.output
        best = sorted(result.output.sites, key=lambda site: -site.score)[:MOST_STEMS]
        signed = [(x.kind, x.position, x.score if x.strand == "+" else -x.score) for x in best]
        layout = mirrored("score", 0, len(result.input.sequence) + 1)
        caption = "Sites of the plus strand point up, and those of the minus strand down."
        if len(best) < len(result.output.sites):
            caption += f" The {MOST_STEMS:,} best of {len(result.output.sites):,} are drawn."
        return [Figure(str(result.id), stems(signed), layout, caption)]


class SequenceClassifierView(ClassifierView):
    """For `splice-window` and `exon-class`, which give each sequence a label."""

    pastes = SEQUENCES
    form = {
        "position": control("Position of the GT or AG", common=True),
        "reference": control("Reference", f"{GENOME} BED and GTF files need it.", common=True),
    }

    @classmethod
    def example_text(cls, task: Any) -> str:
        return ">{id}\n{sequence}\n".format(**task.example)

    def given(self, result: Scored) -> Row:
        return {"Bases": len(result.input.sequence)} if result.input else {}
