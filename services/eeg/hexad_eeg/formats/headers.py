"""Open a device's file with MNE. An upload's header may name no file that did not come with it."""

import re
from pathlib import Path
from typing import Any

from hexad.confined import unreadable
from hexad.errors import BadInput
from hexad.files import Source

READERS = {"vhdr": "brainvision", "set": "eeglab"}
ELSEWHERE = "it points into another folder; name its data and marker files plainly"
# In others, such as UTF-7, a path could hide from the search below.
CODEPAGES = re.compile(r"utf-?8|ansi|ascii|latin-?1|iso-?8859-\d+|(cp|windows-)125\d", re.I)


def damaged(suffix: str) -> str:
    """Return the message for an unreadable file of this format."""
    return f"it is not a readable .{suffix} file; copy or export it again"


def open_device(source: Source, path: Path) -> Any:
    """MNE's Raw, or its Epochs. `path` is where the file lies under its own name."""
    import mne

    suffix = source.suffix
    with unreadable(damaged(suffix)):
        if source.upload and suffix in CHECKS:
            CHECKS[suffix](path)
        try:
            raw = getattr(mne.io, f"read_raw_{READERS.get(suffix, suffix)}")(path, verbose="error")
        except FileNotFoundError:
            problem = f"a file that goes with this .{suffix} is missing; give all of them"
            raise BadInput(problem) from None
        except ValueError:
            if suffix != "fif":
                raise
            return mne.read_epochs(path, verbose="error")
        # EEGLAB's data file is only named so far, not opened.
        if source.upload and any(
            x.resolve().parent != path.resolve().parent for x in raw.filenames
        ):
            raise BadInput(ELSEWHERE)
        # Samples that are claimed or skipped take memory as those that are there do.
        source.check_unpacked(int(raw.n_times) * len(raw.ch_names))
        if suffix == "set":  # samples inside it are unpacked whole at the first read
            raw.get_data([0], 0, 1, verbose="error")
        return raw


def _check_brainvision(path: Path) -> None:
    text = path.read_bytes().decode("ascii", "ignore")  # as MNE looks for the code page
    if not all(CODEPAGES.fullmatch(x.strip()) for x in re.findall("Codepage=(.+)", text)):
        raise BadInput("its code page is not read; save it as UTF-8, with Codepage=UTF-8")
    for line in text.split("\n"):
        key, *value = re.split("[=:]", line, maxsplit=1)
        if re.fullmatch(r"\w*file", key.strip(), re.I) and re.search(r"[/\\]", "".join(value)):
            raise BadInput(ELSEWHERE)


def _check_fif(path: Path) -> None:
    # MNE opens the next part before it returns, and has no public way to ask which that is. Hence
    # these private names, MNE's upper bound in pyproject.toml, and their test.
    from mne._fiff.open import _get_next_fname, fiff_open

    file, tree, _ = fiff_open(path, verbose="error")
    with file:
        if _get_next_fname(file, path, tree):
            raise BadInput(
                "it continues in another file; save it in one piece, or score it locally"
            )


def _check_eeglab(path: Path) -> None:
    from scipy.io.matlab import matfile_version

    if matfile_version(path)[0] > 1:  # HDF5, which can link to other files
        raise BadInput("it is in the format of MATLAB 7.3; save it as version 7")


CHECKS = {"vhdr": _check_brainvision, "fif": _check_fif, "set": _check_eeglab}
