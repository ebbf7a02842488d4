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
from hexad_hic.tads.schemas import Calling, Domains

Results = Iterable[Result[ContactMap, Domains]]


def _one_map(source: Source) -> Iterator[Record]:
    return json_records(source) if holds_json(source) else HicTads.read([source], Calling())


def _word(text: object) -> str:
    return "_".join(printable(str(text)).split())


def write_bed(results: Results, out: IO[bytes]) -> None:
    """The name is the map's, and the score is out of 1,000."""
    for result in results:
        if found := result.output:
            lines = [f"# {printable(note)}\n" for note in found.notes]
            for x in found.domains:
                cells = _word(x.chrom), x.start, x.end, _word(result.id), round(1000 * x.score)
                lines.append("\t".join(map(str, cells)) + "\n")
            out.write("".join(lines).encode())


def write_folder(results: Results, out: IO[bytes]) -> None:
    from io import BytesIO

    from hexad.io.writers import write_zip

    def with_files() -> Iterator[Result[ContactMap, Domains]]:
        for result in results:
            if result.output:
                for name, write in (("domains.bed", write_bed), ("domains.png", plot.write_png)):
                    write([result], made := BytesIO())
                    result.output.files[name] = made.getvalue()
            yield result

    write_zip(with_files(), out)


class HicTads(Task[ContactMap, Calling, Domains]):
    """Call the topologically associating domains of Hi-C and HiChIP maps."""

    input, options, output = ContactMap, Calling, Domains
    example, example_files = example_map(3), ("hic/day3.cool",)
    batch_cost, unit, rows = 1, "%", "domains"
    readers = dict.fromkeys(SUFFIXES, _one_map)
    writers = {
        "bed": Writer(media_types.TEXT, write_bed),
        "png": plot.PNG,
        "zip": Writer(media_types.ZIP, write_folder),
    }

    @classmethod
    def read(cls, sources: Sequence[Source], options: Calling) -> Iterator[Record]:
        for file in map_files(sources):
            if holds_json(source := file.source):
                yield from read_records(source, cls)
            else:
                yield Record(
                    source.label if source.part else source.stem, source.label, {"file": file}
                )

    def load(self, bundle: Bundle, device: str) -> None:
        self._design = BoundaryConfig.of(bundle)

    def cost(self, item: ContactMap) -> float:
        return 100

    def predict(
        self, batch: Sequence[ContactMap], options: Calling, progress: Progress
    ) -> list[Domains]:
        return [call_map(item, options, self._design, progress) for item in batch]
