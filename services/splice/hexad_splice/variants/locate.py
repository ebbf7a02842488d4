"""Place a variant that was given as text on the reference, as a VCF would have it."""

import re
from typing import NamedTuple

from hexad import references
from hexad.errors import BadInput
from hexad_splice import dna
from hexad_splice.formats import hgvs
from hexad_splice.formats.contigs import plain
from hexad_splice.formats.gtf import Transcript
from hexad_splice.formats.hgvs import Coordinates, Hgvs, Position
from hexad_splice.variants.annotation import versioned
from hexad_splice.variants.edits import LONGEST_ALLELE
from hexad_splice.variants.genome import Genome
from hexad_splice.variants.schemas import Variant, VariantInput

STOP_CODONS = ("TAA", "TAG", "TGA")
LONGEST_REPEAT = 1_000  # bases that an indel is left-aligned over
_TRANSCRIPT_ID = re.compile(r"[NX][MR]_|ENS[A-Z]*T[0-9]|LRG_[0-9]+t", re.IGNORECASE)
_SPDI = re.compile(r"\W*N[CGTW]_[0-9.]+:[0-9]+:[A-Z]+:", re.IGNORECASE)


class Located(NamedTuple):
    """A variant with its chrom, pos, ref and alt, and what was assumed in placing it."""

    variant: Variant
    notes: list[str]


def located(genome: Genome, variant: Variant) -> Located:
    """Raises BadInput if the text of `variant` cannot be placed."""
    if not isinstance(variant, VariantInput):
        return Located(variant, [])
    parsed, notes = hgvs.parse(variant.variant), list[str]()
    if isinstance(parsed, Hgvs):
        parsed, notes = _from_hgvs(genome, parsed)
    elif contig := genome.contig(parsed.chrom):
        parsed = parsed._replace(chrom=contig)
        if _SPDI.match(variant.variant):
            parsed = _from_spdi_or_vcf(genome, parsed)
    return Located(Variant(**parsed._asdict()), notes)


def _from_spdi_or_vcf(genome: Genome, given: Coordinates) -> Coordinates:
    """NCBI's SPDI looks like chrom:pos:ref:alt, but counts from 0. Only REF can tell which."""
    chrom, pos, ref, alt = given
    from_one, from_zero = (genome.bases(chrom, at, at + len(ref)) == ref for at in (pos - 1, pos))
    if from_one and from_zero:
        change = f"{ref[:20]}-{alt[:20]}"
        raise BadInput(
            f"if this is SPDI, which counts from 0, write {chrom}-{pos + 1}-{change}; "
            f"otherwise {chrom}-{pos}-{change}"
        )
    return given._replace(pos=pos + from_zero)


def _from_hgvs(genome: Genome, given: Hgvs) -> tuple[Coordinates, list[str]]:
    if conflict := next(filter(None, map(genome.build_conflict, given.names)), None):
        raise BadInput(f"{conflict}; use that build's reference, or lift the variant over")
    if given.system in "gm":
        return _placed(genome, given, None), []
    name, transcripts, stand_ins = _transcripts(genome, given.names)
    if not stand_ins:
        return _agreed(genome, given, name, transcripts), []
    # Versions mostly differ in their UTRs, and c. counts from the start codon. n. would shift.
    at_intron = bool(given.first.offset or given.last.offset)
    other = f"the annotation has {' and '.join(stand_ins)}, not {name}"
    if given.system == "n" and not at_intron:
        raise BadInput(
            f"{other}, and n. counts from the transcript's start, which often moves between "
            "versions; write g., or leave the version out if the start is the same"
        )
    try:
        found = _agreed(genome, given, name, transcripts)
    except BadInput as error:
        raise BadInput(f"{other}, and they may be numbered differently: {error}") from None
    if at_intron:
        check = "An exon ends where the name says, so the numbering is very likely the same."
    elif given.stated.isalpha():
        check = "Its bases fit, but may by chance: confirm that the versions are numbered alike."
    else:
        check = "Nothing in the name can be checked: confirm that the versions are numbered alike."
    return found, [f"Placed on {' and '.join(stand_ins)}, as the annotation lacks {name}. {check}"]


def _agreed(genome: Genome, given: Hgvs, name: str, transcripts: list[Transcript]) -> Coordinates:
    """Where a name stands for several transcripts, all must put the variant in one place."""
    places, errors = set(), []
    for transcript in transcripts:
        try:
            places.add(_placed(genome, given, transcript))
        except BadInput as error:
            errors.append(error)
    if not places:
        raise errors[0]
    if errors or len(places) > 1:
        listed = ", ".join(f"{x.name} at {x.record}:{x.exons[0][0] + 1}" for x in transcripts[:3])
        raise BadInput(f"{name} may be any of {len(transcripts)} ({listed}); name one, or write g.")
    return places.pop()


