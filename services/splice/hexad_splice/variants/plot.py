"""Draw each allele: its sites' scores, and beside them its likeliest transcripts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import IO, TYPE_CHECKING

from hexad import pictures
from hexad.progress import printable
from hexad.task import Result
from hexad_splice.formats.vcf import Results
from hexad_splice.sites.plot import draw_stems, finish
from hexad_splice.variants.schemas import Alleles, Consequence, Variant

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS, MOST_CONSEQUENCES = 40, 3
KEPT, GAINED, LOST = "0.55", "#009E73", "white"
Box = tuple[float, float, str, int | None]  # from, to, colour, and an exon's number


def write_png(results: Results, out: IO[bytes]) -> None:
    """Writes a panel for each of up to MOST_PANELS alleles."""
    figure, panels = pictures.panels(_by_allele(results), MOST_PANELS, ", or write .vcf")
    for result, axes in panels:
        _draw(result.output, axes)
    if any(axes.child_axes for _, axes in panels):
        figure.set_layout_engine("constrained", rect=(0, 0, 0.63, 1))
    out.write(finish(figure, "position (dashed: the variant)"))


def _by_allele(results: Results) -> Iterator[Result[Variant, Alleles]]:
    for result in results:
        if not (output := result.output):
            yield result
            continue
        for allele in output.alleles:
            yield replace(result, output=output.model_copy(update={"alleles": [allele]}))


def _draw(output: Alleles | None, axes: "Axes") -> None:
    sites = output.alleles[0].sites if output else []
    stems = [(x.kind, x.position, height) for x in sites for height in (x.ref, -x.alt)]
    draw_stems(axes, stems, "alternate   score   reference")
    if output:
        allele, pos = output.alleles[0], output.pos
        where = f"{allele.gene or 'strand'} {allele.strand}"
        verdict = allele.reason or f"{where}, delta {allele.delta:.2f}"
        verdict += ", annotated site lost" * bool(allele.annotated_site_lost)
        verdict += ", other version" * bool(output.notes)
        change = f"{output.ref[:12]}>{allele.alt[:12]}"
        pictures.set_title(axes, f"{output.chrom}:{pos:,} {change}   {verdict}")
        axes.axvline(pos, color="0.5", linestyle="--", linewidth=0.8, zorder=0)
        reach = max([50, *(abs(x.position - pos) for x in sites)]) * 1.1
        axes.set_xlim(pos - reach, pos + reach)
        if allele.consequences:
            _draw_consequences(allele.consequences, axes.inset_axes((1.03, 0, 0.6, 1)))


def _draw_consequences(events: Sequence[Consequence], axes: "Axes") -> None:
    """A row for each, from 5' to 3' and not to scale."""
    pictures.set_title(axes, f"{events[0].transcript[:40]}, 5' to 3'")
    for row, event in enumerate(events[:MOST_CONSEQUENCES]):
        y, boxes = -row - 0.7, _boxes(event)
        axes.text(
            0, -row - 0.2, printable(f"{event.score:.2f}  {event}"), size="small", va="center"
        )
        axes.hlines(y, boxes[0][0], boxes[-1][1], "0.75", linewidth=0.8, zorder=0)
        for start, end, colour, number in boxes:
            style = {"color": colour, "edgecolor": "0.2", "hatch": "///" * (colour == LOST)}
            axes.barh(y, end - start, 0.28, start, linewidth=0.6, **style)  # type: ignore[arg-type]
            if number:
                middle = {"ha": "center", "va": "center", "size": "x-small", "color": "white"}
                axes.text((start + end) / 2, y, str(number), fontdict=middle)
        used = [box for box in boxes if box[2] != LOST]
        for (_, donor, *_), (acceptor, *_) in pairwise(used):
            if donor < acceptor:
                bend = [donor, (donor + acceptor) / 2, acceptor], [y + 0.14, y + 0.32, y + 0.14]
                axes.plot(*bend, color="0.2", linewidth=0.9)
    axes.set(xlim=(-0.1, 10.1), ylim=(-MOST_CONSEQUENCES, 0))
    axes.set_axis_off()
    axes.set_in_layout(False)


def _boxes(event: Consequence) -> list[Box]:
    first, last = event.exons[0], event.exons[-1]
    if event.kind == "exon_skipping":
        return [(0, 2, KEPT, first - 1), (4, 6, LOST, None), (8, 10, KEPT, last + 1)]
    if event.kind != "cryptic_site":
        start, end = (4.2, 5.8) if event.kind == "pseudo_exon" else (2, 8)
        return [(0, 2, KEPT, first), (start, end, GAINED, None), (8, 10, KEPT, last)]
    is_donor, grows = event.site == "donor", (event.bases or 0) > 0
    other = None if event.bases is None else first + (1 if is_donor else -1)
    boxes: list[Box] = [(0, 3, KEPT, first), (3, 4.2, GAINED if grows else LOST, None)]
    boxes.append((8, 10, KEPT, other))
    return boxes if is_donor else [(10 - b, 10 - a, colour, n) for a, b, colour, n in boxes[::-1]]
