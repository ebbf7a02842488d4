"""The one way in which a stored format of an earlier release is brought up to date."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from hexad.errors import Unavailable

Stored = TypeVar("Stored")
# By version: what turns that version into the next one.
Migrations = Mapping[int, Callable[[Stored], Stored]]


def migrate(
    stored: Stored, found: object, current: int, migrations: Migrations[Stored], name: str
) -> Stored:
    """`stored`, which is in the version `found`, in the `current` one.

    Raises `Unavailable`, calling it by `name`, if it is newer or no migration leads from it.
    """
    if type(found) is int and found > current:
        raise Unavailable(f"{name} was made by a newer Hexad; upgrade")
    if type(found) is not int or any(x not in migrations for x in range(found, current)):
        raise Unavailable(
            f"{name} has the version {found!r:.20}, which no release wrote; restore it from a copy"
        )
    for version in range(found, current):
        stored = migrations[version](stored)
    return stored


def migrate_json(
    stored: Mapping[str, Any],
    key: str,
    current: int,
    migrations: Migrations[dict[str, Any]],
    name: str,
) -> dict[str, Any]:
    """`migrate` for a JSON object that has its version under `key`. The file is left as it is."""
    return migrate(dict(stored), stored.get(key), current, migrations, name) | {key: current}