def _placed(genome: Genome, given: Hgvs, transcript: Transcript | None) -> Coordinates:
    if not transcript:
        name, strand = given.names[0], "+"
        first, last = given.first.base - 1, given.last.base - 1
        if not (contig := next(filter(None, map(genome.contig, given.names)), None)):
            raise BadInput(f"the reference has no {name!r}; g. needs one of its contigs")
    else:
        name, strand = transcript.name, transcript.strand
        numbering = _Numbering(genome, transcript, given.system)
        contig, first, last = numbering.contig, numbering.at(given.first), numbering.at(given.last)
    if given.kind == "sub" and first == last:  # older descriptions have 76AG>TT
        last += (len(given.stated) - 1) * (1 if strand == "+" else -1)
    start, end = (first, last + 1) if strand == "+" else (last, first + 1)
    if start >= end:
        raise BadInput("its range runs backwards; put the 5' position first")
    if start < 0 or end > genome.lengths[contig]:
        raise BadInput(f"it lies outside {contig}, which runs from 1 to {genome.lengths[contig]:,}")
    if end - start > LONGEST_ALLELE:
        raise BadInput(f"it spans over {LONGEST_ALLELE:,} bases, too many to score; leave it out")
    if given.kind == "sub" and given.system in "gm" and len(given.stated) == end - start:
        return Coordinates(contig, start + 1, given.stated, given.inserted)  # checked as REF is
    ref = genome.bases(contig, start, end)
    alt = _changed(given, name, ref if strand == "+" else dna.reverse_complement(ref))
    alt = alt if strand == "+" else dna.reverse_complement(alt)
    return _normalised(genome, contig, start, ref, alt)


def _changed(given: Hgvs, name: str, bases: str) -> str:
    """What takes the place of the `bases` from the first position to the last."""
    if given.stated.isdigit() and int(given.stated) != len(bases):
        raise BadInput(f"its range has {len(bases):,} bases, not {given.stated}; correct it")
    if given.stated.isalpha() and given.stated != bases:
        raise BadInput(
            f"{name} has {bases[:20]} there on this reference, not {given.stated[:20]}; "
            "check the position, the sequence's version and the genome build"
        )
    if given.kind == "ins":
        if len(bases) != 2:
            raise BadInput("an insertion lies between two adjacent positions, as in 76_77insT")
        return bases[0] + given.inserted + bases[1]
    return {"dup": bases * 2, "inv": dna.reverse_complement(bases)}.get(given.kind, given.inserted)


def _normalised(genome: Genome, contig: str, start: int, ref: str, alt: str) -> Coordinates:
    """Trimmed and left-aligned, with the base before an indel. HGVS aligns to the 3' end."""
    if ref == alt:
        return Coordinates(contig, start + 1, ref, alt)
    before = genome.bases(contig, max(start - LONGEST_REPEAT, 0), start)
    ref, alt, start = before + ref, before + alt, start - len(before)
    if not alt:  # a contig's first bases have none before them
        after = genome.bases(contig, len(ref), len(ref) + 1)
        return Coordinates(contig, 1, ref + after, after)
    head = tail = 0
    spare = min(len(ref), len(alt)) - 1
    while tail < spare and ref[-1 - tail] == alt[-1 - tail]:
        tail += 1
    while head < spare - tail and ref[head] == alt[head]:
        head += 1
    ref, alt = ref[head : len(ref) - tail], alt[head : len(alt) - tail]
    return Coordinates(contig, start + head + 1, ref, alt)


def _transcripts(genome: Genome, names: tuple[str, ...]) -> tuple[str, list[Transcript], list[str]]:
    """The name that counts, its transcripts, and their ids if they are of another version."""
    if not (annotation := genome.annotation):
        raise BadInput(
            "c. and n. need the transcript: give --set annotation=GTF, or a reference that was "
            "registered with one"
        )
    if not annotation.has_transcripts:
        raise BadInput(
            "this reference was registered by Hexad 0.1.0, which kept no transcripts; for c. and "
            f"n., remove it and add it again with `{references.ADD}`"
        )
    # A gene's symbol must not stand in for a transcript that was named and is missing.
    accessions = [name for name in names if _TRANSCRIPT_ID.match(name)]
    name = accessions[0] if accessions else next(filter(annotation.named, names), names[0])
    if not (found := [x for x in annotation.named(name) if genome.contig(x.record)]):
        others = [x.name for other in names for x in annotation.named(other)[:1]]
        raise BadInput(
            f"{annotation.name} has no {name!r} on this reference"
            + "".join(f", though it has {other}" for other in others[:1])
            + "; use an annotation that has it (RefSeq's for NM_, Ensembl's for ENST), or write g."
        )
    found, stand_ins = _of_version(found, name)
    # Patches and alternate haplotypes repeat a chromosome's genes, as Y does some of X's.
    found = [x for x in found if "_" not in plain(x.record)] or found
    found = [x for x in found if plain(x.record) != "y"] or found
    return name, found, stand_ins


