"""Turn the files that a user names into loci: genomes, annotations, groups and tables of exons."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from hexad.errors import BadInput
from hexad.files import Source
from hexad.io import tables
from hexad.progress import say
from hexad_splice import dna
from hexad_splice.dna import A, G, Ints
from hexad_splice.formats import fasta, gtf
from hexad_splice.formats.gtf import Span, Transcript, plain, read_transcripts
from hexad_training.splice.loci import Locus, spliced_exons

INDEX_SUFFIXES = ("fai", "gzi", "tbi", "csi", "dict")  # a shell pattern picks these up too
FLANK = 5_000  # bases kept on each side of a gene
EXON_FLANK = 100  # and of an exon from a fragment
GROUP_COLUMNS = ("chrom", "chromosome", "chr", "group", "family")


@dataclass(frozen=True)
class Dataset:
    """The annotated loci in the user's files, and how they are grouped for a split."""

    genes: list[Locus]
    exons: list[Locus]  # from tables: one exon with a little intron on each side
    grouped_by: str


def load_species(
    sources: Sequence[Source], isoforms: Sequence[Source], group: str | None
) -> Dataset:
    """Each annotation's stem is a species, and claims the files that share it.

    Other files belong to the first species. Groups are named SPECIES:GROUP.
    """
    named = [s.stem for s in sources if s.suffix in gtf.SUFFIXES and s not in isoforms]
    if len(names := list(dict.fromkeys(named))) < 2:
        raise BadInput("species=true needs two or more pairs, such as worm.fa with worm.gtf")
    genes, exons = list[Locus](), list[Locus]()
    for name in names:
        own = [s for s in sources if (s.stem if s.stem in names else names[0]) == name]
        try:
            data = load(own, isoforms if name == names[0] else [], group)
        except BadInput as error:
            raise BadInput(f"species {name}: {error}") from None
        for found, loci in ((genes, data.genes), (exons, data.exons)):
            found += (replace(x, species=name, group=f"{name}:{x.group}") for x in loci)
    return Dataset(genes, exons, "group of each species")


def load(sources: Sequence[Source], isoforms: Sequence[Source], group: str | None) -> Dataset:
    genomes, annotations, exons = [], [], list[Locus]()
    groups: dict[str, str] = {}
    grouped_by = "record"
    for source in sources:
        if source.suffix in INDEX_SUFFIXES or source in isoforms:
            continue
        if source.suffix in gtf.SUFFIXES:
            annotations.append(source)
        elif source.suffix not in tables.SUFFIXES:
            genomes.append(source)
        elif rows := list(tables.read_table(source, ("record", "sequence"))):
            if {"sequence", "donors"} <= rows[0].cells.keys():
                exons += _fragment_exons(source, rows, group)
            elif "sequence" in rows[0].cells:
                exons += table_exons(source, rows, group)
            else:
                grouped_by, more = record_groups(source, rows, group)
                groups |= more
    if not genomes or not annotations:
        raise BadInput("give a FASTA file and its annotation (.gtf, .gff or .gff3)")
    if group and not groups:
        raise BadInput(f"group={group} needs a table with the columns record and {group}")
    reference, minor = _by_record(annotations), _by_record(isoforms)
    genes, seen = list[Locus](), set()
    for name, place, text in fasta.checked_sequences(genomes):
        if plain(name) in seen:
            raise BadInput(f"{place}: another record has this name; rename one")
        seen.add(plain(name))
        if transcripts := reference.pop(plain(name), None):
            if groups and plain(name) not in groups:
                raise BadInput(f"{place}: the table gives it no {grouped_by}; add its row")
            if (last := max(t.exons[-1][1] for t in transcripts)) > len(text):
                raise BadInput(
                    f"{place}: an exon ends at {last:,}, after its {len(text):,} bases; "
                    "use the annotation of this assembly"
                )
            genes += _loci(
                groups.get(plain(name), name), text, transcripts, minor.get(plain(name), [])
            )
    absent = [transcripts[0].record for transcripts in reference.values()]
    if not genes:
        raise BadInput(f"the annotation names records that the FASTA lacks, such as {absent[0]!r}")
    if absent:
        say(f"left out: {len(absent):,} annotated records not in the FASTA, such as {absent[0]!r}")
    _check_junctions(genes)
    # Tables overlap; the last one that has an exon gives its flanks.
    return Dataset(genes, list({x.fingerprints: x for x in exons}.values()), grouped_by)


def _by_record(sources: Sequence[Source]) -> dict[str, list[Transcript]]:
    found = defaultdict(list)
    for source in sources:
        for transcript in read_transcripts(source):
            found[plain(transcript.record)].append(transcript)
    return found


