"""Whose recording a file is, and of which session: from a table, or else from its name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from hexad.errors import BadInput
from hexad.files import Source, unzipped
from hexad.io import tables
from hexad_eeg.signal.events import marker_text

FILE_COLUMNS = ("file", "filename", "file_name", "path", "recording")
COLUMNS = {
    "person": (
        *("person", "subject", "participant", "patient"),
        *("person_id", "subject_id", "participant_id", "patient_id"),
    ),
    "session": ("session", "session_id", "day"),
    "run": ("run",),
}
WORD = r"(?<![a-z\d])"
PERSON = re.compile(
    rf"sub-[a-z\d]+|^s\d{{3}}(?=r\d\d)|^chb\d\d|^pn\d\d|subject(?!s\b)[ _-]?[a-z\d]+"
    rf"|{WORD}(subj?|participant|patient|person|pt|vp)[ _-]?\d+"
    rf"|^(p(?!300)\d+|s\d\d+)(?![a-z\d])|^[ps]\d+(?=[rs][a-z]*\d)|^[ab]\d\d(?=(\d\d)?[te]$)",
    re.I,
)
SESSION = re.compile(rf"{WORD}(ses-[a-z\d]+|(ses|sess|session|day)[ _-]?\d+)", re.I)
GRAZ_SESSION = re.compile(r"(?<=^[ab]\d\d)(\d\d)?[te]$", re.I)
RUN = re.compile(rf"(?:{WORD}run[ _-]?|^s\d{{3}}r)0*(\d+)", re.I)
FOLDERS = 3  # above a file, whose names may say whose it is


@dataclass(frozen=True)
class Identity:
    """A file's person, session and run; each is "" if it is not known."""

    person: str = ""
    session: str = ""
    run: str = ""
    stated: bool = False  # by a table, which then overrides what the file itself says


def person_in(name: str) -> str:
    """Return the person that a file's name gives, such as sub-01, or ""."""
    found = PERSON.search(unzipped(name).stem)
    return found[0] if found else ""


def from_names(source: Source) -> Identity:
    """Return what the names of a file and of its folders say."""
    folders = () if source.is_copy else source.place.parent.parts[::-1][:FOLDERS]
    people = [person_in(source.name), *(x[0] for x in map(PERSON.fullmatch, folders) if x)]
    sessions = [
        SESSION.search(source.stem) or GRAZ_SESSION.search(source.stem),
        *map(SESSION.fullmatch, folders),
    ]
    run = RUN.search(source.stem)
    session = next((x[0] for x in sessions if x), "")
    return Identity(next(filter(None, people), ""), session, run[1] if run else "")


def is_telling(folder: str) -> bool:
    """Whether a folder's name gives a person or a session."""
    return bool(PERSON.fullmatch(folder) or SESSION.fullmatch(folder))


def is_table(source: Source) -> bool:
    """Whether a file is a table with a column of files, and one of people or of sessions."""
    if source.suffix not in (*tables.SUFFIXES, "txt") or source.path.stat().st_size > 2**22:
        return False
    try:
        row = next(tables.read_table(source, FILE_COLUMNS))
    except (BadInput, StopIteration):
        return False
    is_of_trials = "onset" in row.cells  # such as a model's predictions.csv
    return not (is_of_trials or row.cells.keys().isdisjoint(COLUMNS["person"] + COLUMNS["session"]))


def identities(recordings: Sequence[Source], listings: Sequence[Source]) -> list[Identity]:
    """Return each recording's identity. If there are `listings`, each must have a row in them."""
    if not listings:
        return list(map(from_names, recordings))
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for listing in listings:
        for row in tables.read_table(listing, FILE_COLUMNS):
            place = f"{listing.name}, row {row.number}"
            cells = {
                key: marker_text(row.cells[name] if row.cells[name] is not None else "")
                for key, names in (COLUMNS | {"file": FILE_COLUMNS}).items()
                if (name := next((x for x in names if x in row.cells), None))
            }
            if row.problem or not cells["file"] or cells.get("person") == "":
                raise BadInput(f"{place}: {row.problem or 'fill in its file and its person'}")
            path = PurePosixPath(cells.pop("file").lower().replace("\\", "/")).parts
            if rows.setdefault(path, cells) != cells:
                raise BadInput(f"{place}: an earlier row says otherwise of {'/'.join(path)}")
    by_name: dict[str, list[tuple[str, ...]]] = {}
    for path in filter(None, rows):
        by_name.setdefault(path[-1], []).append(path)
    found = []
    for source in recordings:
        folders = source.place.parent.parts
        named = by_name.get(source.name.lower()) or by_name.get(source.stem.lower(), [])
        # Of several rows with this name, the one whose folders agree the furthest.
        agreed = [_agreement(path[:-1], [x.lower() for x in folders]) for path in named]
        if not agreed or agreed.count(max(agreed)) > 1:
            problem = "has several rows" if agreed else "has no row"
            raise BadInput(f"{source.name} {problem} in {listings[0].name}; give it one")
        stated = rows[named[agreed.index(max(agreed))]]
        found.append(replace(from_names(source), stated=True, **stated))
    return found


def _agreement(listed: Sequence[str], real: Sequence[str]) -> int:
    pairs = zip(listed[::-1], real[::-1], strict=False)
    return [*(a == b for a, b in pairs), False].index(False)
