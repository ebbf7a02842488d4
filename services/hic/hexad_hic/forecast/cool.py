"""Write a forecast as a .cool file."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hexad_hic.matrix.bins import Span
from hexad_hic.matrix.maps import Map, Pixels, chunks, concat_pixels


def write_cool(
    path: Path,
    last: Map,
    spans: Sequence[Span],
    band_of: Callable[[Span], np.ndarray],
    biases: Mapping[Span, np.ndarray],
    metadata: Mapping[str, Any],
) -> None:
    """Write the forecast bands, `band_of(span)`, as a cooler with the bins of `last`.

    Pixels beyond the bands are copied from `last`. `biases`, if any, become the `weight` column.
    """
    import cooler
    import pandas

    bins = last.bins
    table = cooler.binnify(pandas.Series(bins.lengths), bins.resolution)
    if biases:
        weights = np.full(bins.total, np.nan)
        for span, bias in biases.items():
            origin = bins.offsets[span.chrom] + span.start
            np.divide(1, bias, weights[origin : origin + span.size], where=bias > 0)
        table["weight"] = weights
    names = ("bin1_id", "bin2_id", "count")
    frames = (dict(zip(names, part, strict=True)) for part in _pixels(last, spans, band_of))
    cooler.create_cooler(
        str(path),
        table,
        frames,
        dtypes={"count": np.float32},
        metadata=dict(metadata),
        ordered=True,
        # The pixels are in order and in bounds by construction, and checking triples the time.
        boundscheck=False,
        dupcheck=False,
        triucheck=False,
        h5opts={"compression": "gzip", "compression_opts": 1, "chunks": True},
    )


def _pixels(
    last: Map, spans: Sequence[Span], band_of: Callable[[Span], np.ndarray]
) -> Iterator[Pixels]:
    chosen = np.zeros(last.bins.total, bool)
    origins = [last.bins.offsets[span.chrom] + span.start for span in spans]
    for origin, span in zip(origins, spans, strict=True):
        chosen[origin : origin + span.size] = True
    for origin, span in zip(origins, spans, strict=True):
        band, end = band_of(span), origin + span.size
        for first, stop in chunks(origin, end):
            old = last.valid_pixels(first, stop, origins[-1] + spans[-1].size)
            beyond = (old.columns - old.rows >= band.shape[1]) | (old.columns >= end)
            rows, distances = (piece := band[first - origin : stop - origin]).nonzero()
            new = Pixels(rows + first, rows + first + distances, piece[rows, distances])
            both = concat_pixels([new, old.where(beyond & chosen[old.columns])])
            if len(both.rows):
                # In each row the band comes first, so a stable sort by row is enough.
                yield both.where(np.argsort(both.rows, kind="stable"))
