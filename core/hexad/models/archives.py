"""A model as one zip file: NAME/VERSION/ with the manifest and the files that it lists."""

import re
import shutil
import zipfile
import zlib
from pathlib import Path

from hexad.errors import BadInput, Conflict, HexadError
from hexad.files import file_digest, staged
from hexad.models import registry
from hexad.models.store import (
    MANIFEST,
    VERSION,
    Bundle,
    Manifest,
    Store,
    check_name,
    version_time,
)

LARGEST_MANIFEST = 2**26  # bytes
INSIDE = re.compile(r"(\w[\w.+-]*/)*\w[\w.+-]*", re.ASCII)  # no part of it can be .. or a drive


def export(bundle: Bundle, path: Path) -> None:
    """Write a bundle to the zip file `path`."""
    manifest = bundle.manifest
    if path.suffix.lower() != ".zip":
        raise BadInput(f"a model's archive is a zip file; name it {path.stem}.zip")
    top = f"{manifest.name}/{manifest.version}"
    with staged(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(f"{top}/{MANIFEST}", (bundle.folder / MANIFEST).read_bytes())
        for name in manifest.checksums:
            archive.writestr(f"{top}/{name}", bundle.read(name))


def import_archive(store: Store, path: Path, name: str | None = None) -> Bundle:
    """Check an archive and put its model in the store, under `name` if one is given."""
    try:
        with zipfile.ZipFile(path) as archive:
            top, manifest = _manifest(archive)
            check_name(name := name or top.partition("/")[0])
            if name in registry.names("tasks") and not (
                name == manifest.task and manifest.report.beats_baseline
            ):
                raise BadInput(f"it cannot be the default model of {name}; add --name NAME")
            folder = store.roots[0] / name / top.partition("/")[2]
            if not folder.exists():
                _unpack(archive, top, manifest, folder)
            elif Bundle.open(folder).manifest.checksums != manifest.checksums:
                raise Conflict(f"another {name}@{folder.name} is here already; add --name NAME")
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
        raise BadInput(f"{path}: it is damaged, or no zip file; copy or export it again") from None
    except HexadError as error:
        raise type(error)(f"{path}: {error}") from None
    return Bundle.open(folder)


def _manifest(archive: zipfile.ZipFile) -> tuple[str, Manifest]:
    foreign = BadInput("it is not a Hexad model; make one with `hexad models export`")
    names = {x.filename for x in archive.infolist() if not x.is_dir()}
    tops = [x.rpartition("/")[0] for x in names if x.split("/")[2:] == [MANIFEST]]
    try:
        (top,) = tops
        version_time(top.partition("/")[2])
        with archive.open(f"{top}/{MANIFEST}") as file:
            manifest = Manifest.read(file.read(LARGEST_MANIFEST), "it")
        _ = manifest.report.beats_baseline
    except (ValueError, KeyError, TypeError):
        raise foreign from None
    if not VERSION.fullmatch(top.partition("/")[2]) or MANIFEST in manifest.checksums:
        raise foreign
    if odd := [x for x in manifest.checksums if not INSIDE.fullmatch(x)]:
        raise BadInput(f"it names {odd[0][:80]!r}, which is no plain name inside a model")
    if odd := sorted(names ^ {f"{top}/{x}" for x in [*manifest.checksums, MANIFEST]}):
        raise BadInput(f"its files and its manifest disagree about {odd[0][:80]!r}")
    if manifest.task not in registry.names("tasks"):
        raise BadInput(f"it is for the task {manifest.task[:80]!r}, which this Hexad lacks")
    return top, manifest


def _unpack(archive: zipfile.ZipFile, top: str, manifest: Manifest, folder: Path) -> None:
    # Weights hardly shrink, so an archive that grows this much is no model.
    if sum(x.file_size for x in archive.infolist()) > 2**26 + 10 * sum(
        x.compress_size for x in archive.infolist()
    ):
        raise BadInput("it unpacks to far more than any model of its size")
    with staged(folder) as draft:
        for name in (MANIFEST, *manifest.checksums):
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(f"{top}/{name}") as packed, (draft / name).open("wb") as copy:
                shutil.copyfileobj(packed, copy)
            if name != MANIFEST and file_digest(draft / name) != manifest.checksums[name]:
                raise BadInput(f"{name} does not match its checksum; copy or export it again")
