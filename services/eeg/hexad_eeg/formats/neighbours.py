"""Find the files that go with a recording by where they lie: on disk, or in an uploaded folder."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath

from hexad.files import Source
from hexad.io import tables
from hexad_eeg.formats.devices import COMPANIONS, HEADERS

SIDECAR = re.compile(r"[._ -]?(events?|channels)$", re.I)
ENTITY = re.compile(r"[a-z]+-[a-z\d+]+")  # of a BIDS name, such as task-grasp
BIDS_DEPTH = 4  # eeg/, ses-*/, sub-*/ and the data set's root
INHERITED = ("events.tsv", "channels.tsv")


def plain_stem(source: Source) -> str:
    """Return the part of a name that a recording and its sidecars share."""
    return re.sub(r"[_-](eeg|raw)$", "", SIDECAR.sub("", source.stem)).lower()


def sidecar_kind(source: Source) -> str | None:
    """Return "event" or "channel" for a table of those, and None for any other file."""
    found = SIDECAR.search(source.stem) if source.suffix in tables.SUFFIXES else None
    return found and found[1].lower().removesuffix("s")


def is_inherited(sidecar: Source, recording: Source) -> bool:
    """Whether a BIDS recording's name has all the parts of a table's."""
    parts, own = set(filter(None, plain_stem(sidecar).split("_"))), plain_stem(recording).split("_")
    is_bids = own[0].startswith("sub-") and all(map(ENTITY.fullmatch, parts))
    return is_bids and parts <= set(own)


class Neighbours:
    """Looks on disk for a local file's. An upload's are sought only among `sources`."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._uploads: dict[PurePath, dict[str, Source]] = {}
        for source in sources:
            if source.upload and source.folders:
                self._uploads.setdefault(source.place.parent, {})[source.name] = source

    def companions(self, header: Source) -> list[Source]:
        """MNE would find them by itself, but a resumed run must notice if they change."""
        suffixes = COMPANIONS if header.suffix in HEADERS else ()
        return self._named(header, [f"{header.stem}.{suffix}" for suffix in suffixes])

    def sidecars(self, source: Source) -> list[Source]:
        """Return a recording's tables of events and channels. The most particular comes last."""
        stem = re.sub(r"[_-](eeg|raw)$", "", source.stem)
        names = [f"{stem}_events.tsv", f"{stem}_events.csv", f"{stem}_channels.tsv"]
        return self._inherited(source) + self._named(source, names)

    def _named(self, source: Source, names: Sequence[str]) -> list[Source]:
        if source.upload:
            beside = self._uploads.get(source.place.parent, {})
            return [beside[name] for name in names if name in beside]
        if source.path.name != source.name:  # a pipe has no neighbours
            return []
        return [Source.of(path) for path in map(source.path.with_name, names) if path.is_file()]

    def _inherited(self, source: Source) -> list[Source]:
        """BIDS lets a table in a folder above stand for many recordings."""
        found = list[Source]()
        for folder in source.place.parents[:BIDS_DEPTH] if source.name.startswith("sub-") else ():
            if source.upload:
                beside = self._uploads.get(folder, {})
                near = [x for name, x in beside.items() if name.endswith(INHERITED)]
            else:
                paths = (path for end in INHERITED for path in Path(folder).glob(f"*{end}"))
                near = [Source(path.name, path) for path in paths if path.is_file()]
            own = (x for x in near if is_inherited(x, source))
            found[:0] = sorted(own, key=lambda x: len(x.name))
            if not re.fullmatch(r"i?eeg|(ses|sub)-.+", folder.name):
                break
        return found
