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

Span = tuple[int, int]  # from 0, without its end


class Transcript(NamedTuple):
    record: str
    strand: str
    exons: tuple[Span, ...]  # in the record's order


def read_transcripts(source: Source) -> list[Transcript]:
    """The transcripts that have an intron."""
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
                continue
            if not (start.isdecimal() and end.isdecimal() and 1 <= int(start) <= int(end)):
                raise BadInput(f"line {number}: {start} to {end} is not a range that counts from 1")
            if parents := _PARENT.search(attributes):
                names, record = parents[1].strip().split(","), unquote(record)
            elif transcript := _TRANSCRIPT.search(attributes):
                names = [transcript[1]]
            else:
                raise BadInput(f"line {number}: the {feature} needs a transcript_id or a Parent")
            for name in names:
                found = exons if feature == "exon" else parts
                found[record, strand, name].append((int(start) - 1, int(end)))
        transcripts = []
        for (record, strand, name), spans in (parts | exons).items():
            if len(joined := _joined(spans)) > 1:
                if strand not in ("+", "-"):
                    raise BadInput(f"transcript {name} has the strand {strand!r}; give it + or -")
                transcripts.append(Transcript(record, strand, joined))
        if not transcripts:
            raise BadInput("no transcript has two exons, so there are no splice sites in it")
    return transcripts


def _joined(spans: list[Span]) -> tuple[Span, ...]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return tuple(joined)
