"""Open a device's file with MNE. An upload's header may name no file that did not come with it."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hexad.confined import unreadable
from hexad.errors import BadInput
from hexad.files import Source
from hexad_eeg.signal.events import marker_text
from hexad_eeg.signal.recording import EVENT_BYTES

READERS = {"vhdr": "brainvision", "set": "eeglab"}
ELSEWHERE = "it points into another folder; name its data and marker files plainly"
# In others, such as UTF-7, a path could hide from the search below.
CODEPAGES = re.compile(r"utf-?8|ansi|ascii|latin-?1|iso-?8859-\d+|(cp|windows-)125\d", re.I)


def damaged(suffix: str) -> str:
    """Return the message for an unreadable file of this format."""
    return f"it is not a readable .{suffix} file; copy or export it again"


def open_device(source: Source, path: Path) -> list[Any]:
    """MNE's Epochs, or a Raw for each sampling rate. `path` is the file under its own name."""
    import mne

    suffix = source.suffix
    with unreadable(damaged(suffix)):
        if source.upload and suffix in CHECKS:
            CHECKS[suffix](path)
        read = getattr(mne.io, f"read_raw_{READERS.get(suffix, suffix)}")
        read = partial(read, path, verbose="error")
        if suffix in ("edf", "bdf"):
            # Every byte is Latin-1, which older systems write; `annotation_text` finds the UTF-8.
            read = partial(read, encoding="latin1", exclude_after_unique=True)
        try:
            try:
                raw = read()
            except (ValueError, TypeError):
                if suffix not in ("fif", "set"):
                    raise
                is_fif = suffix == "fif"
                return [mne.read_epochs(path, verbose="error") if is_fif else _epochs(source, path)]
        except FileNotFoundError:
            problem = f"a file that goes with this .{suffix} is missing; give all of them"
            raise BadInput(problem) from None
        # EEGLAB's data file is only named so far, not opened.
        if source.upload and any(
            x.resolve().parent != path.resolve().parent for x in raw.filenames
        ):
            raise BadInput(ELSEWHERE)
        # Samples that are claimed or skipped take memory as those that are there do.
        source.check_unpacked(int(raw.n_times) * len(raw.ch_names))
        if suffix == "set":  # samples inside it are unpacked whole at the first read
            raw.get_data([0], 0, 1, verbose="error")
        if suffix not in ("edf", "bdf", "gdf"):
            return [raw]
        # MNE would raise slower channels to the highest rate, anew for each stretch that is read.
        # It has no public way to ask for their rates.
        header = raw._raw_extras[0]
        counts, names = header["n_samps"][header["sel"]], np.array(raw.ch_names)
        groups = [names[counts == count].tolist() for count in dict.fromkeys(counts) if count]
        return [read(include=group) for group in groups] if len(set(counts)) > 1 else [raw]


def annotation_text(latin: str) -> str:
    """Return the text of an EDF annotation that was read as Latin-1: the format asks for UTF-8."""
    try:
        return latin.encode("latin1").decode()
    except UnicodeError:
        return latin


def _epochs(source: Source, path: Path) -> Any:
    """An epoched EEGLAB file. MNE would name an epoch after all its events, and not its cue."""
    import mne
    from scipy.io import loadmat

    stored = loadmat(path, appendmat=False, simplify_cells=True)
    stored = stored.get("EEG", stored)
    if source.upload and isinstance(stored["data"], str) and re.search(r"[/\\]", stored["data"]):
        raise BadInput(ELSEWHERE)
    count, length, markers = int(stored["trials"]), int(stored["pnts"]), []
    source.check_unpacked(count * max(length * int(stored["nbchan"]), EVENT_BYTES))
    for epoch in stored.get("epoch", []):
        latencies = np.ravel(epoch.get("eventlatency", 0)).astype(float)
        markers.append(marker_text(np.ravel(epoch["eventtype"])[abs(latencies).argmin()]))
    names, codes = np.unique(markers or ["cue"] * count, return_inverse=True)
    cues = np.arange(count) * length + max(round(-stored["xmin"] * stored["srate"]), 0)
    events = np.stack([cues, 0 * codes, codes + 1], 1)
    numbers = {name: number for number, name in enumerate(names.tolist(), 1)}
    return mne.read_epochs_eeglab(path, events, numbers, verbose="error")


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
