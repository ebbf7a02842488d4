"""Write sites for genome browsers: BED, GFF3 and bedGraph."""

import re
from collections.abc import Iterable, Iterator
from typing import IO
from urllib.parse import quote

from hexad.progress import printable
from hexad.task import Result
from hexad_splice.sites.schemas import Bases, Site, Sites

Results = Iterable[Result[Bases, Sites]]


def _records(results: Results, out: IO[bytes]) -> Iterator[tuple[str, list[Site]]]:
    """These formats have no place for a failed record, so it becomes a comment."""
    for result in results:
        if result.error:
            out.write(f"# failed: {printable(str(result.error))}\n".encode())
        elif result.output:
            yield str(result.id), result.output.sites


def _chrom(name: str) -> str:
    """White space would add columns, and a leading # would hide the line."""
    return re.sub(r"\s|^#", "_", name)


def _line(*cells: object) -> bytes:
    return ("\t".join(map(str, cells)) + "\n").encode()


def write_bed(results: Results, out: IO[bytes]) -> None:
    for name, sites in _records(results, out):
        chrom = _chrom(name)
        for s in sites:
            cells = chrom, s.position - 1, s.position, s.kind, round(s.score * 1000), s.strand
            out.write(_line(*cells))


def write_bedgraph(results: Results, out: IO[bytes]) -> None:
    """Its intervals may not overlap, so a base that is two sites gets the higher score."""
    for name, sites in _records(results, out):
        chrom, best = _chrom(name), dict[int, float]()
        for site in sites:
            best[site.position] = max(site.score, best.get(site.position, 0))
        out.writelines(_line(chrom, at - 1, at, score) for at, score in best.items())


def write_gff3(results: Results, out: IO[bytes]) -> None:
    """The Sequence Ontology's splice sites are the intron's two bases, beside the exon's one."""
    types = {"donor": "five_prime_cis_splice_site", "acceptor": "three_prime_cis_splice_site"}
    out.write(b"##gff-version 3\n")
    for name, sites in _records(results, out):
        seqid = quote(name, safe=".:^*$@!+_?-|")
        for s in sorted(sites, key=_dinucleotide):
            cells = seqid, "Hexad", types[s.kind], *_dinucleotide(s), s.score, s.strand, "."
            out.write(_line(*cells, f"Name={s.kind};exon_base={s.position}"))


def _dinucleotide(site: Site) -> tuple[int, int]:
    intron_follows = (site.kind == "donor") == (site.strand == "+")
    start = site.position + 1 if intron_follows else site.position - 2
    return start, start + 1
