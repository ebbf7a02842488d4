"""The files of hic-tads: domains, boundaries and the insulation track."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import IO, Any

import numpy as np

from hexad.io.writers import aligned, find_writer, may_be_empty
from hexad.task import Result, Task, Writer
from hexad_hic import plot, text
from hexad_hic.formats import bed
from hexad_hic.tads.schemas import Domains, DomainTable

STRONGEST = 2  # the strength that has BED's highest score


def _domains(result: Result[Any, Any]) -> Iterator[str]:
    for x in result.output.domains if result.output else ():
        yield bed.line(x.chrom, x.start, x.end, result.id, round(1000 * x.score))


def _boundaries(result: Result[Any, Any]) -> Iterator[str]:
    if output := result.output:
        for x in output.boundaries:
            score = round(1000 * min(x.strength / STRONGEST, 1))
            yield bed.line(x.chrom, *bed.around(x.position, output.resolution), result.id, score)


def _insulation(result: Result[Any, Any]) -> Iterator[str]:
    if output := result.output:
        yield f'track type=bedGraph name="{bed.word(result.id)}" description="log2 insulation"\n'
        for track in output.tracks:
            known, chrom = np.flatnonzero(np.isfinite(track.values)), bed.word(track.chrom)
            starts = track.start + known * output.resolution
            ends = np.minimum(starts + output.resolution, track.end)
            rows = zip(starts.tolist(), ends.tolist(), track.values[known].tolist(), strict=True)
            yield "".join([f"{chrom}\t{start}\t{end}\t{value:.4f}\n" for start, end, value in rows])


def _describe(output: Domains) -> tuple[str, list[str]]:
    starts = {(x.chrom, x.position): (x.strength, x.sigmas) for x in output.boundaries}
    rows = [
        (x.chrom, x.start, x.end, x.score, *starts.get((x.chrom, x.start), ("", "")))
        for x in output.domains
    ]
    head = "chrom", "start", "end", "score", "strength of its start", "sigmas"
    facts = aligned([("resolution", output.resolution), ("quality", output.quality)])
    summary = f"{len(rows):,} domains, {len(starts):,} boundaries"
    return summary, facts + aligned([head, *rows] if rows else [])


class _Table(Task[Any, Any, DomainTable]):
    """The layout of the tables. The core's would repeat all the boundaries on each domain's row."""

    output, rows = DomainTable, "domains"


def _table(name: str) -> Writer:
    def narrowed(result: Result[Any, Any]) -> Result[Any, Any]:
        fields = dict(result.output or {})
        return replace(result, output=DomainTable.model_construct(**fields) if fields else None)

    def write(table: Writer, results: bed.Results, out: IO[bytes]) -> None:
        table.write(map(narrowed, results), out)

    table = find_writer(_Table, "", "", name)  # type: ignore[type-abstract]
    return replace(table, write=partial(write, table))


BED, BOUNDARIES, BEDGRAPH = map(bed.writer, (_domains, _boundaries, _insulation))
FOLDER = {
    "domains.bed": BED,
    "domains.png": plot.PNG,
    "boundaries.bed": BOUNDARIES,
    "insulation.bedgraph": BEDGRAPH,
}
WRITERS = {
    "bed": BED,
    "boundaries": BOUNDARIES,
    "bedgraph": BEDGRAPH,
    "png": plot.PNG,
    "zip": bed.folder_writer(FOLDER),
    "txt": may_be_empty(text.writer(_describe)),
    **{name: _table(name) for name in ("csv", "tsv", "parquet")},
}
