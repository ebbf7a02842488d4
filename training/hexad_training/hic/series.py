"""Time series for training and testing: how files make them, and how they are held out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import Field

from hexad.errors import BadInput
from hexad.files import Source
from hexad.progress import say
from hexad.schema import Text
from hexad_hic.forecast.order import parse_times
from hexad_hic.forecast.series import Series, open_series
from hexad_hic.formats.files import map_files
from hexad_hic.inputs import ContactMap, SelectionOptions
from hexad_hic.matrix import bands
from hexad_hic.matrix.bias import count_unit
from hexad_hic.matrix.bins import Span

HELD_OUT = 0.25  # of a lone series
MIN_BINS = 16


class SeriesOptions(SelectionOptions):
    """Which part of the maps to read, and each series' time points."""

    times: Text | None = Field(
        None, description="each series' times, with ; between series, as in 0,10,30;;20,40,60"
    )


@dataclass(frozen=True)
class NamedSeries:
    """A time series under its folder's name."""

    name: str
    series: Series

    @cached_property
    def covered_bins(self) -> dict[Span, np.ndarray]:
        """The bins that the last map has contacts in, of each span that has enough."""
        last = self.series.maps[-1]
        found = {
            x: bands.covered(last.band(x, bands.NEAR_DIAGONALS + 1)) for x in self.series.spans
        }
        return {x: np.flatnonzero(y) + x.start for x, y in found.items() if y.sum() >= MIN_BINS}

    @property
    def size(self) -> int:
        """The number of covered bins."""
        return sum(map(len, self.covered_bins.values()))

    @cached_property
    def _units(self) -> list[float]:
        widest = max(self.covered_bins, key=lambda span: len(self.covered_bins[span]))
        return [count_unit(band) for band in self.series.bands(widest, 64)]

    def crop(
        self, random: np.random.Generator, which: Sequence[int], size: int, width: int, factor: int
    ) -> list[np.ndarray]:
        """Bands of counts from one random place, with bins merged by `factor`, perhaps mirrored."""
        shares = np.array([len(bins) for bins in self.covered_bins.values()]) / self.size
        span, used = list(self.covered_bins.items())[random.choice(len(shares), p=shares)]
        start = int(random.choice(used[: max(1, np.searchsorted(used, used[-1] - size * factor))]))
        place = Span(span.chrom, start, min(start + size * factor, span.stop))
        way, made = random.choice([1, -1]), []
        for index in which:
            band = self.series.maps[index].band(place, width * factor) / self._units[index]
            upper = np.triu(bands.square(band, 0, size * factor)[::way, ::way])
            made.append(bands.from_dense(upper.reshape(size, factor, size, -1).sum((1, 3)), width))
        return made

    def restrict(self, spans: Sequence[Span]) -> "NamedSeries":
        """Return the same series, restricted to `spans`."""
        return NamedSeries(self.name, replace(self.series, spans=spans))


def files_in(data: Sequence[Source]) -> list[Source]:
    """A folder stands for its files, in the order of their names."""
    found: list[Source] = []
    for source in data:
        inside = sorted(source.path.glob("[!.]*")) if source.path.is_dir() else None
        if inside is not None and not any(path.is_file() for path in inside):
            raise BadInput(f"{source.name} holds no files; name the folder of each series")
        kept = (x for x in inside or () if x.is_file() and not x.name.lower().startswith("readme"))
        found += [source] if inside is None else map(Source.of, kept)
    return found


def read_series(data: Sequence[Source], options: SeriesOptions) -> list[NamedSeries]:
    """The files of one folder are one series, unless each folder holds just one."""
    folders: dict[object, list[Source]] = {}
    for source in (sources := files_in(data)):
        folders.setdefault(source.path.absolute().parent, []).append(source)
    groups = [map_files(files) for files in folders.values()]
    if all(len(files) == 1 for files in groups):
        groups = [map_files(sources)]
    lists = options.times.split(";") if options.times else []
    if len(lists) > len(groups):
        raise BadInput(f"`times` has {len(lists)} lists, but there are {len(groups)} series")
    found: list[NamedSeries] = []
    for files, text in zip(groups, lists + [""] * len(groups), strict=False):
        name = files[0].source.path.absolute().parent.name
        name += f" ({len(found) + 1})" if any(x.name == name for x in found) else ""
        try:
            times = parse_times(text) or None
        except ValueError as error:
            raise BadInput(f"option times: {error}") from None
        if times and len(times) != len(files):
            raise BadInput(f"{name} has {len(files)} maps but {len(times)} times; give each one")
        found.append(
            NamedSeries(name, open_series([ContactMap(file=x) for x in files], times, options))
        )
        if not found[-1].covered_bins:
            raise BadInput(f"{name} has no chromosome with contacts in {MIN_BINS} bins")
    if not any(map(is_scorable, found)):
        raise BadInput("no series has three maps; give three or more, each series in its folder")
    return found


def is_scorable(series: NamedSeries) -> bool:
    """Whether a series has the three maps that scoring a forecast needs."""
    return len(series.series.maps) >= 3


def scorable(all_series: Sequence[NamedSeries]) -> list[NamedSeries]:
    """Return the series that can be scored, and say which are left out."""
    for series in all_series:
        if not is_scorable(series):
            say(f"{series.name} is left out, since it has fewer than three maps")
    return list(filter(is_scorable, all_series))


def folds(
    all_series: Sequence[NamedSeries],
) -> tuple[list[tuple[list[NamedSeries], NamedSeries]], str]:
    """Return each fold's training data and test series, and a description of the split."""
    tested = list(filter(is_scorable, all_series))
    if len(tested) > 1:
        return [([x for x in all_series if x is not y], y) for y in tested], "the other series"
    (only_series,) = tested
    spans = list(only_series.covered_bins)
    if len(spans) > 1:
        cut = len(spans) - max(1, round(HELD_OUT * len(spans)))
        parts, description = (spans[:cut], spans[cut:]), "chromosomes other than "
        description += ", ".join(span.chrom for span in spans[cut:])
    else:
        chrom, start, stop = spans[0]
        if only_series.size * HELD_OUT < MIN_BINS:
            raise BadInput(
                f"{only_series.name} has {only_series.size} bins in use, too few to hold some out"
            )
        cut = int(np.quantile(only_series.covered_bins[spans[0]], 1 - HELD_OUT))
        parts = [Span(chrom, start, cut)], [Span(chrom, cut, stop)]
        description = f"the bins of {chrom} before the last quarter, which alone is scored"
    # Other maps may show the held-out bins, so they are left out of this fold.
    return [([only_series.restrict(parts[0])], only_series.restrict(parts[1]))], description
