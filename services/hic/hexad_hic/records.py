"""The records of the tasks that take several maps at once."""

from collections.abc import Iterator, Sequence
from typing import Any

from hexad.files import Source
from hexad.records import json_records, read_records
from hexad.task import Record, Task
from hexad_hic.formats.files import holds_json, map_files


def series_records(
    sources: Sequence[Source], task: type[Task[Any, Any, Any]] | None, word: str
) -> Iterator[Record]:
    """All the maps make one record, named by `word` and the last; JSON has records of its own.

    A task's own reader gives no `task`, since the core's would call that reader again.
    """
    json_sources = [source for source in sources if holds_json(source)]
    if files := map_files([source for source in sources if source not in json_sources]):
        fields = {"maps": [{"file": file} for file in files]}
        yield Record(f"{word} {files[-1].source.stem}", "the series", fields)
    for source in json_sources:
        yield from read_records(source, task) if task else json_records(source)
