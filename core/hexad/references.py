"""Reference genomes under HEXAD_HOME. A request over the network can name no others."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import orjson
from pydantic import AfterValidator, ValidationInfo

from hexad.errors import BadInput, NotFound, needs, unknown
from hexad.files import Source, file_stamp, staged
from hexad.models import registry
from hexad.models.migrations import Migrations, migrate_json
from hexad.models.store import NAME, check_name
from hexad.settings import settings

FORMAT = 1
MIGRATIONS: Migrations[dict[str, Any]] = {}
ABOUT = "reference.json"
ADD = "hexad references add NAME FASTA [GTF]"


def _root() -> Path:
    return settings().home / "references"


def names() -> list[str]:
    """The registered references, in order."""
    found = (path.parent.name for path in _root().glob(f"*/{ABOUT}"))
    return sorted(filter(NAME.fullmatch, found))


def about(name: str) -> dict[str, Any]:
    """What a reference was made from, and what it holds. Raises `NotFound` for an unknown name."""
    if name not in names():
        raise NotFound(unknown("reference", name, names()))
    stored = orjson.loads((_root() / name / ABOUT).read_bytes())
    return {"name": name, **migrate_json(stored, "format", FORMAT, MIGRATIONS, f"reference {name}")}


def folder(name: str) -> Path:
    """Where a registered reference's files are."""
    return _root() / about(name)["name"]


def add(name: str, sources: Sequence[Source]) -> None:
    """Register a FASTA and perhaps its annotation. They are copied, so the originals may go."""
    check_name(name, "reference")
    if name in names():
        raise BadInput(f"{name} is taken; choose another, or run: hexad references remove {name}")
    with needs("splice"), staged(_root() / name) as draft:
        draft.mkdir()
        facts = registry.entry("references", "genome").load()(draft, *sources)
        files = [source.name for source in sources]
        (draft / ABOUT).write_bytes(orjson.dumps({"format": FORMAT, "files": files, **facts}))


def remove(name: str) -> None:
    """Delete a registered reference."""
    place = folder(name)
    (place / ABOUT).unlink()  # first, so that no request meets half a genome
    shutil.rmtree(place)


def stamp(value: str) -> list[int] | None:
    """What changes with the genome, if an option's value names one."""
    path = _root() / value / ABOUT if value in names() else value
    return file_stamp(Path(path)) if os.path.isabs(path) and os.path.isfile(path) else None


def _resolved(value: str, info: ValidationInfo) -> str:
    if value in names():
        return value
    registered = f"{unknown('reference', value, names())}; register one with: {ADD}"
    if not (info.context or {}).get("local"):
        raise ValueError(f"a server opens no paths. It has an {registered}")
    if not os.path.isfile(path := os.path.expanduser(value)):
        raise ValueError(f"there is no such file, and it is an {registered}")
    return os.path.abspath(path)


# An option that ends up as a registered name or, on the user's own machine, an absolute path.
Reference = Annotated[str, AfterValidator(_resolved)]
