"""How `splice-variants` appears in the console."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hexad.pages import tag
from hexad.view import GREY, TABLES, Figure, Histogram, Row, Scored, View, control
from hexad_splice.sites.console import GENOME, mirrored, stems
from hexad_splice.variants.schemas import CHANGES, Allele, Alleles

MOST_DRAWN, MARGIN, NOTABLE = 20, 25, 0.2  # alleles; bases beside the sites; a delta


def _name(found: Alleles, allele: Allele) -> str:
    ref, alt = (x if len(x) <= 12 else f"({len(x):,} bases)" for x in (found.ref, allele.alt))
    return f"{found.chrom}:{found.pos} {ref}>{alt}"


def _figure(found: Alleles, allele: Allele) -> Figure:
    signed = [(x.kind, x.position, score) for x in allele.sites for score in (x.ref, -x.alt)]
    places = [found.pos, *(x.position for x in allele.sites)]
    layout = mirrored("score", min(places) - MARGIN, max(places) + MARGIN)
    line = {"type": "line", "x0": found.pos, "x1": found.pos, "y0": -1.1, "y1": 1.1}
    layout["shapes"] = [line | {"line": {"color": GREY, "dash": "dash", "width": 1.5}}]
    caption = "Scores on the reference point up, and with the variant (dashed) down."
    events = [f"{x} in {x.transcript} (score {x.score:.2f})" for x in allele.consequences]
    html = f"{tag('h2', 'Likely consequences')}<ul>{tag('li', *events)}</ul>" if events else ""
    title = f"{_name(found, allele)}, delta {allele.delta:.2f}"
    return Figure(title, stems(signed), layout, caption, html)


class VariantsView(View):
    """The alleles with the largest changes first, wherever they stand in the file."""

    pastes = {"vcf": "Variants, one a line (13-32339-G-A or HGVS), or VCF", **TABLES}
    sorted_by = "Delta"
    form = {
        "reference": control("Reference", GENOME, common=True, required=True),
        "distance": control("Distance", "How far from a variant a site may lie.", common=True),
        "mask": control("Mask by the annotation", common=True),
        "annotation": control("Other genes", "Another reference, whose genes are used instead."),
        "info_key": control("INFO field of the VCF"),
    }

    def __init__(self, task: Any) -> None:
        super().__init__(task)
        self._largest: list[tuple[float, int, Alleles, Allele]] = []
        self._deltas, self._alleles, self._scored, self._notable = Histogram(), 0, 0, 0

    def notes(self, result: Scored) -> Iterator[str]:
        assert result.output
        yield from super().notes(result)
        for allele in result.output.alleles:
            if allele.delta is None and allele.reason:
                cause = allele.reason.partition(":")[0].replace("_", " ")
                yield f"An allele was not scored: {cause}. The table says more."

    def facts(self, result: Scored) -> Row:
        return {}

    def figures(self, result: Scored) -> Iterable[Figure]:
        return ()  # which alleles are worth one is known only at the end

    def tables(self, result: Scored) -> Mapping[str, Iterable[Row]]:
        assert result.output
        self.table("Alleles", "Delta is the largest of the four changes, from 0 to 1.")
        return {"Alleles": [self._row(result.output, x) for x in result.output.alleles]}

    def _row(self, found: Alleles, allele: Allele) -> Row:
        self._alleles += 1
        changes = {name: getattr(allele, name) for name in CHANGES}
        largest = None
        if allele.delta is not None:
            self._deltas.add(allele.delta)
            self._scored += 1
            self._notable += allele.delta >= NOTABLE
            keep = heapq.heappush if len(self._largest) < MOST_DRAWN else heapq.heappushpop
            keep(self._largest, (allele.delta, -self._alleles, found, allele))
            name = max(changes, key=lambda name: changes[name] or 0)
            if allele.delta >= 0.005 and (at := getattr(allele, f"{name}_position")):
                largest = f"{name.replace('_', ' ')} at {at:,}"
        return {
            "Variant": _name(found, allele),
            "Delta": allele.delta and round(allele.delta, 3),
            "Gene": allele.gene,
            "Largest change": largest,
            "Likeliest consequence": next(map(str, allele.consequences), None),
            "Annotated site lost": allele.annotated_site_lost or None,
            **{
                name.replace("_", " ").capitalize(): x and round(x, 3)
                for name, x in changes.items()
            },
            "Why not scored": allele.reason,
        }

    def finish(self) -> None:
        largest = sorted(self._largest, reverse=True)
        self.shown = [_figure(found, allele) for _, _, found, allele in largest]
        self.summary = {
            "Alleles": self._alleles,
            "Not scored": self._alleles - self._scored or None,
            f"Delta of {NOTABLE} or more": self._notable,
            "Largest delta": largest[0][0] if largest else None,
        }
        if self._scored > MOST_DRAWN:
            self.shown.insert(0, every := self._deltas.figure("All alleles", "delta", "alleles"))
            every.caption = f"The {MOST_DRAWN} with the largest delta have figures of their own."
