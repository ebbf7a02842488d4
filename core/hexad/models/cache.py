"""What is built once from a download, such as a converted model. It can be deleted at any time."""

import hashlib
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import orjson

from hexad.cancellation import external_wait
from hexad.errors import HexadError, Unavailable
from hexad.files import is_private, remove_folder, staged
from hexad.progress import say
from hexad.settings import settings

ERROR = "error.json"
USES = "uses"  # a note for each source, of the folder that it last needed
ENTRY = re.compile("[0-9a-f]{24}")
RAY_COPY, RAY_SECONDS = re.compile("ray-[0-9a-f]{24}"), 86400  # a model that was sent to a node


def _digest(value: object) -> str:
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:24]


def built(label: str, identity: object, maker: str, source: str, *arguments: str) -> Path:
    """The folder that `maker(folder, source, *arguments)` fills, once for each `identity`.

    `maker` is a "module:function", and `identity` all that its result depends on. `source` is the
    path of what it is made from, and `label` names that for the user. The maker runs in a process
    of its own, so that Torch and its memory go when it is done. If it fails, nothing is kept.
    """
    folder = settings().cache / _digest([maker, identity])
    _note_use(folder, source, [maker, source, *arguments])
    private = os.path.isfile(source) and is_private(Path(source))
    if folder.is_dir():
        with suppress(OSError):
            if private:  # perhaps only since it was copied
                folder.chmod(0o700)
        return folder
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with external_wait(), FileLock(folder.with_suffix(".lock")):
        if folder.is_dir():  # another process built it meanwhile
            return folder
        say(f"hexad: preparing {label}; this happens once")
        with staged(folder) as draft:
            draft.mkdir(0o700 if private else 0o777)
            # -P keeps the user's working folder off the import path.
            command = [sys.executable, "-P", "-m", __name__, maker, str(draft), source, *arguments]
            umask = 0o077 if private else -1
            status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=2, umask=umask)
            if (draft / ERROR).exists():
                raise HexadError.from_json(orjson.loads((draft / ERROR).read_bytes()))
            if status:
                raise Unavailable(f"preparing {label} stopped ({status}); is there enough memory?")
    return folder


def _note_use(folder: Path, source: str, purpose: object) -> None:
    """It replaces the note of an earlier conversion or of an earlier state of the file."""
    note = folder.parent / USES / _digest(purpose)
    content = orjson.dumps({"source": os.path.abspath(source), "folder": folder.name})
    with suppress(OSError):  # a read-only cache can still be used
        if not note.exists() or note.read_bytes() != content:
            with staged(note) as draft:
                draft.write_bytes(content)


def prune() -> dict[str, int]:
    """Delete what no model or file that still exists last needed. Returns the bytes, by folder."""
    root, needed, freed = settings().cache, set(), {}
    folders = sorted(root.glob("*/"))  # first, so that what is built meanwhile is left alone
    for folder in folders:
        if RAY_COPY.fullmatch(folder.name) and folder.stat().st_mtime < time.time() - RAY_SECONDS:
            freed[folder.name] = _remove(folder)
    for note in root.glob(f"{USES}/*"):
        if ENTRY.fullmatch(note.name):
            use = orjson.loads(note.read_bytes())
            if os.path.exists(use["source"]):
                needed.add(use["folder"])
            else:
                note.unlink()
    for folder in folders:
        if ENTRY.fullmatch(folder.name) and folder.name not in needed:
            freed[folder.name] = _remove(folder)
    return freed


def _remove(folder: Path) -> int:
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    remove_folder(folder)
    folder.with_suffix(".lock").unlink(missing_ok=True)
    return size


def _make(maker: str, draft: str, *arguments: str) -> None:
    from hexad.models.loaded import as_hexad_error

    module, _, function = maker.partition(":")
    try:
        getattr(import_module(module), function)(Path(draft), *arguments)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        if os.environ.get("HEXAD_DEBUG"):
            raise
        Path(draft, ERROR).write_bytes(orjson.dumps(as_hexad_error(error).to_json()))


if __name__ == "__main__":
    _make(*sys.argv[1:])
