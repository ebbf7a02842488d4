"""The task hic-tads."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from hexad.files import Source
from hexad.io import media_types
from hexad.models.store import Bundle
from hexad.progress import printable
from hexad.records import json_records, read_records
from hexad.task import Progress, Record, Result, Task, Writer
from hexad_hic import plot
from hexad_hic.formats.files import SUFFIXES, holds_json, map_files
from hexad_hic.inputs import ContactMap, example_map
from hexad_hic.tads.boundaries import BoundaryConfig
from hexad_hic.tads.caller import call_map
from hexad_hic.tads.schemas import Domains, TadOptions

Results = Iterable[Result[ContactMap, Domains]]


def _one_map(source: Source) -> Iterator[Record]:
    return json_records(source) if holds_json(source) else HicTads.read([source], TadOptions())


def _word(text: object) -> str:
    return "_".join(printable(str(text)).split())


def write_bed(results: Results, out: IO[bytes]) -> None:
    """Write domains as BED5, named after their map and with scores out of 1,000."""
    for result in results:
        if output := result.output:
            lines = [f"# {printable(note)}\n" for note in output.notes]
            for x in output.domains:
                cells = _word(x.chrom), x.start, x.end, _word(result.id), round(1000 * x.score)
                lines.append("\t".join(map(str, cells)) + "\n")
            out.write("".join(lines).encode())


def write_folder(results: Results, out: IO[bytes]) -> None:
    """Write a zip with a BED file and a picture for each map."""
    from io import BytesIO

    from hexad.io.writers import write_zip

    def with_files() -> Iterator[Result[ContactMap, Domains]]:
        for result in results:
            if result.output:
                for name, write in (("domains.bed", write_bed), ("domains.png", plot.write_png)):
                    write([result], buffer := BytesIO())
                    result.output.files[name] = buffer.getvalue()
            yield result

    write_zip(with_files(), out)


class HicTads(Task[ContactMap, TadOptions, Domains]):
    """Call the topologically associating domains of Hi-C and HiChIP maps."""

    input, options, output = ContactMap, TadOptions, Domains
    example, example_files = example_map(3), ("hic/day3.cool",)
    batch_cost, unit, rows = 1, "%", "domains"
    readers = dict.fromkeys(SUFFIXES, _one_map)
    writers = {
        "bed": Writer(media_types.TEXT, write_bed),
        "png": plot.PNG,
        "zip": Writer(media_types.ZIP, write_folder),
    }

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
