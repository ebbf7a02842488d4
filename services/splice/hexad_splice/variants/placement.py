"""Between a genome's coordinates and those of an edit's two alleles on one strand."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from hexad_splice.dna import reverse_complement
from hexad_splice.formats.gtf import Span, Transcript
from hexad_splice.scanner.exons import FIRST, INTERNAL, LAST
from hexad_splice.variants.alleles import (
    ABSENT,
    MAIN_TRANSCRIPT,
    OTHER_TRANSCRIPT,
    PAD,
    AllelePair,
    AnnotatedExon,
)
from hexad_splice.variants.edits import Edit, shared_ends
from hexad_splice.variants.effects import Site
from hexad_splice.variants.genome import Gene, Genome


class Placement(NamedTuple):
    """An edit as one gene, or one strand outside genes, reads it."""

    edit: Edit
    strand: str
    gene: Gene | None
    pair: AllelePair

    @property
    def growth(self) -> int:
        """How much longer the alternate allele is."""
        return len(self.pair.alt) - len(self.pair.ref)

    def span(self, span: Span) -> Span:
        """A half-open span of the contig, on the pair's reference."""
        start, end = sorted(_along(self.edit, self.strand, at) for at in span)
        return start, end

    def position(self, base: int) -> int:
        """The position on the contig, from 1, of a base of the pair's reference."""
        edit = self.edit
        return edit.start - PAD + base + 1 if self.strand == "+" else edit.end + PAD - base

    def alt_position(self, base: int) -> tuple[int, int | None]:
        """The same for a base of the alternate allele, and which inserted base it is, from 1.

        As in a normalised VCF the indel lies leftmost, and its bases count as the one before them.
        """
        ref, alt = self.pair.ref[PAD:-PAD], self.pair.alt[PAD:-PAD]
        at = base - PAD if self.strand == "+" else len(alt) + PAD - 1 - base
        tail = shared_ends(ref, alt)[self.strand == "+"]
        removed, put = len(ref) - tail, len(alt) - tail
        if removed <= at < put:
            return self.edit.start + removed, at - removed + 1
        return self.edit.start + (at if at < put else at - put + removed) + 1, None

    def site_position(self, site: Site) -> tuple[int, int | None]:
        """`alt_position` of a site's exon base; one that the reference has keeps its own."""
        if site.on_ref == ABSENT:
            return self.alt_position(site.on_alt - site.is_donor)
        return self.position(site.on_ref - site.is_donor), None


def placements(genome: Genome, edit: Edit) -> list[Placement]:
    """One for each gene that the edit touches, or else one for each strand."""
    text = genome.bases(edit.contig, edit.start - PAD, edit.end + PAD)
    alleles = text, text[:PAD] + edit.inserted + text[-PAD:]

    def placed(strand: str, gene: Gene | None) -> Placement:
        ref, alt = alleles if strand == "+" else map(reverse_complement, alleles)
        exons = None
        if gene and gene.transcripts:
            ranks = [MAIN_TRANSCRIPT] + [OTHER_TRANSCRIPT] * (len(gene.transcripts) - 1)
            near = (
                x for pair in zip(gene.transcripts, ranks, strict=True) for x in _near(edit, *pair)
            )
            exons = tuple(sorted(set(near)))
        return Placement(edit, strand, gene, AllelePair(ref, alt, exons))

    genes = genome.genes(edit.contig, edit.start, edit.end)
    return [placed(x.strand, x) for x in genes] or [placed(strand, None) for strand in "+-"]


def _along(edit: Edit, strand: str, place: int) -> int:
    return place - edit.start + PAD if strand == "+" else edit.end + PAD - place


def _near(edit: Edit, transcript: Transcript, rank: int) -> Iterator[AnnotatedExon]:
    exons = transcript.exons
    low, high = (bisect_left(exons, (at,)) for at in (edit.start - PAD, edit.end + PAD))
    leftmost, rightmost = (FIRST, LAST) if transcript.strand == "+" else (LAST, FIRST)
    for index in range(max(low - 1, 0), high):
        if exons[index][1] > edit.start - PAD:
            start, end = sorted(_along(edit, transcript.strand, at) for at in exons[index])
            shape = {0: leftmost, len(exons) - 1: rightmost}.get(index, INTERNAL)
            yield AnnotatedExon(start, end, shape, rank)
