"""Tell a VCF from a table or a list of variants, one to a line, and read whichever it is."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from hexad.files import Source
from hexad.io import tables
from hexad.records import Record, table_records
from hexad_splice.formats import vcf
from hexad_splice.variants.schemas import VariantInput

LONGEST_ID = 200
_VCF_HEADER = re.compile(r"##fileformat|#CHROM\s+POS\s+ID\b|>", re.IGNORECASE)  # or FASTA's
_VCF_RECORD = re.compile(r"[^\s#]\S*\s+[0-9]+\s+\S+\s+[A-Za-z]+\s+\S")
_TABLE_HEADER = re.compile(r'(?:^|[,;|\t])[ "#]*(?:variant|chrom)[ "]*(?:$|[,;|\t])', re.IGNORECASE)
_HEADING = re.compile(r"variants?|hgvs\S?|chr(?:om)?\s+pos\s+ref\s+alt", re.IGNORECASE)


def read_variants(source: Source) -> Iterator[Record]:
    """The records of a file whose suffix does not tell, since a pipe or a pasted text has none."""
    with closing(vcf.lines(source)) as lines:
        top = [line[:1000].strip() for line in islice(lines, tables.TITLE_ROWS)]
    if any(map(_VCF_HEADER.match, top)):
        return vcf.read_vcf(source)
    others = (x for x in top if not (_HEADING.fullmatch(x) or _VCF_RECORD.match(x)))
    if any(map(_TABLE_HEADER.search, others)):
        return table_records(source, VariantInput)
    if any(map(_VCF_RECORD.match, top)) or all(x.startswith("##") for x in top):
        return vcf.read_vcf(source)
    return _listed(source)


def _listed(source: Source) -> Iterator[Record]:
    for number, line in enumerate(map(str.strip, vcf.lines(source)), 1):
        if line and not (line.startswith(("#", tables.FENCE)) or _HEADING.fullmatch(line)):
            yield Record(line[:LONGEST_ID], f"{source.name}, line {number}", {"variant": line})
