"""Open several maps on the same bins, so that they can be compared pixel by pixel."""

from collections.abc import Sequence

from hexad.errors import BadInput
from hexad_hic.formats.multires import Resolutions
from hexad_hic.inputs import ContactMap, SelectionOptions
from hexad_hic.matrix import resolution
from hexad_hic.matrix.bins import Bins
from hexad_hic.matrix.maps import Map


def open_aligned(
    files: Sequence[Resolutions], options: SelectionOptions, judged: SelectionOptions, least: float
) -> list[Map]:
    """Open maps at the one resolution that their parts `judged` support.

    Refuses bins that differ on the chromosomes of `options`, and a map in whose selected part
    under `least` of the pixels near the diagonal are nonzero.
    """
    maps = resolution.open_maps(files, judged)
    for multires, contact_map in zip(files, maps, strict=True):
        if not _same_bins(contact_map.bins, maps[-1].bins, options.chroms):
            hint = "bin them all on one assembly, or choose a chromosome that they share"
            raise resolution.bin_mismatch_error(contact_map, maps[-1], hint)
        if (share := resolution.estimate_nonzero_fraction(contact_map, options)) < least:
            raise resolution.sparsity_error(multires, contact_map, options, share, least)
    return maps


def map_names(given: Sequence[ContactMap]) -> list[str]:
    """Name maps apart: pipelines often give each a folder, and every file the same name."""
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
        raise BadInput(f"{purpose} needs {least} or more maps, and has {count}")
