"""Read transcripts from GTF and GFF3."""

import re
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import unquote

from hexad.errors import BadInput
from hexad.files import Source

SUFFIXES = ("gtf", "gff", "gff3", "gff2")
# Gene finders often list only these parts of a transcript, and no exons.
_PARTS = {"cds", "utr", "5utr", "3utr", "five_prime_utr", "three_prime_utr", "stop_codon"}
_PARENT = re.compile(r"(?:^|;)\s*Parent=([^;]+)", re.IGNORECASE)
_TRANSCRIPT = re.compile(r'(?:^|;)\s*"?transcript_id[ =]+"*([^";]+)', re.IGNORECASE)
_ID, _NAME, _SYMBOL, _GENE = (
    re.compile(rf'(?:^|;)\s*"?{key}[ =]+"*([^";]+)', re.IGNORECASE)
    for key in ("ID", "Name", "gene(?:_name|_symbol)?", "gene_id")
)

Span = tuple[int, int]  # from 0, without its end


class Transcript(NamedTuple):
    record: str
    strand: str
    exons: tuple[Span, ...]  # in the record's order
    gene: str = ""  # its symbol, or failing that an id


def plain(name: str) -> str:
    """`chr1`, `Chr1` and `1` are one chromosome, as are `chrM` and `MT`."""
    short = name.lower().replace(":chr", ":").removeprefix("chr")
    return "mt" if short == "m" else short


def read_transcripts(source: Source, fewest: int = 2) -> list[Transcript]:
    """The transcripts that have at least so many exons."""
    genes: dict[str, str] = {}  # by the id of a transcript or a gene
    exons: dict[tuple[str, str, str], list[Span]] = defaultdict(list)
    parts: dict[tuple[str, str, str], list[Span]] = defaultdict(list)
    with source.text() as stream:
        for number, line in enumerate(stream, 1):
            if line.startswith("##FASTA"):
                break
            if line.isspace() or line.lstrip().startswith(("#", "track ", "browser ")):
                continue
            cells = [cell.strip() for cell in line.split("\t" if "\t" in line else None, 8)]
            if len(cells) < 9:
                raise BadInput(
                    f"line {number} has {len(cells)} columns, not nine with tabs between"
                )
            record, _, feature, start, end, _, strand, _, attributes = cells
            if (feature := feature.lower()) != "exon" and feature not in _PARTS:
                if own := _ID.search(attributes):
                    genes[own[1].strip()] = _gene(attributes, genes) or own[1].strip()
                continue
            plain_numbers = start.isdecimal() and end.isdecimal() and len(start + end) < 30
            if not (plain_numbers and 1 <= int(start) <= int(end)):
                problem = f"{start[:20]} to {end[:20]} is not a range that counts from 1"
                raise BadInput(f"line {number}: {problem}; correct it")
            if parents := _PARENT.search(attributes):
                names, record = parents[1].strip().split(","), unquote(record)
            elif transcript := _TRANSCRIPT.search(attributes):
                names = [transcript[1]]
            else:
                raise BadInput(f"line {number}: the {feature} needs a transcript_id or a Parent")
            for name in names:
                if name not in genes:
                    genes[name] = _gene(attributes, genes) or name
                found = exons if feature == "exon" else parts
                found[record, strand, name].append((int(start) - 1, int(end)))
        transcripts = []
        for (record, strand, name), spans in (parts | exons).items():
            if len(whole := joined(spans)) >= fewest:
                if strand not in ("+", "-"):
                    raise BadInput(f"transcript {name} has the strand {strand!r}; give it + or -")
                transcripts.append(Transcript(record, strand, whole, genes[name]))
        if not transcripts:
            raise BadInput("no transcript has two exons, so there are no splice sites in it")
    return transcripts


def _gene(attributes: str, genes: dict[str, str]) -> str | None:
    """GTF names the gene on every line; GFF3 names it once, and its parts point to it."""
    if (parent := _PARENT.search(attributes)) and parent[1].strip() in genes:
        return genes[parent[1].strip()]
    found = _SYMBOL.search(attributes) or _NAME.search(attributes) or _GENE.search(attributes)
    return unquote(found[1].strip()) if found else None


def joined(spans: list[Span]) -> tuple[Span, ...]:
    """In order, and those that overlap or touch as one."""
    whole: list[Span] = []
    for start, end in sorted(spans):
        if whole and start <= whole[-1][1]:
            whole[-1] = whole[-1][0], max(end, whole[-1][1])
        else:
            whole.append((start, end))
    return tuple(whole)
