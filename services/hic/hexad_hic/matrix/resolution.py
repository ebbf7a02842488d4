"""Choose a resolution that the maps are deep enough for, or say which one would serve."""

from collections.abc import Iterable, Sequence

from hexad.errors import BadInput
from hexad_hic.formats.files import LADDER
from hexad_hic.formats.multires import Resolutions
from hexad_hic.inputs import Selecting
from hexad_hic.matrix import band as bands
from hexad_hic.matrix.bins import spoken
from hexad_hic.matrix.maps import Map

COMFORTABLE = 0.75  # of the pixels near the diagonal hold a contact
FACTORS = (2, 4, 5, 10, 20, 25, 40, 50, 100, 250, 500, 1000)


def share_filled(counts: Iterable[tuple[int, int]]) -> float:
    """Over chromosomes, by their contacts: a bare one must not sink a map of another."""
    kept = [(full, possible) for full, possible in counts if full]
    return sum(full * full / possible for full, possible in kept) / (sum(x for x, _ in kept) or 1)


def probe(found: Map, options: Selecting) -> float:
    """On the longest chromosomes, until they have shown enough contacts to judge by."""
    counts: list[tuple[int, int]] = []
    for span in sorted(options.spans(found), key=lambda span: -span.size):
        counts.append(bands.filled(found.band(span, bands.NEAR + 1)))
        if sum(full for full, _ in counts) > 1000:
            break
    return share_filled(counts)


def open_maps(offers: Sequence[Resolutions], options: Selecting) -> list[Map]:
    """At one resolution: the finest of 10 kb or more that is comfortable, unless one is given."""
    if options.resolution:
        return [offer.open(options.resolution) for offer in offers]
    fixed = [offer for offer in offers if len(offer.maps) == 1]
    sizes = sorted({size for offer in fixed[:1] or offers for size in offer.maps})
    sizes = [x for x in sizes if all(x in y.maps if y in fixed else y.serves(x) for y in offers)]
    if not sizes:
        first, *others = (offer.open(min(offer.maps)) for offer in fixed + list(offers))
        other = next(x for x in others if x.bins.resolution != first.bins.resolution)
        raise different(first, other, "give --set resolution with a multiple of both sizes")
    sizes = [x for x in sizes if x >= LADDER[0]] or sizes[-1:]
    *finer, coarsest = [x for x in sizes if x <= LADDER[-1]] or sizes[:1]
    for size in finer:
        maps = [offer.open(size) for offer in offers]
        if all(probe(found, options) >= COMFORTABLE for found in maps):
            return maps
    return [offer.open(coarsest) for offer in offers]


def different(first: Map, other: Map, hint: str) -> BadInput:
    described = "; ".join(f"{x.name} has {x.bins.describe()}" for x in (first, other))
    return BadInput(f"the maps' bins differ: {described}; {hint}")


def too_sparse(
    offer: Resolutions, found: Map, options: Selecting, share: float, least: float
) -> BadInput:
    size = found.bins.resolution
    problem = (
        f"{found.name} is too sparse for bins of {spoken(size)}: {share:.0%} of the pixels near "
        f"the diagonal hold a contact, and {least:.0%} must"
    )
    for coarser in sorted({*offer.maps, *(size * factor for factor in FACTORS)}):
        # With a margin, since the probe sees only the longest chromosomes.
        if coarser > size and probe(offer.open(coarser), options) >= least + 0.1:
            wide = ", though bins so wide show no domains" if coarser > 2 * LADDER[-1] else ""
            hint = f"{spoken(coarser)} would serve{wide}: --set resolution={coarser}"
            return BadInput(f"{problem}; {hint}")
    return BadInput(f"{problem}; no resolution would serve, so check the chromosome or region")
