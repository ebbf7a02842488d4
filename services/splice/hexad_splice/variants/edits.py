"""Turn an allele into the bases that it changes, or say why it cannot be scored."""

import re
from typing import TYPE_CHECKING, NamedTuple

from hexad_splice.variants.schemas import Variant

if TYPE_CHECKING:  # it brings pysam
    from hexad_splice.variants.genome import Genome

LONGEST_ALLELE = 10_000
SHIFT = 200  # how far a repeat is followed on each side of an insertion or a deletion
_BASES = re.compile("[ACGTN]+")


class Edit(NamedTuple):
    """`inserted` takes the place of the bases from `start` up to `end`, counted from 0."""

    contig: str
    start: int
    end: int
    inserted: str


def record_fault(genome: "Genome", variant: Variant) -> str | None:
    """The reason that holds for all its alleles."""
    if not (contig := genome.contig(variant.chrom)):
        lacking = f"the reference has no {variant.chrom[:50]!r}"
        return f"unknown_contig: {genome.build_conflict(variant.chrom) or lacking}"
    ref = variant.ref.upper()
    if not _BASES.fullmatch(ref):
        return "not_bases: REF must be A, C, G, T or N; write an indel with the base before it"
    if len(ref) > LONGEST_ALLELE:
        return f"too_long: REF has over {LONGEST_ALLELE:,} bases"
    start, size = variant.pos - 1, genome.lengths[contig]
    if not 0 <= start <= size - len(ref):
        return f"wrong_reference: {contig} runs from 1 to {size:,}"
    found = genome.bases(contig, start, start + len(ref))
    # A VCF has N, or one of its meanings, where a FASTA has another IUPAC code.
    if found != ref and any(a != b and a in "ACGTN" for a, b in zip(found, ref, strict=True)):
        return f"wrong_reference: the reference has {found[:20]} here, not {ref[:20]}"
    return None


def allele_fault(alt: str) -> str | None:
    if alt == ".":
        return "no_allele: the record has no ALT"
    if alt == "*":
        return "overlapping_deletion: it is scored in the deletion's own record"
    if any(mark in alt for mark in "<[]."):
        return "symbolic: only alleles that are spelt out in bases are scored"
    if not _BASES.fullmatch(alt.upper()):
        return "not_bases: ALT must be A, C, G, T or N; write an indel with the base before it"
    if "N" in alt.upper():
        return "unknown_base: ALT holds an N"
    if len(alt) > LONGEST_ALLELE:
        return f"too_long: ALT has over {LONGEST_ALLELE:,} bases"
    return None


def _shared_start(one: str, other: str) -> int:
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def shared_ends(ref: str, alt: str) -> tuple[int, int]:
    """How many bases two sequences have in common at their start, and at their end."""
    return _shared_start(ref, alt), _shared_start(ref[::-1], alt[::-1])


def unchanged_ends(ref: str, alt: str) -> tuple[int, int]:
    """How many bases at the start, and at the end, no spelling of the change would touch."""
    (head, tail), shorter = shared_ends(ref, alt), min(len(ref), len(alt))
    return (0, 0) if ref == alt else (min(head, shorter - tail), min(tail, shorter - head))


def edit_of(genome: "Genome", variant: Variant, alt: str) -> Edit:
    """Trimmed, and widened over the repeat along which an indel could slide (fully justified).

    So every spelling of one change, on either strand, is the same edit.
    """
    contig, start = genome.contig(variant.chrom), variant.pos - 1
    assert contig
    ref, alt = variant.ref.upper(), alt.upper()
    if len(ref) != len(alt):
        around = genome.bases(contig, start - SHIFT, start + len(ref) + SHIFT)
        before, after = around[:SHIFT], around[-SHIFT:]
        ref, alt, start = before + ref + after, before + alt + after, start - SHIFT
    head, tail = unchanged_ends(ref, alt)
    return Edit(contig, start + head, start + len(ref) - tail, alt[head : len(alt) - tail])
