"""An exon with its flanks: checked, and cut from a reference for BED and GTF files."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from hexad.errors import BadInput
from hexad.files import Source
from hexad.progress import say
from hexad.task import Record
from hexad_splice import dna
from hexad_splice.formats import gtf

if TYPE_CHECKING:
    from hexad_splice.variants.genome import Genome

INTRON = 75  # bases on each side
LONGEST = 100_000
SUFFIXES = ("bed", *gtf.SUFFIXES)

Placed = tuple[str | None, str, str, int, int, str]  # name, place, contig, start, end, strand


def _ends(text: str) -> tuple[str, str]:
    return text[INTRON - 2 : INTRON], text[-INTRON : 2 - INTRON]


def checked(text: str) -> str:
    """On the sense strand. Raises ValueError unless it is an exon between AG and GT or GC."""
    text = dna.checked(text).upper().replace("U", "T")
    if not 2 * INTRON < len(text) <= LONGEST + 2 * INTRON:
        raise ValueError(
            f"it has {len(text):,} bases; give an exon of up to {LONGEST:,} "
            f"with {INTRON} of intron on each side"
        )
    for strand in (text, dna.reverse_complement(text)):
        if _ends(strand) in (("AG", "GT"), ("AG", "GC")):
            return strand
    raise ValueError(
        "the exon lies between {} and {}, not AG and GT or GC; give an internal exon ".format(
            *_ends(text)
        )
        + f"with exactly {INTRON} bases of intron on each side"
    )


def read_exons(source: Source, genome: "Genome") -> Iterator[Record]:
    empty = True
    for name, place, chrom, start, end, strand in (_bed if source.suffix == "bed" else _gtf)(
        source
    ):
        empty, name = False, name or f"{chrom}:{start + 1}-{end}"
        if not (contig := genome.contig(chrom)):
            yield Record(name, place, error=BadInput(f"the reference has no {chrom[:50]!r}"))
        elif end > genome.lengths[contig] or end - start > LONGEST:
            problem = f"it must lie within {contig}, and have at most {LONGEST:,} bases"
            yield Record(name, place, error=BadInput(problem))
        else:
            text = genome.bases(contig, start - INTRON, end + INTRON)
            yield Record(
                name, place, {"sequence": dna.reverse_complement(text) if strand == "-" else text}
            )
    if empty:
        raise BadInput(f"{source.name}: there are no internal exons in it")


def _bed(source: Source) -> Iterator[Placed]:
    """A line is an exon, or with three blocks or more a transcript."""
    with source.text() as stream:
        for number, line in enumerate(stream, 1):
            cells = [cell.strip() for cell in line.split("\t" if "\t" in line.strip() else None)]
            if not any(cells) or cells[0].startswith("#") or line.startswith(("track", "browser")):
                continue
            chrom, first, last, name, _, strand, *more = [*cells, *[""] * 12][:12]
            if first.lower().endswith("start"):  # a header
                continue
            try:
                start, end = int(first), int(last)
                sizes, offsets = ([int(x) for x in cell.split(",") if x] for cell in more[-2:])
                blocks = [(start + x, start + x + y) for x, y in zip(offsets, sizes, strict=True)]
            except ValueError:
                start, end, blocks = 0, 0, []
            if not 0 <= start < end:
                raise BadInput(f"line {number} is not BED: a contig, a start from 0 and an end")
            place = f"{source.name}, line {number}"
            if len(blocks) < 2:
                yield name.strip(".") and name, place, chrom, start, end, strand
            for block in blocks[1:-1]:
                yield None, place, chrom, *block, strand


def _gtf(source: Source) -> Iterator[Placed]:
    """The distinct internal exons; or all, in a list of exons that are not joined."""
    transcripts = gtf.read_transcripts(source, fewest=1)
    inner = slice(1, -1) if any(len(x.exons) > 1 for x in transcripts) else slice(None)
    every, kept = (
        dict.fromkeys((x.record, *exon, x.strand) for x in transcripts for exon in x.exons[part])
        for part in (slice(None), inner)
    )
    if outer := len(every) - len(kept):
        say(f"hexad: {source.name}: {outer:,} exons begin or end a transcript, and have no class")
    for chrom, start, end, strand in kept:
        yield None, f"{source.name}, exon {chrom}:{start + 1}-{end}", chrom, start, end, strand
