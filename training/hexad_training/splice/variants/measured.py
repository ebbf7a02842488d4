"""Read variants whose effect on splicing was measured, in patients or in minigenes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.progress import say
from hexad.task import Saved
from hexad_splice import dna
from hexad_splice.formats.vcf import read_vcf
from hexad_splice.scanner.exons import INTERNAL
from hexad_splice.variants.alleles import MAIN_TRANSCRIPT, PAD, AllelePair, AnnotatedExon
from hexad_splice.variants.edits import allele_fault, edit_of, record_fault, unchanged_ends
from hexad_splice.variants.genome import Genome
from hexad_splice.variants.placement import placements
from hexad_splice.variants.schemas import Variant
from hexad_training.splice.data import cell, naming
from hexad_training.splice.loci import Locus, fingerprint
from hexad_training.splice.variants.reporters import Table

NOISE, FULL_EFFECT = 0.15, 0.65  # falls in PSI that count as no disruption, and as a certain one
DEEP = 60  # bases from any exon


class Measured(NamedTuple):
    """One variant on its gene's strand."""

    pair: AllelePair
    effect: float  # 1 if it disrupts splicing and 0 if not; a fall in PSI until `from_minigene`
    gene: str
    place: tuple[str, int] = ("", 0)  # its record and position, if it is from a VCF
    key: str = ""


class Assay(NamedTuple):
    """The variants of one file. A minigene's exons are more fragile than those in a patient."""

    name: str
    variants: list[Measured]
    is_minigene: bool


def info_of(saved: Saved) -> dict[str, str]:
    """A VCF record's INFO fields."""
    return dict(x.partition("=")[::2] for x in saved.cells[0][1].cells[7].split(";"))


def key_of(variant: Variant) -> str:
    """Names a variant among those that a model learnt from."""
    return f"{variant.chrom}-{variant.pos}-{variant.ref}-{variant.alt}"


def read_variants(source: Source, genome: Genome) -> Assay:
    """A VCF whose INFO has `SDV`, 0 or 1, or else `DPSI` from a minigene."""
    variants, is_minigene, outside = [], False, 0
    for record in read_vcf(source):
        if record.error or not record.saved:
            raise BadInput(f"{record.place}: {record.error}")
        info = info_of(record.saved)
        is_minigene = "SDV" not in info
        try:
            variant = Variant.model_validate(record.fields)
            effect = -float(info["DPSI"]) if is_minigene else ("0", "1").index(info["SDV"])
        except (KeyError, ValueError):
            hint = "it needs a position, and SDV=0 or 1 or a DPSI in its INFO"
            raise BadInput(f"{record.place}: {hint}") from None
        if fault := record_fault(genome, variant) or allele_fault(variant.alt):
            raise BadInput(f"{record.place}: {fault}")
        placed = placements(genome, edit_of(genome, variant, variant.alt))[0]
        if not placed.gene:
            outside += 1
            continue
        place = variant.chrom, variant.pos
        variants.append(Measured(placed.pair, effect, placed.gene.symbol, place, key_of(variant)))
    if outside:
        say(f"left out: {outside:,} variants of {source.name} that lie in no annotated gene")
    return _from_minigene(source, variants) if is_minigene else Assay(source.name, variants, False)


def read_minigenes(table: Table, genes: Sequence[Locus]) -> Assay:
    """A table with `delta_psi`, less the exons of `genes`, which so stay fit to be tested on."""
    source, taken = table.source, {mark for gene in genes for mark in gene.fingerprints}
    variants = []
    for row in table.rows:
        with naming(source, row):
            ref = dna.checked(cell(source, row, "sequence")).upper()
            start, end = (int(cell(source, row, name)) for name in ("exon_start", "exon_end"))
            if "alt_sequence" in row.cells:
                alt = dna.checked(cell(source, row, "alt_sequence")).upper()
            else:
                at = int(cell(source, row, "offset"))
                alt = ref[:at] + dna.checked(cell(source, row, "alt")).upper() + ref[at + 1 :]
            fall = -float(cell(source, row, "delta_psi"))
        if not {fingerprint(dna.encode(ref), at) for at in (start, end - 1)} & taken:
            pair = _padded(ref, alt, [(start, end, INTERNAL)])
            variants.append(Measured(pair, fall, ref[start:end]))
    return _from_minigene(source, variants)


def _from_minigene(source: Source, variants: Sequence[Measured]) -> Assay:
    falls = np.array([x.effect for x in variants])
    falls /= 100 if np.abs(falls).max(initial=0) > 2 else 1  # PSI may be in per cent
    effects = ((falls - NOISE) / (FULL_EFFECT - NOISE)).clip(0, 1).tolist()
    scaled = [x._replace(effect=effect) for x, effect in zip(variants, effects, strict=True)]
    return Assay(source.name, scaled, True)


def _padded(ref: str, alt: str, exons: Sequence[tuple[int, int, int]]) -> AllelePair:
    head, tail = unchanged_ends(ref, alt)
    before, after = ref[:head][-PAD:].rjust(PAD, "N"), ref[len(ref) - tail :][:PAD].ljust(PAD, "N")
    ref, alt = (before + x[head : len(x) - tail] + after for x in (ref, alt))
    shift = PAD - head
    moved = (AnnotatedExon(a + shift, b + shift, shape, MAIN_TRANSCRIPT) for a, b, shape in exons)
    return AllelePair(ref, alt, tuple(moved))


def simulated_background(genes: Sequence[Locus], count: int, random: np.random.Generator) -> Assay:
    """Random substitutions deep in introns, nearly all of which are harmless.

    Published sets are rich in the rare exceptions, and alone would make any new site look grave.
    """
    return Assay("simulated", [*_deep_substitutions(genes, count, random)], False)


def _deep_substitutions(
    genes: Sequence[Locus], count: int, random: np.random.Generator
) -> Iterator[Measured]:
    for index in random.integers(len(genes), size=count).tolist():
        gene = genes[index]
        at = int(random.integers(*gene.span))
        exons = [x for transcript in gene.transcripts for x in transcript]
        if any(start - DEEP < at < end + DEEP for start, end in exons):
            continue
        low = max(at - PAD, 0)
        codes = gene.codes[low : at + PAD + 1].copy()
        ref = dna.decode(codes)
        codes[at - low] = (codes[at - low] + random.integers(1, 4)) % 4
        near = [(a - low, b - low, INTERNAL) for a, b in exons if a < at + PAD and b > at - PAD]
        yield Measured(_padded(ref, dna.decode(codes), near), 0, f"simulated {index}")
