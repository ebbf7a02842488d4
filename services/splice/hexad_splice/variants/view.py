"""The terminal's view: a line for each allele, with its largest change."""

from typing import IO

from hexad.progress import printable
from hexad_splice.formats.vcf import Results
from hexad_splice.variants.effects import LEAST_LOSS
from hexad_splice.variants.schemas import CHANGES, Allele

LINE = "{:<22} {:<20} {:<14} {:<12} {:<6} {}\n"


def write_text(results: Results, out: IO[bytes]) -> None:
    """Writes a header, and then a line for each allele, with any notes under their variant's."""

    def write(*cells: object) -> None:
        out.write(LINE.format(*(printable(str(cell)) for cell in cells)).encode())

    write("id", "place", "change", "gene", "delta", "largest change, and likeliest consequence")
    for result in results:
        if not (found := result.output):
            write(result.id, "", "", "", "", "failed")
            continue
        for allele in found.alleles:
            change = f"{_short(found.ref)}>{_short(allele.alt)}"
            gene = allele.gene or f"{allele.strand} strand" * bool(allele.strand)
            delta = "" if allele.delta is None else f"{allele.delta:.2f}"
            write(
                result.id,
                f"{found.chrom}:{found.pos}",
                change,
                gene,
                delta,
                _largest(allele, found.pos),
            )
        out.writelines(f"  {printable(note)}\n".encode() for note in found.notes)


def _short(bases: str) -> str:
    return bases if len(bases) <= 12 else f"({len(bases):,})"


def _largest(allele: Allele, pos: int) -> str:
    if allele.delta is None or allele.delta < 0.005:
        return allele.reason or ""
    name = max(CHANGES, key=lambda name: getattr(allele, name))
    if allele.annotated_site_lost:  # the exon's other end may fall a little further than it
        losses = [x for x in CHANGES[1::2] if getattr(allele, x) >= LEAST_LOSS]
        name = min(losses or [name], key=lambda x: abs(getattr(allele, f"{x}_position") - pos))
    change = f"{name.replace('_', ' ')} at {getattr(allele, f'{name}_position')}"
    lost = " (annotated site lost)" * bool(allele.annotated_site_lost)
    return change + lost + "".join(f"; {x}" for x in allele.consequences[:1])
