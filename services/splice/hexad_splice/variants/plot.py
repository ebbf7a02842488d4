"""Draw the sites near a variant: the reference upwards, and the alternate allele downwards."""

from collections.abc import Iterator
from dataclasses import replace
from typing import IO, TYPE_CHECKING

from hexad import pictures
from hexad.task import Result
from hexad_splice.formats.vcf import Results
from hexad_splice.sites.plot import draw_stems, finish
from hexad_splice.variants.schemas import Alleles, Variant

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 40


def write_png(results: Results, out: IO[bytes]) -> None:
    figure, panels = pictures.panels(_by_allele(results), MOST_PANELS, ", or write .vcf")
    for result, axes in panels:
        _draw(result.output, axes)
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
        change = f"{output.ref[:12]}>{allele.alt[:12]}"
        pictures.set_title(axes, f"{output.chrom}:{pos:,} {change}   {verdict}")
        axes.axvline(pos, color="0.5", linestyle="--", linewidth=0.8, zorder=0)
        reach = max([50, *(abs(x.position - pos) for x in sites)]) * 1.1
        axes.set_xlim(pos - reach, pos + reach)
