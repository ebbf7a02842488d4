"""What a file can be opened as, before a resolution is chosen."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from hexad.errors import BadInput
from hexad.files import Source
from hexad_hic.matrix.bins import spoken
from hexad_hic.matrix.maps import Coarser, Map


@dataclass(frozen=True)
class Resolutions:
    name: str
    maps: Mapping[int, Callable[[], Map]]  # by resolution
    source: Source | None = None

    def serves(self, resolution: int) -> bool:
        return any(resolution % size == 0 for size in self.maps)

    def open(self, resolution: int) -> Map:
        if not self.serves(resolution):
            raise BadInput(
                f"{self.name} has bins of {self.sizes_in_words()}, which cannot be merged into "
                f"{spoken(resolution)}; give one of those, or a multiple, as the resolution"
            )
        size = max(size for size in self.maps if resolution % size == 0)
        found = self.maps[size]().bounded(self.source)
        return found if size == resolution else Coarser(found, resolution)

    def sizes_in_words(self) -> str:
        return ", ".join(map(spoken, sorted(self.maps)))
