"""Read transcripts from GTF, GFF3 and SpliceAI's gene table."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import IO, NamedTuple
from urllib.parse import unquote

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import tables
from hexad_splice.formats.contigs import plain

__all__ = ["SUFFIXES", "Span", "Transcript", "joined", "plain", "read_transcripts"]

SUFFIXES = ("gtf", "gff", "gff3", "gff2")
GENE_TABLE = ("name", "chrom", "strand", "exon_start", "exon_end")
UNSPLICED = "no transcript has two exons, so there are no splice sites in it"
_CODING = {"cds", "stop_codon"}  # a GTF leaves the stop codon out of the CDS
# Gene finders often list only these parts of a transcript, and no exons.
_PARTS = {*_CODING, "utr", "5utr", "3utr", "five_prime_utr", "three_prime_utr"}
_PARENT = re.compile(r"(?:^|;)\s*Parent=([^;]+)", re.IGNORECASE)
_ID, _NAME, _SYMBOL, _GENE, _TRANSCRIPT, _VERSION = (
    re.compile(rf'(?:^|;)\s*"?{key}[ =]+"*([^";]+)', re.IGNORECASE)
    for key in (
        *("ID", "Name", "gene(?:_name|_symbol)?", "gene_id"),
        *("transcript_id", "(?:transcript_)?version"),
    )
)
_TAGS = [re.compile(x) for x in ("MANE[_ ]Select", "Ensembl_canonical|RefSeq[_ ]Select")]
_CROSS_REFERENCE = re.compile(r"(?:RefSeq|Ensembl):((?:[NX][MR]_|ENS[A-Z]*T)[0-9.]+)")
_GAPPED = re.compile(r"RefSeq transcript (?:has [^;]*(?:indel|frameshift)|[^;]*aligns at)")

Span = tuple[int, int]  # from 0, without its end


class Transcript(NamedTuple):
    """A transcript's exons on a sequence. Spans count from 0 and leave out their end."""

    record: str
    strand: str
    exons: tuple[Span, ...]  # in the record's order
    gene: str = ""  # its symbol, or failing that an id
    name: str = ""  # its id, with the version where the annotation has one
    cds: Span | None = None  # on the record, with the stop codon
    rank: int = len(_TAGS)  # 0: MANE Select; 1: Ensembl canonical or RefSeq Select; 2: neither
    aliases: tuple[str, ...] = ()  # a MANE transcript's id in the other of RefSeq and Ensembl
    gapped: bool = False  # RefSeq notes that its sequence aligns to the genome with gaps


@dataclass(slots=True)
class _Lines:
    """What a file's lines say of one transcript."""

    attributes: str = ""
    exons: list[Span] = field(default_factory=list)
    parts: list[Span] = field(default_factory=list)
    coding: list[Span] = field(default_factory=list)


def read_transcripts(source: Source, fewest: int = 2) -> list[Transcript]:
    """The transcripts of an annotation file that have at least `fewest` exons."""
    if _is_gene_table(source):
        every = list(_from_gene_table(source))
    else:
        with source.text() as stream:
            every = list(_from_features(stream))
    transcripts = [x for x in every if len(x.exons) >= fewest]
    if not transcripts:
        raise BadInput(f"{source.name}: {UNSPLICED}")
    for x in transcripts:
        if x.strand not in ("+", "-") and len(x.exons) > 1:
            problem = f"transcript {x.name} has the strand {x.strand!r}; give it + or -"
            raise BadInput(f"{source.name}: {problem}")
    return transcripts


def _is_gene_table(source: Source) -> bool:
    if source.suffix in ("xlsx", "parquet"):
        return True
    with source.text() as stream:
        top = islice(iter(lambda: stream.readline(2**16), ""), tables.TITLE_ROWS)
        return any({"chrom", "exon_start"} <= {*re.findall(r"\w+", x.lower())} for x in top)


def _from_gene_table(source: Source) -> Iterator[Transcript]:
    """A row is a transcript, with its exons' starts (from 0) and ends in two lists."""
    for row in tables.read_table(source, GENE_TABLE):
        cells = {key: str(row.cells[key]) for key in GENE_TABLE if row.cells.get(key) is not None}
        place = f"{source.name}, row {row.number}"
        if row.problem or (lacking := [x.upper() for x in GENE_TABLE if x not in cells]):
            raise BadInput(f"{place}: {row.problem or f'it has no {lacking[0]}; fill it in'}")
        try:
            starts, ends = (map(int, cells[x].rstrip(",").split(",")) for x in GENE_TABLE[-2:])
            exons = list(zip(starts, ends, strict=True))
        except ValueError:
            exons = []
        if not (exons and all(0 <= start < end < 2**40 for start, end in exons)):
            problem = "EXON_START and EXON_END must list each exon's start and end, with commas"
            raise BadInput(f"{place}: {problem}")
        name = cells["name"]
        yield Transcript(cells["chrom"], cells["strand"], joined(exons), name, name)


