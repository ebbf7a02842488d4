"""Walk a folder so that every file is met once, and none is left out in silence."""

import os
import re
from collections import deque
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hexad.errors import BadInput


def natural_order(name: object) -> list[Any]:
    """A sort key by which day2 comes before day10."""
    return [int(x) if n % 2 else x for n, x in enumerate(re.split(r"([0-9]+)", str(name)))]


def contents(top: Path, ignored: Collection[str] = ()) -> tuple[list[Path], list[Path]]:
    """The folders, `top` included, and the files in and below `top`, in natural order.

    Hidden and `ignored` names are left out, and so is a link to what is listed anyway or to a
    folder that holds `top`. Raises `BadInput` for a dangling link or a closed folder.
    """
    folders, files, links = list[Path](), list[Path](), dict[Path, Path]()
    seen, waiting = set(top.resolve().parents), deque([top])
    while waiting:
        path = waiting.popleft()
        try:
            real = Path(os.path.realpath(path, strict=True))
            if path.is_symlink() and not real.is_dir():
                links[path] = real  # git-annex links all files of one content to one hidden copy
            elif real not in seen:
                seen.add(real)
                (folders if real.is_dir() else files).append(path)
                for name in sorted(os.listdir(path)) if real.is_dir() else ():
                    if not name.startswith(".") and name not in ignored:
                        is_link = (path / name).is_symlink()  # last, so that real paths win
                        (waiting.append if is_link else waiting.appendleft)(path / name)
        except OSError as error:
            if os.path.islink(path) and not os.path.exists(path):
                problem = f"it links to {os.readlink(path)}, which is missing; mend or remove it"
            else:
                problem = f"it cannot be read ({error.strerror}); allow that, or move it away"
            raise BadInput(f"{path}: {problem}") from None
    files += (link for link, real in links.items() if real not in seen)
    return sorted(folders, key=natural_order), sorted(files, key=natural_order)
