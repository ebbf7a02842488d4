"""Large files stay where the gateway saved them, if their service is on the same disk.

The gateway offers a folder of numbered files, in a header. A service that does not see those very
files declines, and is then sent their bytes.
"""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hexad.errors import Conflict
from hexad.files import file_stamp

HEADER = "hexad-folder"
SMALL = 2**18  # bytes; so few are sent in less time than an offer takes to be declined
Declined = Conflict


def offer(files: Sequence[Path]) -> dict[str, str]:
    """The header that offers the files 0, 1, ... of one folder, or none if they are small."""
    if sum(path.stat().st_size for path in files) <= SMALL:
        return {}
    # Only someone who sees the file knows its inode and times, so no other can be named.
    return {HEADER: json.dumps([str(files[0].parent.absolute()), file_stamp(files[0])])}


def accept(headers: Mapping[str, str]) -> Path | None:
    """The folder that a request offers, if any. Raises `Declined` unless it can be read here."""
    if HEADER not in headers:
        return None
    with suppress(OSError, ValueError, TypeError):
        folder, stamp = json.loads(headers[HEADER])
        if file_stamp(first := Path(folder, "0")) == stamp and os.access(first, os.R_OK):
            return first.parent
    raise Declined("the service does not share this folder; send its files")