def _loci(
    group: str, text: str, reference: list[Transcript], minor: list[Transcript]
) -> Iterator[Locus]:
    """One locus for each run of overlapping transcripts on a strand."""
    for strand in "+-":
        runs: list[list[list[Span]]] = []
        spans: list[Span] = []
        for exons in _on_strand(reference, strand, len(text)):
            if not spans or exons[0][0] >= spans[-1][1]:
                runs.append([])
                spans.append(exons[0])
            runs[-1].append(exons)
            spans[-1] = spans[-1][0], max(spans[-1][1], exons[-1][1])
        borders = [
            0,
            *((a[1] + b[0]) // 2 for a, b in pairwise(spans)),
            len(text),
        ]
        others = _on_strand(minor, strand, len(text))
        turned = [t._replace(strand=strand) for t in reference if t.strand != strand]
        facing = _spans(_on_strand(turned, strand, len(text)))
        reach = _spans(others)
        for index, (run, (first, last)) in enumerate(zip(runs, spans, strict=True)):
            start, end = max(first - FLANK, borders[index]), min(last + FLANK, borders[index + 1])
            near = [others[i] for i in np.flatnonzero((reach[:, 0] < last) & (reach[:, 1] > first))]
            own, more = ([[(a - start, b - start) for a, b in t] for t in x] for x in (run, near))
            codes = dna.encode(text, strand, start, end)
            bare = not ((facing[:, 0] < last + FLANK) & (facing[:, 1] > first - FLANK)).any()
            span = (first, last) if strand == "+" else (len(text) - last, len(text) - first)
            exon_sets = spliced_exons(own), own, spliced_exons(more)
            yield Locus(group, codes, *exon_sets, bare, place=(plain(reference[0].record), *span))


def _on_strand(transcripts: list[Transcript], strand: str, length: int) -> list[list[Span]]:
    """The transcripts of a strand, in order, counted from its 5' end."""
    return sorted(
        sorted((a, b) if strand == "+" else (length - b, length - a) for a, b in t.exons)
        for t in transcripts
        if t.strand == strand
    )


def _spans(transcripts: list[list[Span]]) -> Ints:
    return np.array([(exons[0][0], exons[-1][1]) for exons in transcripts], int).reshape(-1, 2)


def _is_acceptor(locus: Locus, at: int) -> bool:
    return locus.codes[at - 2 : at].tolist() == [A, G]


def _check_junctions(genes: Sequence[Locus]) -> None:
    fitting = [_is_acceptor(locus, at) for locus in genes for at in locus.sites["acceptor"]]
    if sum(fitting) < len(fitting) / 2:
        raise BadInput(
            f"only {sum(fitting):,} of {len(fitting):,} annotated introns end in AG; "
            "the annotation is probably of another assembly, or does not count from 1"
        )


def record_groups(
    source: Source, rows: Sequence[tables.Row], group: str | None
) -> tuple[str, dict[str, str]]:
    """The column that groups records, and each record's group."""
    column = _group_column(source, rows[0], group)
    return column, {plain(cell(source, r, "record")): cell(source, r, column) for r in rows}


def _group_column(source: Source, row: tables.Row, wanted: str | None) -> str:
    columns = [name for name in row.cells if name and name != "record"]
    choices = (
        [tables.column_name(wanted)] if wanted else [*GROUP_COLUMNS, *columns * (len(columns) == 1)]
    )
    for name in choices:
        if name in columns:
            return name
    raise BadInput(
        f"{source.name}: say which column groups the records, "
        f"with --set group= and one of: {', '.join(columns)}"
    )


def cell(source: Source, row: tables.Row, column: str) -> str:
    if row.problem or row.cells.get(column) is None:
        raise BadInput(f"{source.name}, row {row.number}: {row.problem or f'fill in its {column}'}")
    return str(row.cells[column])


@contextmanager
def naming(source: Source, row: tables.Row) -> Iterator[None]:
    """Turns a ValueError into bad input that names the row."""
    try:
        yield
    except ValueError as error:
        raise BadInput(f"{source.name}, row {row.number}: {error}") from None


def offsets(row: tables.Row, column: str) -> list[int]:
    """A cell of whole numbers with commas between; it may be empty."""
    listed = row.cells.get(column)
    return [] if listed is None else [int(at) for at in str(listed).split(",")]


def row_group(source: Source, row: tables.Row, group: str | None) -> str:
    """The row's group, or "" if its table has no column for one."""
    names = (group and tables.column_name(group), *GROUP_COLUMNS)
    return next((cell(source, row, name) for name in names if name and name in row.cells), "")


def table_exons(source: Source, rows: Sequence[tables.Row], group: str | None) -> Iterator[Locus]:
    """`exon_start` and `exon_end` count from 0; `exon_length`, or `start` and `end`, centre it."""
    columns = rows[0].cells.keys()
    # A table of variants repeats each exon.
    distinct = {cell(source, row, "sequence"): row for row in rows}
    if not (columns & {"exon_start", "exon_length"} or columns >= {"start", "end"}):
        raise BadInput(
            f"{source.name}: a table of exons needs exon_start and exon_end, or exon_length"
        )
    for text, row in distinct.items():
        with naming(source, row):
            codes = dna.encode(dna.checked(text))
            if "exon_start" in columns:
                start, end = (int(cell(source, row, name)) for name in ("exon_start", "exon_end"))
            else:
                start = (len(codes) - _exon_length(source, row)) // 2
                end = len(codes) - start
            if not 2 <= start < end <= len(codes) - 2:
                raise ValueError("the sequence must hold the exon and some intron on each side")
        yield Locus(row_group(source, row, group), codes, frozenset({(start, end)}))


def _exon_length(source: Source, row: tables.Row) -> int:
    if "exon_length" in row.cells:
        return int(cell(source, row, "exon_length"))
    return int(cell(source, row, "end")) - int(cell(source, row, "start")) + 1


def _fragment_exons(
    source: Source, rows: Sequence[tables.Row], group: str | None
) -> Iterator[Locus]:
    """The whole exons in pieces of genes, whose `donors` and `acceptors` list each GT and AG."""
    for row in rows:
        with naming(source, row):
            codes = dna.encode(dna.checked(cell(source, row, "sequence")))
            junctions = [(at, "donor") for at in offsets(row, "donors")]
            junctions += [(at + 2, "acceptor") for at in offsets(row, "acceptors")]
            if not all(0 <= at <= len(codes) for at, _ in junctions):
                raise ValueError("a site lies outside the sequence; count offsets from 0")
        for (start, first), (end, second) in pairwise(sorted(junctions)):
            if (first, second) == ("acceptor", "donor"):
                low = max(start - EXON_FLANK, 0)
                exon = frozenset({(start - low, end - low)})
                yield Locus(row_group(source, row, group), codes[low : end + EXON_FLANK], exon)
