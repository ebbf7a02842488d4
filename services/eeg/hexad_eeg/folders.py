"""Turn files and folders into records, or into the uploads that give a server the same ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile

from hexad.files import Source
from hexad.records import JSON_SUFFIXES, json_records
from hexad.task import Record
from hexad_eeg.formats import people
from hexad_eeg.formats.devices import COMPANIONS, HEADERS
from hexad_eeg.formats.files import RecordingFile, recording_files


def _in_order(sources: Sequence[Source]) -> Iterator[Source | RecordingFile]:
    """Yield each JSON file as it is, and each recording."""

    def is_json(source: Source) -> bool:
        return not source.path.is_dir() and (source.suffix in JSON_SUFFIXES or not source.suffix)

    others = [source for source in sources if not is_json(source)]
    files = recording_files(others, tell=True) if others else []
    for source in sources:
        if is_json(source):
            yield source
        while files and (files[0].source == source or source.path in files[0].source.path.parents):
            yield files.pop(0)


def records(sources: Sequence[Source]) -> Iterator[Record]:
    """Yield a record for each recording among files and folders, and for each JSON record."""
    for item in _in_order(sources):
        if isinstance(item, Source):
            yield from json_records(item)
        else:
            yield Record(item.source.stem, item.source.name, {"file": item})


def uploads(sources: Sequence[Source]) -> list[Source]:
    """Return the files that `records` would read, each with the folders that tell what it is."""
    items = list(_in_order(sources))
    files = [item for item in items if isinstance(item, RecordingFile)]
    rest = [other for file in files for other in file.sources[1:]]
    # A header that was renamed still names its data as before.
    for folder in dict.fromkeys(x.source.path.parent for x in files if x.source.suffix in HEADERS):
        paths = (path for suffix in COMPANIONS for path in sorted(folder.glob(f"[!.]*.{suffix}")))
        rest += (Source.of(path) for path in paths if path.is_file())
    sent = [item if isinstance(item, Source) else item.source for item in items]
    sent += {source.place: source for source in rest}.values()
    levels = zip(*(x.place.parent.parts[1:] for x in sent if not x.is_copy), strict=False)
    shared = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
    # Of the folders that hold them all, a server learns the last, and any that say whose they are.
    last = len(shared) - 1
    near = range(max(len(shared) - people.FOLDERS, 0), last)
    first = next((n for n in near if people.is_telling(shared[n])), max(last, 0))
    return [x if x.is_copy else replace(x, folders=x.place.parent.parts[1 + first :]) for x in sent]