def _of_version(found: list[Transcript], name: str) -> tuple[list[Transcript], list[str]]:
    """Those with `name` as their id or, where it is a gene's, the best tagged of them.

    Failing that, the other versions of that id, with their own ids.
    """
    key, version = versioned(name)
    ids = [(x, own) for x in found for own in (x.name, *x.aliases) if versioned(own)[0] == key]
    if not ids:
        return [x for x in found if x.rank == found[0].rank], []
    if fitting := [x for x, own in ids if not version or versioned(own)[1] in (version, None)]:
        return fitting, []
    return [x for x, _ in ids], sorted({f"{key}.{versioned(own)[1]}" for _, own in ids})


class _Numbering:
    """The c. or n. positions of a transcript."""

    def __init__(self, genome: Genome, transcript: Transcript, system: str) -> None:
        if transcript.gapped:
            raise BadInput(
                f"{transcript.name} aligns to this genome with gaps, so its numbering is not that "
                "of its exons; write the variant as g."
            )
        self.contig = genome.contig(transcript.record) or transcript.record
        self._name, self._step = transcript.name, 1 if transcript.strand == "+" else -1
        # Each exon's places on the contig, in the order of transcription.
        self._exons = [range(*exon)[:: self._step] for exon in transcript.exons[:: self._step]]
        self._length = sum(map(len, self._exons))
        self._start, self._end = 0, self._length  # of what 1, 2, 3... count, along the mRNA
        if system == "n":
            return
        ends = range(*transcript.cds or (0, 0))[:: self._step]
        try:
            self._start, self._end = self._index(ends[0]), self._index(ends[-1]) + 1
        except IndexError:
            raise BadInput(
                f"the annotation gives no CDS in the exons of {self._name}, and c. counts from "
                "its start; use a GTF or GFF3 with CDS lines, or write g. or n."
            ) from None
        # A GTF without stop_codon lines ends its CDS before the stop codon, which c. counts.
        last, following = (self._codon(genome, self._end + x) for x in (-3, 0))
        self._end += 3 * (last not in STOP_CODONS and following in STOP_CODONS)

    def _index(self, place: int) -> int:
        before = 0
        for exon in self._exons:
            if place in exon:
                return before + exon.index(place)
            before += len(exon)
        raise IndexError(place)

    def _place(self, index: int) -> tuple[int, int]:
        """The exon's number and the place on the contig. Beyond the ends, the genome goes on."""
        number = 0
        while number < len(self._exons) - 1 and index >= len(self._exons[number]):
            number, index = number + 1, index - len(self._exons[number])
        return number, self._exons[number][0] + index * self._step

    def _codon(self, genome: Genome, index: int) -> str:
        places = [self._place(index + n)[1] for n in range(3)][:: self._step]
        bases = "".join(genome.bases(self.contig, at, at + 1) for at in places)
        return bases if self._step > 0 else dna.reverse_complement(bases)

    def at(self, position: Position) -> int:
        """Its place on the contig, from 0. Raises BadInput if the transcript has no such place."""
        base, offset, after_stop = position
        written, check = f"{'*' * after_stop}{base}", "check the transcript and its version"
        index = (self._end if after_stop else self._start) + base - (base > 0)
        if index >= self._end and not after_stop:
            size = self._end - self._start
            raise BadInput(f"{self._name} is numbered up to {size}, not {written}; {check}")
        if (base < 0 and not self._start) or (after_stop and self._end >= self._length):
            raise BadInput(f"the annotation gives {self._name} no UTR for {written}; write g.")
        number, place = self._place(index)
        if offset:
            side = 1 if offset > 0 else -1
            edge = self._exons[number][-1 if offset > 0 else 0]
            if place != edge or not 0 <= number + side < len(self._exons):
                raise BadInput(
                    f"no intron of {self._name} lies {'after' if offset > 0 else 'before'} "
                    f"{written}, so there is no {written}{offset:+}; {check}"
                )
            size = abs(self._exons[number + side][0 if offset > 0 else -1] - edge) - 1
            if abs(offset) > size:
                raise BadInput(f"the intron at {written}{offset:+} has {size:,} bases; {check}")
        return place + offset * self._step
