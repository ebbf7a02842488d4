"""What a file can be opened as, before a resolution is chosen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from hexad.errors import BadInput
from hexad.files import Source
from hexad_hic.matrix.bins import format_bp
from hexad_hic.matrix.maps import CoarsenedMap, Map


@dataclass(frozen=True)
class Resolutions:
    """A file's maps by bin size in bp, each opened on demand, as in an .mcool."""

    name: str
    maps: Mapping[int, Callable[[], Map]]  # by resolution
    source: Source | None = None

    def supports(self, resolution: int) -> bool:
        """Whether `resolution` is a stored bin size or a multiple of one."""
        return any(resolution % size == 0 for size in self.maps)

    def open(self, resolution: int) -> Map:
        """Open the map at `resolution` bp, coarsening a finer one if need be."""
        if not self.supports(resolution):
            raise BadInput(
                f"{self.name} has bins of {self.describe()}, which cannot be merged into "
                f"{format_bp(resolution)}; give one of those, or a multiple, as the resolution"
            )
        size = max(size for size in self.maps if resolution % size == 0)
        contact_map = self.maps[size]().limit_to_upload(self.source)
        return contact_map if size == resolution else CoarsenedMap(contact_map, resolution)

    def describe(self) -> str:
        """Return the stored bin sizes for a message, such as "10 kb, 40 kb"."""
        return ", ".join(map(format_bp, sorted(self.maps)))
