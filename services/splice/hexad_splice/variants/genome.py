"""A reference: its bases by position, and its genes."""

import os
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from threading import Lock

import pysam

from hexad import references
from hexad.errors import BadInput
from hexad.files import Source
from hexad.models import cache
from hexad.progress import Meter
from hexad_splice import dna
from hexad_splice.formats import contigs, fasta
from hexad_splice.formats.contigs import plain
from hexad_splice.variants.annotation import GENES, Annotation, Gene, write_annotation

__all__ = ["Gene", "Genome", "open_genome", "prepare"]

FASTA = "genome.fa"
CONSENSUS = {"GTAG", "GCAG", "ATAC"}  # an intron's first two bases and its last two
SAMPLED_GENES, SAMPLED_INTRONS = 100, 10  # the latter of each gene
SHORTEST_INTRON = 30  # annotators use shorter ones to step over a frameshift in the assembly
FEWEST_ODD = 3  # introns; one or two with other ends may be real
pysam.set_verbosity(0)  # its faults come as exceptions, and are put into words here


class Genome:
    """An indexed FASTA file of `sequences`, with the genes of an `annotation` if there is one."""

    def __init__(self, sequences: Path, annotation: Annotation | None) -> None:
        self._name, self._lock = sequences.name, Lock()
        try:
            self._file = pysam.FastaFile(str(sequences))
        except (OSError, ValueError):
            raise self._damaged() from None
        self.lengths = dict(zip(self._file.references, self._file.lengths, strict=True))
        self._spellings = {plain(name): name for name in self.lengths}
        self.annotation = annotation
        records = annotation.records if annotation else []
        self._records = {contig: name for name in records if (contig := self.contig(name))}
        if annotation:
            self._check_contigs(annotation)
            self._check_introns(annotation)

    def _damaged(self) -> BadInput:
        return BadInput(f"{self._name} does not fit its index; delete the .fai file beside it")

    def contig(self, name: str) -> str | None:
        """A contig's name as the FASTA spells it, or None if this build has no such contig."""
        if name in self.lengths:
            return name
        return None if self.build_conflict(name) else self._spellings.get(plain(name))

    def build_conflict(self, name: str) -> str | None:
        """If `name` is a RefSeq accession of one of the contigs in another build, that in words."""
        contig = self._spellings.get(plain(name))
        return contigs.build_conflict(name, contig, self.lengths[contig]) if contig else None

    def bases(self, contig: str, start: int, end: int) -> str:
        """In capitals, from 0, and N beyond the contig's ends."""
        low, high = max(start, 0), min(end, self.lengths[contig])
        try:
            with self._lock:
                text = self._file.fetch(contig, low, high) if low < high else ""
        except (OSError, ValueError):
            raise self._damaged() from None
        return ("N" * (low - start) + text.upper()).ljust(end - start, "N")

    def genes(self, contig: str, start: int, end: int) -> list[Gene]:
        """The spliced genes that overlap a span, which counts from 0 and leaves out its end."""
        if not (self.annotation and contig in self._records):
            return []
        return self.annotation.genes(self._records[contig], start, end)

    def _check_contigs(self, annotation: Annotation) -> None:
        chromosomes = (name for name in annotation.records if name.upper().startswith("NC_"))
        if conflict := next(filter(None, map(self.build_conflict, chromosomes)), None):
            raise BadInput(f"{annotation.name}: {conflict}; use the annotation of this assembly")
        if not self._records:
            raise BadInput(
                "the annotation names only contigs that the FASTA lacks, such as "
                f"{min(annotation.records)!r}; use the annotation of this assembly"
            )

    def _check_introns(self, annotation: Annotation) -> None:
        """Over 98% of real introns have consensus ends, and about 1% of misplaced ones."""
        introns = {
            (contig, left[1], right[0], gene.strand): gene.symbol
            for gene in annotation.sample([*self._records.values()], SAMPLED_GENES)
            for transcript in gene.transcripts[:1]
            if (contig := self.contig(transcript.record))
            for left, right in islice(pairwise(transcript.exons), SAMPLED_INTRONS)
            if right[0] - left[1] >= SHORTEST_INTRON
        }
        if introns and all(end > self.lengths[contig] for contig, _, end, _ in introns):
            raise BadInput(
                f"{annotation.name}: its introns lie beyond the ends of the reference's contigs, "
                "so it is probably of another genome build; use that of this assembly"
            )
        judged, odd = 0, []
        for (contig, start, end, strand), symbol in introns.items():
            ends = self.bases(contig, start, start + 2) + self.bases(contig, end - 2, end)
            ends = dna.reverse_complement(ends) if strand == "-" else ends
            if "N" in ends:  # masked, or beyond the end of a FASTA that holds only a region
                continue
            judged += 1
            if ends not in CONSENSUS:
                odd.append(f"{symbol}'s at {contig}:{start + 1}-{end} is {ends[:2]}-{ends[2:]}")
        if len(odd) >= FEWEST_ODD and len(odd) > judged / 2:
            raise BadInput(
                f"{annotation.name}: {len(odd):,} of {judged:,} introns that were checked are not "
                f"GT-AG, GC-AG or AT-AC on the reference ({odd[0]}), so the annotation is probably "
                "of another genome build (GRCh37 against GRCh38?); use that of this assembly"
            )


