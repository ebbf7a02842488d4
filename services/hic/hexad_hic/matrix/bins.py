"""Genomic bins, and the parsing of sizes, chromosome names and regions."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from hexad.errors import BadInput, TooLarge

UNNAMED = "unnamed"  # the chromosome of a matrix that names none
MAX_BINS, MAX_TOTAL_BINS = 1_000_000, 20_000_000
MIN_BIN_SIZE = 100  # bp; coordinates that are closer together are bin indices
UNITS = {"": 1, "k": 1000, "m": 1_000_000}


class Span(NamedTuple):
    """A half-open range of one chromosome's bins, counted from 0."""

    chrom: str
    start: int
    stop: int

    @property
    def size(self) -> int:
        """The number of bins."""
        return self.stop - self.start


def parse_bp(text: str) -> int:
    """Parse a length in bp, such as 40000, 40,000, 40k or 40 kb."""
    found = re.fullmatch(r"(\d{1,12}\.?\d*)\s*([km]?)(?:bp?)?", re.sub("[,_]", "", text).lower())
    if not found:
        raise ValueError(f"{text[:30]!r} is not a number of bases, such as 40000 or 40kb")
    return round(float(found[1]) * UNITS[found[2]])


def format_bp(length: int) -> str:
    """Format a length in bp for a message, such as "40 kb"."""
    if length >= 1_000_000 and length % 1000 == 0:
        return f"{length / 1e6:g} Mb"
    return f"{length // 1000} kb" if length % 1000 == 0 and length else f"{length:,} bp"


def chrom_key(name: str) -> str:
    """The same for chr1, Chr1 and 1, and for chrM and MT."""
    key = name.strip().lower().removeprefix("chr")
    return "m" if key == "mt" else key


def parse_region(text: str) -> tuple[str, int, int | None]:
    """Parse chr2:8M-48M into chromosome, start and end in bp; the end is None if left open."""
    chrom, colon, extent = text.rpartition(":")
    if not colon:
        return text.strip(), 0, None
    start, dash, end = re.sub("\u2013|\\.\\.", "-", extent).partition("-")
    if not (chrom.strip() and dash):
        raise ValueError("write it as chr2:8M-48M or chr2:8,000,000-48,000,000")
    first, last = parse_bp(start.strip()), parse_bp(end.strip()) if end.strip() else None
    if last is not None and last <= first:
        raise ValueError("its end must come after its start")
    return chrom.strip(), first, last


@dataclass(frozen=True)
class Bins:
    """Fixed-size bins over a genome: chromosome `lengths` and the `resolution`, both in bp."""

    lengths: dict[str, int]
    resolution: int
    exact: bool = True  # if not, each length is only as far as the contacts reach

    def __post_init__(self) -> None:
        if not any(self.lengths.values()) or min(self.lengths.values()) < 0:
            raise BadInput("a chromosome's length is missing, 0 or negative; correct it")
        counts = list(map(self.count, self.lengths))
        if max(counts, default=0) > MAX_BINS or sum(counts) > MAX_TOTAL_BINS:
            raise TooLarge(
                f"bins of {format_bp(self.resolution)} come to over {MAX_BINS:,} on a chromosome, "
                f"or {MAX_TOTAL_BINS:,} in all; choose a coarser resolution"
            )

    def count(self, chrom: str) -> int:
        """Return the number of bins on a chromosome."""
        return -(-self.lengths[chrom] // self.resolution)

    @cached_property
    def offsets(self) -> dict[str, int]:
        """The genome-wide id of each chromosome's first bin."""
        ends = accumulate(map(self.count, self.lengths), initial=0)
        return dict(zip(self.lengths, ends, strict=False))

    @cached_property
    def total(self) -> int:
        """The number of bins in the genome."""
        return sum(map(self.count, self.lengths))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {chrom_key(name): name for name in self.lengths}

    def find(self, chrom: str) -> str | None:
        """Return this map's spelling of a chromosome's name, or None if it lacks it."""
        if chrom in self.lengths:
            return chrom
        if len(self.lengths) == 1 and UNNAMED in (chrom, *self.lengths):
            return next(iter(self.lengths))
        return self._by_key.get(chrom_key(chrom))

    def span(self, chrom: str, start: int = 0, end: int | None = None) -> Span:
        """Return the bins that overlap `start` to `end`, in bp."""
        if (name := self.find(chrom)) is None:
            raise BadInput(f"it has no chromosome {chrom[:40]!r}; it has {self._describe_chroms()}")
        if start >= self.lengths[name]:
            raise BadInput(f"the region starts past the end of {name}, {self.lengths[name]:,}")
        stop = -(-min(end or self.lengths[name], self.lengths[name]) // self.resolution)
        return Span(name, start // self.resolution, stop)

    def extent(self, span: Span) -> tuple[int, int]:
        """Return a span's start and end in bp."""
        end = min(span.stop * self.resolution, self.lengths[span.chrom])
        return span.start * self.resolution, end

    def describe(self) -> str:
        """Summarise the bins for an error message."""
        return f"{self.total:,} bins of {format_bp(self.resolution)} on {self._describe_chroms()}"

    def _describe_chroms(self) -> str:
        shown = [f"{name} ({length:,} bp)" for name, length in list(self.lengths.items())[:3]]
        more = len(self.lengths) - len(shown)
        return ", ".join(shown) + (f" and {more} more" if more else "")
