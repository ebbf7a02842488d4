"""What is built once from a download, such as a converted model. It can be deleted at any time."""

import hashlib
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import orjson

from hexad.errors import HexadError, Unavailable
from hexad.files import staged
from hexad.progress import say
from hexad.settings import settings

ERROR = "error.json"


def built(label: str, identity: object, maker: str, *arguments: str) -> Path:
    """The folder that `maker`, a "module:function", fills. `identity` is all that it depends on.

    The maker runs in a process of its own, so that Torch and its memory go when it is done.
    """
    digest = hashlib.sha256(orjson.dumps([maker, identity], option=orjson.OPT_SORT_KEYS))
    folder = settings().cache / digest.hexdigest()[:24]
    if folder.is_dir():
        return folder
    from filelock import FileLock

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.is_dir():  # another process built it meanwhile
            return folder
        say(f"hexad: preparing {label}; this happens once")
        with staged(folder) as draft:
            draft.mkdir()
            # -P keeps the user's working folder off the import path.
            command = [sys.executable, "-P", "-m", __name__, maker, str(draft), *arguments]
            status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=2)
            if (draft / ERROR).exists():
                raise HexadError.from_json(orjson.loads((draft / ERROR).read_bytes()))
            if status:
                raise Unavailable(f"preparing {label} stopped ({status}); is there enough memory?")
    return folder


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
