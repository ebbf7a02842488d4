"""The task hic-changes."""

from collections.abc import Iterator, Sequence

from hexad.files import Source
from hexad.models.store import Bundle
from hexad.task import Progress, Record, Task
from hexad_hic import plot
from hexad_hic.changes.compare import compare
from hexad_hic.changes.console import ChangesView
from hexad_hic.changes.schemas import ChangeOptions, Changes
from hexad_hic.changes.statistics import ChangeConfig
from hexad_hic.changes.writers import WRITERS
from hexad_hic.formats.files import SUFFIXES
from hexad_hic.inputs import Maps, example_map
from hexad_hic.matrix.aligned import map_names, require_maps
from hexad_hic.records import series_records


def _one_map(source: Source) -> Iterator[Record]:
    return series_records([source], None, "up to")


class HicChanges(Task[Maps, ChangeOptions, Changes]):
    """Find the domain boundaries that change between conditions or time points of Hi-C."""

    input, options, output = Maps, ChangeOptions, Changes
    view = ChangesView
    downloads = {"bed": "Changes", "csv": "Every boundary", "png": "Picture"}
    example = {"maps": [example_map(1), example_map(3)]}
    example_files = tuple(
        f"hic-changes/{name}_rep{n}.cool" for name in ("control", "treated") for n in (1, 2)
    )
    batch_cost, unit, rows, rows_alone = 1, "%", "boundaries", True
    readers = dict.fromkeys(SUFFIXES, _one_map)
    writers = WRITERS

    @classmethod
    def read(cls, sources: Sequence[Source], options: ChangeOptions) -> Iterator[Record]:
        """All the maps make one record; each line of JSON is a record of its own."""
        return series_records(sources, cls, "up to")

    def load(self, bundle: Bundle, device: str) -> None:
        """Read the test's settings; it has no weights."""
        self._config = ChangeConfig.of(bundle)

    def cost(self, item: Maps) -> float:
        """Return 100, as progress is counted in percent of a record."""
        return 100

    def predict(
        self, batch: Sequence[Maps], options: ChangeOptions, progress: Progress
    ) -> list[Changes]:
        """Return the tested boundaries of each set of maps."""
        found = []
        for item in batch:
            require_maps(len(item.maps), 2, "a comparison")
            names = map_names(item.maps)
            drawn = plot.MAX_BINS if options.region else plot.DEFAULT_BINS
            files = [
                x.open_resolutions(y, options, drawn) for x, y in zip(item.maps, names, strict=True)
            ]
            found.append(compare(files, names, options, self._config, progress))
        return found
