"""Maps of one genome in time order, on the same bins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hexad.errors import BadInput
from hexad_hic.forecast.order import in_order
from hexad_hic.formats.multires import Resolutions
from hexad_hic.inputs import ContactMap, Selecting
from hexad_hic.matrix import resolution
from hexad_hic.matrix.bins import Bins, Span
from hexad_hic.matrix.maps import Map

SPARSEST = 0.15  # of the pixels near the diagonal must hold a contact


@dataclass(frozen=True)
class Series:
    maps: Sequence[Map]
    times: Sequence[float]
    spans: Sequence[Span]  # by the last map's names

    def bands(self, span: Span, width: int, which: slice = slice(None)) -> list[np.ndarray]:
        return [found.band(span, width) for found in self.maps[which]]


def open_series(
    given: Sequence[ContactMap], times: Sequence[float] | None, options: Selecting
) -> Series:
    names = _names(given)
    order = in_order(names, times)
    offers: list[Resolutions] = [given[index].offer(names[index], options) for index in order]
    maps = resolution.open_maps(offers, options)
    for offer, found in zip(offers, maps, strict=True):
        if not _alike(found.bins, maps[-1].bins, options.chroms):
            hint = "bin them all on one assembly, or choose a chromosome that they share"
            raise resolution.different(found, maps[-1], hint)
        if (share := resolution.probe(found, options)) < SPARSEST:
            raise resolution.too_sparse(offer, found, options, share, SPARSEST)
    if odd := [x for x in maps[-1].bins.lengths if not (x.isascii() and x.isprintable())]:
        problem = f"a .cool file cannot hold the chromosome name {odd[0][:40]!r}"
        raise BadInput(f"{maps[-1].name}: {problem}; rename it in plain ASCII")
    chosen = sorted(times) if times else range(len(maps))
    return Series(maps, list(map(float, chosen)), options.spans(maps[-1]))


def _names(given: Sequence[ContactMap]) -> list[str]:
    """Pipelines often give each time point a folder, and every file the same name."""
    sources = [x.file.source for x in given if x.file]
    if len(sources) < len(given):
        return [f"map {number}" for number in range(1, len(given) + 1)]
    labels = [source.label for source in sources]
    if len(set(labels)) > 1 or any(x.upload or x.path.name != x.name for x in sources):
        return labels
    paths = [source.path.absolute().parts for source in sources]
    shared = next((n for n, x in enumerate(zip(*paths, strict=False)) if len(set(x)) > 1), -1)
    return ["/".join(path[shared:]) for path in paths]


def _alike(a: Bins, b: Bins, chosen: Sequence[str]) -> bool:
    """Reads do not tell how long a chromosome is, nor of one that they miss."""
    shared = 0
    for chrom in chosen or [*a.lengths, *b.lengths]:
        here, there = a.find(chrom), b.find(chrom)
        if here and there:
            shared += 1
            more = a.count(here) - b.count(there)
            if (more > 0 and b.exact) or (more < 0 and a.exact):
                return False
        elif (here and b.exact and a.exact) or (chosen and (here or there)):
            return False
    return bool(shared or chosen)


def need_maps(count: int, least: int, purpose: str) -> None:
    if count < least:
        raise BadInput(f"{purpose} needs {least} or more maps in time order, and has {count}")
