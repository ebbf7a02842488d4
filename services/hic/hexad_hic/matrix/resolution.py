"""Choose a resolution that the sequencing depth supports, or suggest one."""

from collections.abc import Iterable, Sequence

from hexad.errors import BadInput
from hexad_hic.formats.files import STANDARD_RESOLUTIONS
from hexad_hic.formats.multires import Resolutions
from hexad_hic.inputs import SelectionOptions
from hexad_hic.matrix import bands
from hexad_hic.matrix.bins import format_bp
from hexad_hic.matrix.maps import Map

TARGET_NONZERO_FRACTION = 0.75  # of the pixels near the diagonal
FACTORS = (2, 4, 5, 10, 20, 25, 40, 50, 100, 250, 500, 1000)


def nonzero_fraction(counts: Iterable[tuple[int, int]]) -> float:
    """Average `bands.filled` over chromosomes, weighted so that nearly empty ones hardly count."""
    kept = [(nonzero, possible) for nonzero, possible in counts if nonzero]
    return sum(nonzero * nonzero / possible for nonzero, possible in kept) / (
        sum(x for x, _ in kept) or 1
    )


def estimate_nonzero_fraction(contact_map: Map, options: SelectionOptions) -> float:
    """Estimate the nonzero fraction of near-diagonal pixels from the longest chromosomes."""
    counts: list[tuple[int, int]] = []
    for span in sorted(options.spans(contact_map), key=lambda span: -span.size):
        counts.append(bands.filled(contact_map.band(span, bands.NEAR_DIAGONALS + 1)))
        if sum(nonzero for nonzero, _ in counts) > 1000:
            break
    return nonzero_fraction(counts)


def open_maps(multires_files: Sequence[Resolutions], options: SelectionOptions) -> list[Map]:
    """Open all maps at the option `resolution`, or else the finest dense enough from 10 kb."""
    if options.resolution:
        return [multires.open(options.resolution) for multires in multires_files]
    fixed = [multires for multires in multires_files if len(multires.maps) == 1]
    sizes = sorted({size for multires in fixed[:1] or multires_files for size in multires.maps})
    sizes = [
        x
        for x in sizes
        if all(x in y.maps if y in fixed else y.supports(x) for y in multires_files)
    ]
    if not sizes:
        first, *others = (
            multires.open(min(multires.maps)) for multires in fixed + list(multires_files)
        )
        other = next(x for x in others if x.bins.resolution != first.bins.resolution)
        raise bin_mismatch_error(
            first, other, "give --set resolution with a multiple of both sizes"
        )
    sizes = [x for x in sizes if x >= STANDARD_RESOLUTIONS[0]] or sizes[-1:]
    *finer, coarsest = [x for x in sizes if x <= STANDARD_RESOLUTIONS[-1]] or sizes[:1]
    for size in finer:
        maps = [multires.open(size) for multires in multires_files]
        if all(
            estimate_nonzero_fraction(contact_map, options) >= TARGET_NONZERO_FRACTION
            for contact_map in maps
        ):
            return maps
    return [multires.open(coarsest) for multires in multires_files]


def bin_mismatch_error(first: Map, other: Map, hint: str) -> BadInput:
    """Return the error for two maps whose bins differ."""
    described = "; ".join(f"{x.name} has {x.bins.describe()}" for x in (first, other))
    return BadInput(f"the maps' bins differ: {described}; {hint}")


def sparsity_error(
    multires: Resolutions,
    contact_map: Map,
    options: SelectionOptions,
    fraction: float,
    minimum: float,
) -> BadInput:
    """Return the error for a map that is too sparse, naming a resolution that would work."""
    size = contact_map.bins.resolution
    problem = (
        f"{contact_map.name} is too sparse for bins of {format_bp(size)}: {fraction:.0%} of "
        f"the pixels near the diagonal hold a contact, and {minimum:.0%} must"
    )
    for coarser in sorted({*multires.maps, *(size * factor for factor in FACTORS)}):
        # With a margin, since the estimate uses only the longest chromosomes.
        if (
            coarser > size
            and estimate_nonzero_fraction(multires.open(coarser), options) >= minimum + 0.1
        ):
            wide = (
                ", though bins so wide show no domains"
                if coarser > 2 * STANDARD_RESOLUTIONS[-1]
                else ""
            )
            hint = f"{format_bp(coarser)} would serve{wide}: --set resolution={coarser}"
            return BadInput(f"{problem}; {hint}")
    return BadInput(f"{problem}; no resolution would serve, so check the chromosome or region")