def open_genome(reference: str, genes: str | None) -> Genome:
    """Each is a registered name or an absolute path."""
    places = [x if os.path.isabs(x) else references.folder(x) for x in (reference, genes) if x]
    # The times tell a file that was changed, or a name that was registered again.
    return _opened(*((Path(x), os.stat(x).st_mtime_ns, os.stat(x).st_size) for x in places))


@lru_cache(8)
def _opened(reference: tuple[Path, int, int], genes: tuple[Path, int, int] | None = None) -> Genome:
    def folder(stamp: tuple[Path, int, int], maker: str) -> Path:
        path, *state = stamp
        if path.is_dir():
            return path
        return cache.built(path.name, [str(path), state], f"{__name__}:{maker}", str(path))

    path = reference[0]
    sequences = path if _is_indexed(path) else folder(reference, "_copy_bases") / FASTA
    stored = folder(genes, "_copy_annotation") if genes else path
    if genes and not (stored / GENES).exists():
        raise BadInput(f"reference {genes[0].name} has no genes; register it again with a GTF")
    return Genome(sequences, Annotation(stored) if (stored / GENES).exists() else None)


def _is_indexed(path: Path) -> bool:
    """htslib would write a missing index beside the file, and trusts one that is out of date."""
    index = Path(f"{path}.fai")
    if not (path.is_file() and index.is_file()):
        return False
    with path.open("rb") as stream:
        if stream.read(2) == b"\x1f\x8b":
            late = index.stat().st_mtime >= path.stat().st_mtime - 600  # copies come in any order
            return late and Path(f"{path}.gzi").is_file()
    try:
        length, offset, bases, width = map(int, index.read_bytes().split()[-4:])
        end = offset + length + (length - 1) // bases * (width - bases)
    except (ValueError, ZeroDivisionError):
        return False
    return 0 <= path.stat().st_size - end <= 4  # its last sequence ends where the file does


def prepare(folder: Path, sequences: Source, genes: Source | None = None) -> dict[str, int]:
    """Fill the folder of a registered reference, and say what it holds."""
    count = write_annotation(folder, genes) if genes else 0
    lengths = _write_bases(folder, sequences)
    Genome(folder / FASTA, Annotation(folder) if genes else None)  # checks one against the other
    return {"contigs": len(lengths), "bases": sum(lengths.values()), "genes": count}


def _copy_bases(folder: Path, path: str) -> None:
    _write_bases(folder, Source.of(path))


def _copy_annotation(folder: Path, path: str) -> None:
    write_annotation(folder, Source.of(path))


def _write_bases(folder: Path, source: Source) -> dict[str, int]:
    """A plain FASTA with each sequence on one line, and its index."""
    lengths: dict[str, int] = {}
    with (
        (folder / FASTA).open("wb") as out,
        (folder / f"{FASTA}.fai").open("w") as index,
        Meter(source.name, "bases") as meter,
    ):
        for name, place, text in fasta.checked_sequences([source]):
            if name in lengths:
                raise BadInput(f"{place}: another record has this name; rename one")
            size = lengths[name] = len(text)
            out.write(f">{name}\n".encode())
            index.write(f"{name}\t{size}\t{out.tell()}\t{size}\t{size + 1}\n")
            out.writelines(_blocks(text))
            meter.total += size
            meter(size)
    if not lengths:
        raise BadInput(f"{source.name}: there are no sequences in it")
    return lengths


def _blocks(text: str) -> Iterator[bytes]:
    yield from (text[at : at + dna.BLOCK].encode() for at in range(0, len(text), dna.BLOCK))
    yield b"\n"
