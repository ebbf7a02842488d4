"""The task hic-tads."""

from collections.abc import Iterator, Sequence

from hexad.files import Source
from hexad.models.store import Bundle
from hexad.records import json_records, read_records
from hexad.task import Progress, Record, Task
from hexad_hic.console import DomainsView
from hexad_hic.formats.files import SUFFIXES, holds_json, map_files
from hexad_hic.inputs import ContactMap, example_map
from hexad_hic.tads.boundaries import BoundaryConfig
from hexad_hic.tads.caller import call_map
from hexad_hic.tads.schemas import Domains, TadOptions
from hexad_hic.tads.writers import WRITERS


def _one_map(source: Source) -> Iterator[Record]:
    return json_records(source) if holds_json(source) else HicTads.read([source], TadOptions())


class HicTads(Task[ContactMap, TadOptions, Domains]):
    """Call the topologically associating domains of Hi-C and HiChIP maps."""

    input, options, output = ContactMap, TadOptions, Domains
    view = DomainsView
    downloads = {
        "bed": "Domains",
        "boundaries": "Boundaries",
        "bedgraph": "Insulation track",
        "png": "Picture",
    }
    example, example_files = example_map(3), ("hic/day3.cool",)
    batch_cost, unit, rows = 1, "%", "domains"
    readers = dict.fromkeys(SUFFIXES, _one_map)
    writers = WRITERS

    @classmethod
    def read(cls, sources: Sequence[Source], options: TadOptions) -> Iterator[Record]:
        """Yield a record for each map file, and for each record of a JSON file."""
        for file in map_files(sources):
            if holds_json(source := file.source):
                yield from read_records(source, cls)
            else:
                yield Record(
                    source.label if source.part else source.stem, source.label, {"file": file}
                )

    def load(self, bundle: Bundle, device: str) -> None:
        """Read the caller's settings; it has no weights."""
        self._config = BoundaryConfig.of(bundle)

    def cost(self, item: ContactMap) -> float:
        """Return 100, as progress is counted in percent of a map."""
        return 100

    def predict(
        self, batch: Sequence[ContactMap], options: TadOptions, progress: Progress
    ) -> list[Domains]:
        """Return the domains of each map."""
        return [call_map(item, options, self._config, progress) for item in batch]
