"""Reference genomes under HEXAD_HOME. A request over the network can name no others.

An option that names one is parsed to NAME@VERSION, where the version stands for the content. So
work that has begun never goes on with another genome that was registered under the same name.
"""

import hashlib
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, get_args

import orjson
from pydantic import AfterValidator, BaseModel, ValidationInfo

from hexad.errors import BadInput, Conflict, NotFound, needs, unknown
from hexad.files import Source, file_digest, file_stamp, is_private, remove_folder, staged
from hexad.models import registry
from hexad.models.migrations import Migrations, migrate_json
from hexad.models.store import NAME, check_name
from hexad.settings import settings

FORMAT = 1
MIGRATIONS: Migrations[dict[str, Any]] = {}
ABOUT = "reference.json"
LAST_JOB = "last-job"  # an empty file, whose time is when a job last used the reference
REMOVED = ".removed"  # the folder of references that are gone, but that jobs may still need
VERSIONED = re.compile(f"({NAME.pattern})@([0-9a-f]{{16}})")
EXAMPLE = "example-"  # how the names of those that come with the examples start
ADD = "hexad references add NAME FASTA [GTF]"


def _root() -> Path:
    return settings().home / "references"


def names() -> list[str]:
    """The registered references, in order."""
    found = (path.parent.name for path in _root().glob(f"*/{ABOUT}"))
    return sorted(filter(NAME.fullmatch, found))


def versioned(name: str) -> str | None:
    """NAME@VERSION of the reference that is registered under a name, if one is."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if NAME.fullmatch(name):
            stored = orjson.loads((_root() / name / ABOUT).read_bytes())
            content = orjson.dumps(stored.get("sha256", stored))  # 0.1.0 stored no checksums
            return f"{name}@{hashlib.sha256(content).hexdigest()[:16]}"
    return None


def _about(place: Path, name: str) -> dict[str, Any]:
    stored = orjson.loads((place / ABOUT).read_bytes())
    return migrate_json(stored, "format", FORMAT, MIGRATIONS, f"reference {name}")


def about(name: str) -> dict[str, Any]:
    """What a reference was made from, and what it holds. Raises `NotFound` for an unknown name."""
    if name not in names():
        raise NotFound(unknown("reference", name, names()))
    return {"name": name, **_about(_root() / name, name)}


def folder(reference: str) -> Path:
    """Where the files of NAME or NAME@VERSION are. Raises `Conflict` if that version is gone."""
    if not (found := VERSIONED.fullmatch(reference)):
        return _root() / about(reference)["name"]
    name = found[1]
    place = _root() / name if versioned(name) == reference else _root() / REMOVED / reference
    try:
        _about(place, name)  # which refuses a newer format
    except FileNotFoundError:
        raise _changed(name) from None
    return place


def _changed(name: str) -> Conflict:
    return Conflict(f"the reference {name} was removed or changed meanwhile; start again")


def add(name: str, sources: Sequence[Source]) -> None:
    """Register a FASTA and perhaps its annotation. They are copied, so the originals may go."""
    check_name(name, "reference")
    if name in names():
        raise BadInput(f"{name} is taken; choose another, or run: hexad references remove {name}")
    private = any(is_private(x.path) and not x.is_copy for x in sources)
    with needs("splice"), staged(_root() / name) as draft:
        draft.mkdir(0o700 if private else 0o777)
        facts = registry.entry("references", "genome").load()(draft, *sources)
        digests = {x.name: file_digest(x) for x in sorted(draft.iterdir()) if x.is_file()}
        stored = {"format": FORMAT, "files": [x.name for x in sources], **facts, "sha256": digests}
        (draft / ABOUT).write_bytes(orjson.dumps(stored))
        for path in draft.iterdir() if private else ():
            path.chmod(path.stat().st_mode & 0o700)


def remove(name: str) -> Path | None:
    """Unregister a reference. If jobs may still need its files, it returns where they are kept."""
    place = _root() / about(name)["name"]
    kept = _root() / REMOVED / str(versioned(name))
    if not _has_jobs(place):
        remove_folder(place)
        return None
    if kept.exists():
        remove_folder(kept)
    kept.parent.mkdir(exist_ok=True)
    return place.rename(kept)


def keep_for_job(reference: str) -> None:
    """Keep the files of NAME@VERSION for as long as a job that ends now is kept."""
    with suppress(OSError):  # from a read-only store nothing can be removed either
        (folder(reference) / LAST_JOB).touch()


def _has_jobs(place: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() < (place / LAST_JOB).stat().st_mtime + settings().job_days * 86400
    return False


def sweep() -> None:
    """Delete the files of removed references once the jobs that used them have expired."""
    for place in _root().glob(f"{REMOVED}/*@*"):
        with suppress(OSError):  # another service is at it
            if not _has_jobs(place):
                remove_folder(place)


def unversioned(value: Any) -> Any:
    """An option's value as its user gave it: NAME for NAME@VERSION, and any other unchanged."""
    return found[1] if isinstance(value, str) and (found := VERSIONED.fullmatch(value)) else value


def stamp(value: str) -> list[int] | None:
    """What changes with the genome, if an option's value names one."""
    path = _root() / value / ABOUT if value in names() else value
    return file_stamp(Path(path)) if os.path.isabs(path) and os.path.isfile(path) else None


def option_names(options: type[BaseModel]) -> list[str]:
    """The names of those options that are a `Reference`."""
    fields = options.model_fields.items()
    return [n for n, x in fields if _CHECK in x.metadata or Reference in get_args(x.annotation)]


class InUse:
    """The references that some parsed options name, in `values` by option, as they are now."""

    def __init__(self, options: BaseModel) -> None:
        named = {name: getattr(options, name) for name in option_names(type(options))}
        self.values: dict[str, str] = {name: value for name, value in named.items() if value}
        self._stamps = {x: stamp(x) for x in self.values.values() if os.path.isabs(x)}

    def check(self) -> None:
        """Raise `Conflict` if one is no longer what it was."""
        for value in self.values.values():
            if value not in self._stamps:
                folder(value)
            elif stamp(value) != self._stamps[value]:
                raise _changed(value)


def _add_example(name: str) -> None:
    """Register a reference of examples/references.json when it is first asked for."""
    examples = registry.examples()
    files = orjson.loads((examples / "references.json").read_bytes()).get(name)
    if files and name not in names():
        with suppress(OSError, BadInput):  # another process was quicker, or the home is read-only
            add(name, [Source.of(examples / file) for file in files])


def _resolved(value: str, info: ValidationInfo) -> str:
    if value.startswith(EXAMPLE):
        _add_example(value.partition("@")[0])
    if found := versioned(value):
        return found
    if VERSIONED.fullmatch(value):
        folder(value)
        return value
    registered = f"{unknown('reference', value, names())}; register one with: {ADD}"
    if not (info.context or {}).get("local"):
        raise ValueError(f"a server opens no paths. It has an {registered}")
    if not os.path.isfile(path := os.path.expanduser(value)):
        raise ValueError(f"there is no such file, and it is an {registered}")
    return os.path.abspath(path)


_CHECK = AfterValidator(_resolved)
# An option that ends up as NAME@VERSION, for `folder`, or on the user's own machine as a path.
Reference = Annotated[str, _CHECK]
