"""An annotation's genes and transcripts, stored so that a whole genome's open quickly."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from hexad.errors import BadInput
from hexad.files import Source
from hexad_splice.formats import gtf
from hexad_splice.formats.gtf import Transcript

# A reference that 0.1.0 registered has only the first.
GENES, TRANSCRIPTS = "genes.json", "transcripts.json"
_VERSIONED = re.compile(r"(.+?)(?:\.([0-9]+)(?:_.*)?)?")  # as in NM_000451.3_1, a second placement


class Gene(NamedTuple):
    """The span of a gene's overlapping spliced transcripts, from 0 and without its end.

    `transcripts` has the preferred one first: MANE Select, then Ensembl canonical or RefSeq Select,
    then the longest coding sequence, then the longest. It is empty in a reference that 0.1.0
    registered, which kept no exons.
    """

    start: int
    end: int
    strand: str
    symbol: str
    transcripts: tuple[Transcript, ...] = ()


class Annotation:
    """The genes that `write_annotation` stored in `folder`, under its own contig names."""

    def __init__(self, folder: Path) -> None:
        self._rows: dict[str, list[tuple[int, int, str, str]]]
        self._rows = orjson.loads((folder / GENES).read_bytes())
        self._bounds = {}
        for record, rows in self._rows.items():
            starts, ends = np.array([row[:2] for row in rows]).T
            self._bounds[record] = starts, np.maximum.accumulate(ends)
        self.records = list(self._rows)
        self.has_transcripts = (folder / TRANSCRIPTS).exists()
        stored = orjson.loads((folder / TRANSCRIPTS).read_bytes()) if self.has_transcripts else {}
        self.name: str = stored.get("name", "the annotation")
        # Each gene's transcripts stay JSON text until a variant falls in it.
        self._spliced: dict[str, list[str]] = stored.get("spliced", {})
        self._unspliced: list[str] = stored.get("unspliced", [])
        self._gene = lru_cache(4096)(self._decoded_gene)
        self._named = lru_cache(1024)(self._decoded_named)

    def _decoded_gene(self, record: str, index: int) -> Gene:
        transcripts = _decoded(self._spliced[record][index]) if self.has_transcripts else ()
        return Gene(*self._rows[record][index], transcripts)

    def genes(self, record: str, start: int, end: int) -> list[Gene]:
        """The genes that overlap a span of one of `records`."""
        (starts, furthest), rows = self._bounds[record], self._rows[record]
        near = range(furthest.searchsorted(start, "right"), starts.searchsorted(end))
        return [self._gene(record, index) for index in near if rows[index][1] > start]

    def sample(self, records: Sequence[str], count: int) -> Iterator[Gene]:
        """About `count` genes, spread evenly over some of `records`."""
        places = [(x, index) for x in records for index in range(len(self._rows[x]))]
        return (self._gene(*place) for place in places[:: len(places) // count or 1])

    def named(self, name: str) -> list[Transcript]:
        """The transcripts with this id, of any version, or of this gene; the preferred first."""
        return self._named(versioned(name)[0])

    def _decoded_named(self, key: str) -> list[Transcript]:
        near = (x for text in self._by_name.get(key, ()) for x in _decoded(text))
        return sorted((x for x in near if key in _keys(x.gene, x.name, x.aliases)), key=_preference)

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for texts in (*self._spliced.values(), self._unspliced):
            for text in texts:
                some = map(Transcript._make, orjson.loads(text))
                for key in {key for x in some for key in _keys(x.gene, x.name, x.aliases)}:
                    found[key].append(text)
        return found


def versioned(name: str) -> tuple[str, str | None]:
    """A transcript's id in capitals, and its version if it has one."""
    found = _VERSIONED.fullmatch(name.upper())
    return (found[1], found[2]) if found else (name, None)


def _keys(gene: str, name: str, aliases: Sequence[str]) -> list[str]:
    return [versioned(x)[0] for x in (gene, name, *aliases)]


def _encoded(transcripts: list[Transcript]) -> str:
    return orjson.dumps([tuple(x) for x in sorted(transcripts, key=_preference)]).decode()


def _decoded(text: str) -> tuple[Transcript, ...]:
    return tuple(
        x._replace(
            exons=tuple((start, end) for start, end in x.exons),
            cds=(x.cds[0], x.cds[1]) if x.cds else None,
            aliases=tuple(x.aliases),
        )
        for x in map(Transcript._make, orjson.loads(text))
    )


def _preference(transcript: Transcript) -> tuple[int, int, int]:
    low, high = transcript.cds or (0, 0)
    coding = sum(max(min(end, high) - max(start, low), 0) for start, end in transcript.exons)
    return transcript.rank, -coding, -sum(end - start for start, end in transcript.exons)


def write_annotation(folder: Path, source: Source) -> int:
    """Store an annotation file's genes in `folder`, and return how many are spliced."""
    by_symbol: dict[tuple[str, str, str], list[Transcript]] = defaultdict(list)
    unspliced = []  # no genes to score in, but HGVS may name them
    for x in gtf.read_transcripts(source, fewest=1):
        if len(x.exons) > 1:
            by_symbol[x.record, x.strand, x.gene].append(x)
        elif x.strand in ("+", "-"):
            unspliced.append(_encoded([x]))
    if not by_symbol:
        raise BadInput(f"{source.name}: {gtf.UNSPLICED}")
    genes: dict[str, list[tuple[int, int, str, str, str]]] = defaultdict(list)
    for (record, strand, symbol), some in by_symbol.items():
        waiting = sorted(some, key=lambda x: x.exons[0][0])[::-1]
        for start, end in gtf.joined([(x.exons[0][0], x.exons[-1][1]) for x in some]):
            inside = []
            while waiting and waiting[-1].exons[0][0] < end:
                inside.append(waiting.pop())
            genes[record].append((start, end, strand, symbol, _encoded(inside)))
    for rows in genes.values():
        rows.sort()
    spans = {record: [row[:4] for row in rows] for record, rows in genes.items()}
    spliced = {record: [row[4] for row in rows] for record, rows in genes.items()}
    (folder / GENES).write_bytes(orjson.dumps(spans))
    name = source.name.encode(errors="replace").decode()
    stored = {"name": name, "spliced": spliced, "unspliced": unspliced}
    (folder / TRANSCRIPTS).write_bytes(orjson.dumps(stored))
    return sum(map(len, genes.values()))
