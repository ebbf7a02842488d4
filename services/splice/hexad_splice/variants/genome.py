"""A reference: its bases by position, and its genes."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np
import orjson
import pysam

from hexad import references
from hexad.errors import BadInput
from hexad.files import Source
from hexad.models import cache
from hexad.progress import Meter
from hexad_splice import dna
from hexad_splice.formats import fasta, gtf
from hexad_splice.formats.gtf import Span, plain

FASTA, GENES = "genome.fa", "genes.json"
pysam.set_verbosity(0)  # its faults come as exceptions, and are put into words here


class Gene(NamedTuple):
    start: int
    end: int
    strand: str
    symbol: str


class Genome:
    def __init__(self, sequences: Path, genes: Path | None) -> None:
        self._name, self._lock = sequences.name, Lock()
        try:
            self._file = pysam.FastaFile(str(sequences))
        except (OSError, ValueError):
            raise self._damaged() from None
        self.lengths = dict(zip(self._file.references, self._file.lengths, strict=True))
        self._spellings = {plain(name): name for name in self.lengths}
        self._genes: dict[str, tuple[list[Gene], np.ndarray, np.ndarray]] = {}
        stored = orjson.loads(genes.read_bytes()) if genes else {}
        _check_match(self.lengths, stored)
        for name, rows in stored.items():
            if contig := self.contig(name):
                starts, ends = np.array([row[:2] for row in rows]).T
                furthest = np.maximum.accumulate(ends)
                self._genes[contig] = [Gene(*row) for row in rows], starts, furthest

    def _damaged(self) -> BadInput:
        return BadInput(f"{self._name} does not fit its index; delete the .fai file beside it")

    def contig(self, name: str) -> str | None:
        """As the FASTA spells it."""
        return name if name in self.lengths else self._spellings.get(plain(name))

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
        if contig not in self._genes:
            return []
        genes, starts, furthest = self._genes[contig]
        near = genes[furthest.searchsorted(start, "right") : starts.searchsorted(end)]
        return [gene for gene in near if gene.end > start]


def _check_match(contigs: Iterable[str], annotated: Iterable[str]) -> None:
    if annotated and not set(map(plain, contigs)) & set(map(plain, annotated)):
        raise BadInput(
            f"the annotation names only contigs that the FASTA lacks, such as {min(annotated)!r}; "
            "use the annotation of this assembly"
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
    listed = (folder(genes, "_copy_genes") if genes else path) / GENES
    if genes and not listed.exists():
        raise BadInput(f"reference {genes[0].name} has no genes; register it again with a GTF")
    return Genome(sequences, listed if listed.exists() else None)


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
    found = _write_genes(folder, genes) if genes else {}
    lengths = _write_bases(folder, sequences)
    _check_match(lengths, found)
    count = sum(map(len, found.values()))
    return {"contigs": len(lengths), "bases": sum(lengths.values()), "genes": count}


def _copy_bases(folder: Path, path: str) -> None:
    _write_bases(folder, Source.of(path))


def _copy_genes(folder: Path, path: str) -> None:
    _write_genes(folder, Source.of(path))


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


def _write_genes(folder: Path, source: Source) -> dict[str, list[Gene]]:
    """A gene reaches as far as its overlapping transcripts do."""
    spans: dict[tuple[str, str, str], list[Span]] = defaultdict(list)
    for record, strand, exons, symbol in gtf.read_transcripts(source):
        spans[record, strand, symbol].append((exons[0][0], exons[-1][1]))
    genes: dict[str, list[Gene]] = defaultdict(list)
    for (record, strand, symbol), some in spans.items():
        genes[record] += (Gene(*span, strand, symbol) for span in gtf.joined(some))
    (folder / GENES).write_bytes(
        orjson.dumps({record: sorted(map(tuple, some)) for record, some in genes.items()})
    )
    return genes
