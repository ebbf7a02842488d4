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
from hexad_hic.forecast.order import listed_times
from hexad_hic.forecast.series import Series, open_series
from hexad_hic.formats.files import map_files
from hexad_hic.inputs import ContactMap, Selecting
from hexad_hic.matrix import band as bands
from hexad_hic.matrix.bias import unit
from hexad_hic.matrix.bins import Span

HELD_OUT = 0.25  # of a lone series
FEWEST_BINS = 16


class Timed(Selecting):
    times: Text | None = Field(
        None, description="each series' times, with ; between series, as in 0,10,30;;20,40,60"
    )


@dataclass(frozen=True)
class Named:
    name: str
    series: Series

    @cached_property
    def used(self) -> dict[Span, np.ndarray]:
        """The bins that the last map has contacts in, of each span that has enough."""
        last = self.series.maps[-1]
        found = {x: bands.covered(last.band(x, bands.NEAR + 1)) for x in self.series.spans}
        return {x: np.flatnonzero(y) + x.start for x, y in found.items() if y.sum() >= FEWEST_BINS}

    @property
    def size(self) -> int:
        return sum(map(len, self.used.values()))

    @cached_property
    def _units(self) -> list[float]:
        widest = max(self.used, key=lambda span: len(self.used[span]))
        return [unit(band) for band in self.series.bands(widest, 64)]

    def crop(
        self, random: np.random.Generator, which: Sequence[int], size: int, width: int, factor: int
    ) -> list[np.ndarray]:
        """Bands of counts from one random place, with bins merged by `factor`, perhaps mirrored."""
        shares = np.array([len(bins) for bins in self.used.values()]) / self.size
        span, used = list(self.used.items())[random.choice(len(shares), p=shares)]
        start = int(random.choice(used[: max(1, np.searchsorted(used, used[-1] - size * factor))]))
        place = Span(span.chrom, start, min(start + size * factor, span.stop))
        way, made = random.choice([1, -1]), []
        for index in which:
            band = self.series.maps[index].band(place, width * factor) / self._units[index]
            upper = np.triu(bands.square(band, 0, size * factor)[::way, ::way])
            made.append(bands.of_square(upper.reshape(size, factor, size, -1).sum((1, 3)), width))
        return made

    def on(self, spans: Sequence[Span]) -> "Named":
        return Named(self.name, replace(self.series, spans=spans))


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


def read_series(data: Sequence[Source], options: Timed) -> list[Named]:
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
    found: list[Named] = []
    for files, text in zip(groups, lists + [""] * len(groups), strict=False):
        name = files[0].source.path.absolute().parent.name
        name += f" ({len(found) + 1})" if any(x.name == name for x in found) else ""
        try:
            times = listed_times(text) or None
        except ValueError as error:
            raise BadInput(f"option times: {error}") from None
        if times and len(times) != len(files):
            raise BadInput(f"{name} has {len(files)} maps but {len(times)} times; give each one")
        found.append(Named(name, open_series([ContactMap(file=x) for x in files], times, options)))
        if not found[-1].used:
            raise BadInput(f"{name} has no chromosome with contacts in {FEWEST_BINS} bins")
    if not any(map(has_future, found)):
        raise BadInput("no series has three maps; give three or more, each series in its folder")
    return found


def has_future(named: Named) -> bool:
    return len(named.series.maps) >= 3


def with_future(every: Sequence[Named]) -> list[Named]:
    for named in every:
        if not has_future(named):
            say(f"{named.name} is left out, since it has fewer than three maps")
    return list(filter(has_future, every))


def folds(every: Sequence[Named]) -> tuple[list[tuple[list[Named], Named]], str]:
    """Each fold's training data and test series, and the division in words."""
    tested = list(filter(has_future, every))
    if len(tested) > 1:
        return [([x for x in every if x is not y], y) for y in tested], "the other series"
    (lone,) = tested
    spans = list(lone.used)
    if len(spans) > 1:
        cut = len(spans) - max(1, round(HELD_OUT * len(spans)))
        parts, words = (spans[:cut], spans[cut:]), "chromosomes other than "
        words += ", ".join(span.chrom for span in spans[cut:])
    else:
        chrom, start, stop = spans[0]
        if lone.size * HELD_OUT < FEWEST_BINS:
            raise BadInput(f"{lone.name} has {lone.size} bins in use, too few to hold some out")
        cut = int(np.quantile(lone.used[spans[0]], 1 - HELD_OUT))
        parts = [Span(chrom, start, cut)], [Span(chrom, cut, stop)]
        words = f"the bins of {chrom} before the last quarter, which alone is scored"
    # Other maps may show the held-out bins, so they are left out of this fold.
    return [([lone.on(parts[0])], lone.on(parts[1]))], words
