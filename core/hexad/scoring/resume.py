"""Where a local run keeps its journal, until the output is whole."""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import orjson

from hexad import references
from hexad.errors import Unavailable
from hexad.files import Source, file_stamp
from hexad.models.store import Bundle
from hexad.progress import say
from hexad.schema import Options
from hexad.scoring.journal import Journal
from hexad.settings import settings

KEPT_DAYS = 30


class _Optional(Journal):
    """Scoring needs no HEXAD_HOME, so one that is full or read-only costs only the resuming."""

    _broken = False

    def get(self, key: bytes) -> bytes | None:
        with self._unless_broken():
            return None if self._broken else super().get(key)
        return None

    def put(self, key: bytes, entry: bytes) -> None:
        with self._unless_broken():
            if not self._broken:
                super().put(key, entry)

    @contextmanager
    def _unless_broken(self) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            self._broken = True
            say(f"hexad: this run goes on, but could not be resumed: {error}")


@contextmanager
def journal_of(
    bundle: Bundle, sources: Sequence[Source], options: Options, *, needed: bool
) -> Iterator[Journal]:
    """The output and its format are no part of a run's name, so they may change between tries."""
    config, parsed = settings(), options.model_dump(mode="json")
    given = {name: references.unversioned(value) for name, value in parsed.items()}
    identity = [
        bundle.manifest.model_dump(include={"name", "version", "checksums", "config"}),
        given,
        [references.stamp(value) for value in given.values() if isinstance(value, str)],
        [(ascii(x.label), x.is_copy or file_stamp(x.path)) for x in sources],
        [config.llm_url, config.llm_model],
    ]
    name = hashlib.sha256(orjson.dumps(identity)).hexdigest()[:24]
    path = config.home / "scoring" / f"{name}.sqlite"
    if path.exists():
        say("hexad: resuming an interrupted run")
    yield Journal(path) if needed else _Optional(path)
    with suppress(OSError):
        _forget(path)


def _forget(finished: Path) -> None:
    oldest = time.time() - KEPT_DAYS * 86400
    for path in finished.parent.glob("*"):
        if path.name.startswith(finished.name) or path.stat().st_mtime < oldest:
            path.unlink()
