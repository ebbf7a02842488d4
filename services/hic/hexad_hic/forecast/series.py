"""Maps of one genome in time order, on the same bins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hexad.errors import BadInput
from hexad_hic.forecast.order import time_order
from hexad_hic.formats.multires import Resolutions
from hexad_hic.inputs import ContactMap, SelectionOptions
from hexad_hic.matrix import resolution
from hexad_hic.matrix.bins import Bins, Span
from hexad_hic.matrix.maps import Map

MIN_NONZERO_FRACTION = 0.15  # of the pixels near the diagonal


@dataclass(frozen=True)
class Series:
    """Contact maps on the same bins in time order, with their times and the spans to forecast."""

    maps: Sequence[Map]
    times: Sequence[float]
    spans: Sequence[Span]  # by the last map's names

    def bands(self, span: Span, width: int, which: slice = slice(None)) -> list[np.ndarray]:
        """Return a band, [bin, width], of `span` from each of the maps `which`."""
        return [contact_map.band(span, width) for contact_map in self.maps[which]]


def open_series(
    given: Sequence[ContactMap], times: Sequence[float] | None, options: SelectionOptions
) -> Series:
    """Open maps at one resolution in time order; refuse mismatched bins and sparse maps."""
    names = _names(given)
    order = time_order(names, times)
    multires_files: list[Resolutions] = [
        given[index].open_resolutions(names[index], options) for index in order
    ]
    maps = resolution.open_maps(multires_files, options)
    for multires, contact_map in zip(multires_files, maps, strict=True):
        if not _same_bins(contact_map.bins, maps[-1].bins, options.chroms):
            hint = "bin them all on one assembly, or choose a chromosome that they share"
            raise resolution.bin_mismatch_error(contact_map, maps[-1], hint)
        if (
            share := resolution.estimate_nonzero_fraction(contact_map, options)
        ) < MIN_NONZERO_FRACTION:
            raise resolution.sparsity_error(
                multires, contact_map, options, share, MIN_NONZERO_FRACTION
            )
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


def _same_bins(a: Bins, b: Bins, chosen: Sequence[str]) -> bool:
    """Whether bins match, allowing for lengths that were only inferred from reads."""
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


def require_maps(count: int, least: int, purpose: str) -> None:
    """Raise BadInput if there are fewer than `least` maps."""
    if count < least:
        raise BadInput(f"{purpose} needs {least} or more maps in time order, and has {count}")
