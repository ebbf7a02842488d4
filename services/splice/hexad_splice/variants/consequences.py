"""Say what the changes in site scores would do to an annotated transcript.

These are rules on top of the scores: a new site is used in place of its exon's own, or opens a
new exon, and what an exon loses beyond that is skipped. A terminal exon cannot be skipped, so
there the intron is retained, as a short intron may be anywhere.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from hexad_splice.formats.gtf import Span, Transcript
from hexad_splice.variants.alleles import ABSENT, PAD, has_slipped
from hexad_splice.variants.edits import shared_ends
from hexad_splice.variants.effects import Site
from hexad_splice.variants.placement import Placement
from hexad_splice.variants.schemas import Consequence

NOTABLE = 0.1  # the least change in a site's score
SHORT_INTRON = 200
UNRESCUED = 0.25  # of a loss, however strong a cryptic site: the two outcomes often occur together


def consequences(placed: Placement, sites: Sequence[Site]) -> list[Consequence]:
    """For the most preferred transcript that the largest change bears on; the likeliest first."""
    changed = [
        x for x in sites if x.alt - x.ref >= NOTABLE or (x.rank and x.ref - x.alt >= NOTABLE)
    ]
    if not (changed and placed.gene):
        return []
    changed.sort(key=lambda x: -abs(x.alt - x.ref))
    spliced = [_Spliced(placed, transcript) for transcript in placed.gene.transcripts]
    chosen = next((x for site in changed for x in spliced if x.is_changed_by(site)), None)
    if not chosen:
        return []
    gains = [x for x in changed if x.alt > x.ref and chosen.is_changed_by(x)]
    losses = [x for x in changed if x.alt < x.ref and chosen.is_changed_by(x)]
    # A donor that has slipped is its own cryptic site, whose exon is shorter by the deletion.
    gains += [
        x._replace(ref=x.alt, alt=x.ref, on_ref=x.on_alt, partner=ABSENT)
        for x in losses
        if x.is_donor and has_slipped(x.on_ref, x.on_alt, len(placed.pair.alt))
    ]
    found: dict[tuple[str, int, int, int | None], Consequence] = {}
    for event in map(chosen.with_new_site, gains):  # a pseudo-exon comes up once for each end
        found.setdefault((event.kind, event.start, event.end, event.bases), event)
    events = [*found.values(), *chosen.without_sites(losses, [*found.values()])]
    # An event of unknown length is named only if nothing else is.
    events = [event for event in events if event.bases is not None] or events
    return sorted(events, key=lambda event: -event.score)


class _Spliced:
    """A transcript along the reference of a placement's allele pair."""

    def __init__(self, placed: Placement, transcript: Transcript) -> None:
        self.placed, self.name = placed, transcript.name
        self.exons = sorted(map(placed.span, transcript.exons))
        self.cds = transcript.cds and placed.span(transcript.cds)
        self.shared = shared_ends(placed.pair.ref, placed.pair.alt)[0]

    def exon_of(self, site: Site) -> int | None:
        """The index of the exon that has this site."""
        ends = [exon[site.is_donor] for exon in self.exons]
        return ends.index(site.on_ref) if site.rank and site.on_ref in ends else None

    def is_changed_by(self, site: Site) -> bool:
        if site.alt < site.ref:
            terminal = len(self.exons) - 1 if site.is_donor else 0
            return self.exon_of(site) not in (None, terminal)
        inside = self.exons[0][0] < self._place(site) < self.exons[-1][1]
        return inside and self.exon_of(site) is None

    def _on_ref(self, junction: int) -> int:
        return junction if junction <= self.shared else max(junction - self.placed.growth, PAD)

    def _on_alt(self, junction: int) -> int:
        return junction if junction <= PAD else max(junction + self.placed.growth, PAD)

    def _place(self, site: Site) -> int:
        return self._on_ref(site.on_alt) if site.on_ref == ABSENT else site.on_ref

    def with_new_site(self, site: Site) -> Consequence:
        at, score = self._place(site), site.alt - site.ref
        position, inserted = self.placed.site_position(site)
        kind = "donor" if site.is_donor else "acceptor"
        new = {"site": kind, "position": position, "inserted_base": inserted}
        # A donor ends the exon that began last, and an acceptor opens the next one to end.
        ends = [exon[not site.is_donor] for exon in self.exons]
        index = bisect_left(ends, at) - 1 if site.is_donor else bisect_left(ends, at + 1)
        start, end = self.exons[index]
        intron = index - (not site.is_donor)
        if not 0 <= intron < len(self.exons) - 1:  # the other end of its intron is not known
            return self._event("cryptic_site", score, [index], None, (at, at), **new)
        low, high = sorted((at, self._on_ref(site.partner)))
        in_intron = self.exons[intron][1] < low <= high < self.exons[intron + 1][0]
        is_copy = (low, high) == (start, end) and self.placed.growth > end - start
        if site.partner != ABSENT and (in_intron or is_copy):
            intron = min(index, len(self.exons) - 2) if is_copy else intron
            bases = abs(site.on_alt - site.partner)
            return self._event(
                "pseudo_exon", score, [intron, intron + 1], bases, (low, high), **new
            )
        length = (
            site.on_alt - self._on_alt(start) if site.is_donor else self._on_alt(end) - site.on_alt
        )
        low, high = sorted((at, end if site.is_donor else start))
        return self._event("cryptic_site", score, [index], length - end + start, (low, high), **new)

    def without_sites(
        self, losses: Sequence[Site], gains: Sequence[Consequence]
    ) -> Iterator[Consequence]:
        """What becomes of the exons that lose a site, so far as no cryptic site takes over."""
        weakened: dict[int, list[Site]] = {}
        for site in losses:
            weakened.setdefault(self.exon_of(site) or 0, []).append(site)
        # A deletion of one whole intron, and of no other junction, fuses its exons.
        last = len(self.placed.pair.ref) - PAD
        cut = [n for n, at in enumerate(at for x in self.exons for at in x) if PAD <= at <= last]
        if losses and self.placed.growth < 0 and len(cut) == 2 and cut[0] % 2:
            yield self._retained(cut[0] // 2, max(x.ref - x.alt for x in losses))
            return
        skipped = {}
        for index, sites in sorted(weakened.items()):
            rescue = sum(x.score for x in gains if x.exons == [index + 1] and x.bases is not None)
            loss = max(x.ref - x.alt for x in sites)
            is_internal, left = 0 < index < len(self.exons) - 1, loss - rescue
            if rescue and is_internal:  # an exon whose other end stays in use is not skipped
                left = min(left, sum(x.ref - x.alt for x in sites) - loss)
            if (score := max(left, loss * UNRESCUED)) < NOTABLE:
                continue
            hit = min(sites, key=lambda x: (not x.destroyed, abs(x.on_ref - PAD)))
            intron = index - (not hit.is_donor)
            length = self.exons[intron + 1][0] - self.exons[intron][1]
            if is_internal:
                skipped[index] = score
            is_deleted = len(sites) == 2 and all(x.destroyed for x in sites)
            if not is_internal or (length <= SHORT_INTRON and not is_deleted):
                yield self._retained(intron, score / 2 if is_internal else score)
        for _, run in groupby(enumerate(skipped), lambda pair: pair[1] - pair[0]):
            indices = [index for _, index in run]
            bases = sum(self.exons[x][0] - self.exons[x][1] for x in indices)
            span = self.exons[indices[0]][0], self.exons[indices[-1]][1]
            yield self._event(
                "exon_skipping", min(skipped[x] for x in indices), indices, bases, span
            )

    def _retained(self, intron: int, score: float) -> Consequence:
        span = self.exons[intron][1], self.exons[intron + 1][0]
        # If the variant also takes an end of the transcript, nothing says what is left of it.
        is_whole = self.exons[0][0] <= PAD and len(self.placed.pair.ref) - PAD <= self.exons[-1][1]
        bases = span[1] - span[0] + self.placed.growth if is_whole else None
        return self._event("intron_retention", score, [intron, intron + 1], bases, span)

    def _event(
        self, kind: Any, score: float, exons: list[int], bases: int | None, span: Span, **site: Any
    ) -> Consequence:
        ends = [site["position"]] * 2 if span[0] == span[1] else None
        start, end = ends or sorted(map(self.placed.position, (span[0], span[1] - 1)))
        return Consequence(
            kind=kind,
            score=round(score, 4),
            transcript=self.name,
            exons=[index + 1 for index in exons],
            bases=bases,
            frameshift=None if bases is None else self._shifts_frame(bases, span),
            start=start,
            end=end,
            **site,
        )

    def _shifts_frame(self, bases: int, span: Span) -> bool | None:
        """With no annotated CDS, the whole transcript is taken to code."""
        if self.cds:
            if span[1] <= self.cds[0] or span[0] >= self.cds[1]:
                return False
            if bases < 0 and (span[0] < self.cds[0] + 3 or span[1] > self.cds[1] - 3):
                return None
        return bases % 3 != 0
