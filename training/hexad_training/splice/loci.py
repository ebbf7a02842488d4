"""Stretches of one strand with their known exons: what the scanner learns from and is scored on."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hexad_splice import dna
from hexad_splice.dna import Codes
from hexad_splice.formats.gtf import Span

NO_SITE = -1  # in place of the start of a first exon, or the end of a last one
OPPOSITE = 15_000  # the most bases of a gene's other strand to learn from
ON_A_SITE = 0.08  # of short cuts: users do cut around sites, but most reads hold none
CONTROL = 2_000  # the most random bases for each gene


def fingerprint(codes: Codes, at: int) -> int:
    return zlib.crc32(codes[max(at - 24, 0) : at + 25].tobytes())


def spliced_exons(transcripts: Iterable[Sequence[Span]]) -> frozenset[Span]:
    return frozenset(
        (start if index else NO_SITE, end if index + 1 < len(exons) else NO_SITE)
        for exons in transcripts
        for index, (start, end) in enumerate(exons)
    )


@dataclass(frozen=True, eq=False)
class Locus:
    """A stretch of one strand, with its annotated exons."""

    group: str  # the unit of the split, such as a chromosome
    codes: Codes  # on the transcripts' own strand
    exons: frozenset[Span]
    transcripts: Sequence[Sequence[Span]] = ()
    minor_exons: frozenset[Span] = frozenset()  # of further isoforms: learnt from, never scored
    opposite_is_bare: bool = False  # no transcript is annotated on the other strand
    species: str = ""
    place: tuple[str, int, int] = ("", 0, 0)  # its record, and its span on the plus strand

    @property
    def span(self) -> Span:
        """From the first transcript's start to the last one's end."""
        return min(t[0][0] for t in self.transcripts), max(t[-1][1] for t in self.transcripts)

    @cached_property
    def sites(self) -> dict[str, list[int]]:
        """The exon's base at each junction, by kind."""
        return {
            "donor": sorted({end - 1 for _, end in self.exons if end != NO_SITE}),
            "acceptor": sorted({start for start, _ in self.exons if start != NO_SITE}),
        }

    @cached_property
    def fingerprints(self) -> frozenset[int]:
        """Hashes of the junctions, which know a gene again under any name or coordinates."""
        sites = (at for positions in self.sites.values() for at in positions)
        return frozenset(fingerprint(self.codes, at) for at in sites)

    def cut(self, start: int, end: int) -> "Locus":
        """An exon that runs over the edge becomes a first or a last exon."""

        def moved(exons: frozenset[Span]) -> frozenset[Span]:
            return frozenset(
                (
                    a - start if start + 2 <= a < end else NO_SITE,
                    b - start if start < b <= end - 2 else NO_SITE,
                )
                for a, b in exons
            ) - {(NO_SITE, NO_SITE)}

        return Locus(
            self.group, self.codes[start:end], moved(self.exons), (), moved(self.minor_exons)
        )

    def variations(self, random: np.random.Generator) -> Iterator["Locus"]:
        """What users bring besides whole genes: the other strand, random controls, short cuts."""
        gc = random.uniform(0.35, 0.65)
        control = random.choice(4, CONTROL, p=[(1 - gc) / 2, gc / 2, gc / 2, (1 - gc) / 2])
        yield Locus(self.group, control.astype(np.uint8)[: len(self.codes) // 20], frozenset())
        if self.opposite_is_bare:
            start, end = self.span
            start = max(start - 300, 0)  # with the promoter, which looks the same from both sides
            codes = dna.encode(dna.decode(self.codes[start:end][:OPPOSITE]), "-")
            yield Locus(self.group, codes, frozenset())
        sites = [at for positions in self.sites.values() for at in positions]
        for _ in range(len(sites) * 3 // 2):
            length = int(np.exp(random.uniform(np.log(80), np.log(3000))))
            inside = (
                random.choice(sites)
                if random.random() < ON_A_SITE
                else random.integers(len(self.codes))
            )
            start = max(int(inside - random.integers(length)), 0)
            yield self.cut(start, min(start + length, len(self.codes)))