def _rows(stream: IO[str]) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(stream, 1):
        if line.startswith("##FASTA"):
            break
        if line.isspace() or line.lstrip().startswith(("#", "track ", "browser ")):
            continue
        cells = [cell.strip() for cell in line.split("\t" if "\t" in line else None, 8)]
        if len(cells) < 9:
            raise BadInput(
                f"line {number} has {len(cells)} columns, not nine with tabs between; "
                "an annotation is a GTF, a GFF3 or SpliceAI's gene table with its header"
            )
        yield number, cells


def _from_features(stream: IO[str]) -> Iterator[Transcript]:
    features: dict[str, str] = {}  # the attributes of GFF3's genes and transcripts, by ID
    # A transcript_id is unique only within its gene: NCBI reuses unknown_transcript_1.
    found: dict[tuple[str, str, str, str], _Lines] = defaultdict(_Lines)
    for number, (record, _, feature, start, end, _, strand, _, attributes) in _rows(stream):
        if (feature := feature.lower()) != "exon" and feature not in _PARTS:
            if own := _value(_ID, attributes):
                features[own] = attributes
            elif feature in ("transcript", "mrna") and (own := _value(_TRANSCRIPT, attributes)):
                found[record, strand, _value(_GENE, attributes), own].attributes = attributes
            continue
        plain_numbers = start.isdecimal() and end.isdecimal() and len(start + end) < 30
        if not (plain_numbers and 1 <= int(start) <= int(end)):
            problem = f"{start[:20]} to {end[:20]} is not a range that counts from 1"
            raise BadInput(f"line {number}: {problem}; correct it")
        if "=" in attributes and (parents := _value(_PARENT, attributes)):
            keys = [(unquote(record), strand, "", name) for name in parents.split(",")]
        elif name := _value(_TRANSCRIPT, attributes):
            keys = [(record, strand, _value(_GENE, attributes), name)]
        else:
            raise BadInput(f"line {number}: the {feature} needs a transcript_id or a Parent")
        span = int(start) - 1, int(end)
        for lines in (found[x] for x in keys):
            (lines.exons if feature == "exon" else lines.parts).append(span)
            if feature in _CODING:
                lines.coding.append(span)
            if len(lines.exons) + len(lines.parts) == 1:
                lines.attributes += f";{attributes}"
    for (record, strand, _, key), lines in found.items():
        if exons := joined(lines.exons or lines.parts):
            attributes = features.get(key, lines.attributes)
            coding = joined(lines.coding)
            yield Transcript(
                record,
                strand,
                exons,
                _gene(key, attributes, features),
                _name(key, attributes),
                (coding[0][0], coding[-1][1]) if coding else None,
                next((n for n, tag in enumerate(_TAGS) if tag.search(attributes)), len(_TAGS)),
                tuple(dict.fromkeys(_CROSS_REFERENCE.findall(attributes) * ("MANE" in attributes))),
                "RefSeq transcript" in attributes and bool(_GAPPED.search(attributes)),
            )


def _value(key: re.Pattern[str], attributes: str) -> str:
    return found[1].strip() if (found := key.search(attributes)) else ""


def _name(key: str, attributes: str) -> str:
    """Ensembl keeps the version apart, and GFF3's IDs carry a prefix."""
    name = _value(_TRANSCRIPT, attributes) or re.sub("^(transcript:|rna-)", "", unquote(key))
    if name.startswith("ENS") and "." not in name and (version := _value(_VERSION, attributes)):
        return f"{name}.{version}"
    return name


def _gene(key: str, attributes: str, features: dict[str, str]) -> str:
    """GTF names the gene on every line; GFF3 names it once, and its parts point to it."""
    for _ in range(3):  # such as a miRNA, its primary transcript and its gene
        if not features or (parent := _value(_PARENT, attributes)) not in features:
            break
        key, attributes = parent, features[parent]
    return unquote(
        next(filter(None, (_value(x, attributes) for x in (_SYMBOL, _NAME, _GENE))), key)
    )


def joined(spans: list[Span]) -> tuple[Span, ...]:
    """In order, and those that overlap or touch as one."""
    whole: list[Span] = []
    for start, end in sorted(spans):
        if whole and start <= whole[-1][1]:
            whole[-1] = whole[-1][0], max(end, whole[-1][1])
        else:
            whole.append((start, end))
    return tuple(whole)
