"""Maps of one genome in time order, on the same bins."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hexad.errors import BadInput
from hexad_hic.forecast.order import time_order
from hexad_hic.inputs import ContactMap, SelectionOptions
from hexad_hic.matrix.aligned import map_names, open_aligned
from hexad_hic.matrix.bins import Span
from hexad_hic.matrix.maps import Map

MIN_NONZERO_FRACTION = 0.15  # of the pixels near the diagonal


@dataclass(frozen=True)
class Series:
    """Contact maps on the same bins in time order, with their times and the spans to forecast."""

    maps: Sequence[Map]
    times: Sequence[float]
    spans: Sequence[Span]  # by the last map's names
    names: Sequence[str]  # of the maps

    def bands(self, span: Span, width: int, which: slice = slice(None)) -> list[np.ndarray]:
        """Return a band, [bin, width], of `span` from each of the maps `which`."""
        return [contact_map.band(span, width) for contact_map in self.maps[which]]


def open_series(
    given: Sequence[ContactMap], times: Sequence[float] | None, options: SelectionOptions
) -> Series:
    """Open maps at one resolution in time order; refuse mismatched bins and sparse maps."""
    names = map_names(given)
    order = time_order(names, times)
    files = [given[index].open_resolutions(names[index], options) for index in order]
    maps = open_aligned(files, options, options, MIN_NONZERO_FRACTION)
    if odd := [x for x in maps[-1].bins.lengths if not (x.isascii() and x.isprintable())]:
        problem = f"a .cool file cannot hold the chromosome name {odd[0][:40]!r}"
        raise BadInput(f"{maps[-1].name}: {problem}; rename it in plain ASCII")
    chosen = sorted(times) if times else range(len(maps))
    named = [names[index] for index in order]
    return Series(maps, list(map(float, chosen)), options.spans(maps[-1]), named)
