"""Turn an allele into the bases that it changes, or say why it cannot be scored."""

import re
from typing import TYPE_CHECKING, NamedTuple

from hexad_splice.variants.schemas import Variant

if TYPE_CHECKING:  # it brings pysam
    from hexad_splice.variants.genome import Genome

LONGEST_ALLELE = 10_000
SHIFT = 200  # how far an insertion or a deletion is moved along a repeat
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


def _shared(one: str, other: str) -> int:
    """The length of their common start."""
    differing = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def edit_of(genome: "Genome", variant: Variant, alt: str) -> Edit:
    """Trimmed and moved left, so that every spelling of one change gets the same scores."""
    contig, start = genome.contig(variant.chrom), variant.pos - 1
    assert contig
    ref, alt = variant.ref.upper(), alt.upper()
    if len(ref) == len(alt) == 1:
        return Edit(contig, start, start + 1, alt)
    before = genome.bases(contig, max(start - SHIFT, 0), start) if len(ref) != len(alt) else ""
    ref, alt, start = before + ref, before + alt, start - len(before)
    tail = _shared(ref[::-1], alt[::-1])
    ref, alt = ref[: len(ref) - tail], alt[: len(alt) - tail]
    head = _shared(ref, alt)
    return Edit(contig, start + head, start + len(ref), alt[head:])
