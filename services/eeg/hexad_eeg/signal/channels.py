"""Channels by name, and how a recording's stand in for a model's."""

import re
from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from hexad.errors import BadInput

RENAMED = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}
SITE = re.compile(r"(FP|AF|FC|FT|CP|TP|PO|[FCTPOI])(Z|[1-9]|10)")
REFERENCE = re.compile(r"[-:_](REF|LE|RE|AVG?|AR|[AM][12]|A1A2)$")
NOT_EEG = re.compile(
    r"EOG|ECG|EKG|EMG|STI|STATUS|TRIG|MARK|AUX|RESP|SPO2|SAO2|^POL|^ACC|^-*\d?-+\d*$"
)
FEW = 0.15  # of a model's channels may be interpolated


def canonical(name: str) -> str:
    """The same for `EEG Fp1-Ref`, `fp1.` and `FP1`, and for T3 and T7."""
    name = re.sub(r"^(EEG|RAW)[ ._:-]*(?=[A-Z])|[\s.]+", "", name.strip().upper())
    name = re.sub(r"(?<=[A-Z\d])-\d$", "", name) if SITE.match(name) else name  # MNE numbers twins
    parts = REFERENCE.sub("", name).split("-")
    return "-".join(RENAMED.get(part, part) for part in parts)


def is_site(name: str) -> bool:
    return all(SITE.fullmatch(part) for part in name.split("-"))


def scalp(names: Sequence[str]) -> list[str]:
    """Each once: those of the 10-10 system if there are any, or else all that may be EEG."""
    once = list(dict.fromkeys(names))
    sites = [name for name in once if is_site(name)]
    return sites if 4 * len(sites) > len(once) else [x for x in once if not NOT_EEG.search(x)]


def mirrored(names: Sequence[str]) -> list[int] | None:
    """Each channel's twin across the midline, if all have one."""

    def twin(name: str) -> str:
        return re.sub(r"\d+", lambda n: str(int(n[0]) + (1 if int(n[0]) % 2 else -1)), name)

    if not all(is_site(name) and twin(name) in names for name in names):
        return None
    return [names.index(twin(name)) for name in names]


@cache
def _montage() -> Any:
    import mne

    names = mne.channels.get_builtin_montages()
    return mne.channels.make_standard_montage(next(x for x in names if x.endswith("_1005")))


def located(names: Sequence[str]) -> Any:
    """MNE's description of channels at their standard places."""
    import mne

    info = mne.create_info(list(names), 1.0, "eeg")
    return info.set_montage(_montage(), match_case=False, verbose="error")


def places(names: Sequence[str]) -> np.ndarray:
    """As seen from above, in metres from Cz; a bipolar channel lies between its two."""
    if odd := [name for name in names if not is_site(name)]:
        raise BadInput(
            f"{name_list(odd)} have no place in the 10-10 system; rename or leave them out"
        )
    known = {x.upper(): at[:2] for x, at in _montage().get_positions()["ch_pos"].items()}
    return (
        np.array([np.mean([known[x] for x in name.split("-")], 0) for name in names]) - known["CZ"]
    )


def name_list(names: Sequence[str], most: int = 30) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return (", ".join(name[:30] for name in names[:most]) or "none") + more


class Match(NamedTuple):
    picks: list[int]  # of the recording's channels
    mix: np.ndarray | None  # makes the model's of those, unless they are the model's
    interpolated: list[str]


@lru_cache(64)
def match(have: tuple[str, ...], wanted: tuple[str, ...], bad: Collection[str]) -> Match:
    rows: dict[str, dict[str, float]] = {}
    good = [name for name in dict.fromkeys(have) if name not in bad]
    for name in wanted:
        first, _, second = name.partition("-")
        if name in good:
            rows[name] = {name: 1}
        elif f"{second}-{first}" in good:
            rows[name] = {f"{second}-{first}": -1}
        elif first in good and second in good:
            rows[name] = {first: 1, second: -1}
    if missing := [name for name in wanted if name not in rows]:
        if len(missing) > FEW * len(wanted) or not all(map(SITE.fullmatch, wanted)):
            raise BadInput(
                f"it lacks {len(missing)} of the model's {len(wanted)} channels, "
                f"{name_list(missing)}; it has {name_list(good)}. "
                "Rename them, or train a model on these"
            )
        rows |= _splines(list(rows), missing)
    used = list(dict.fromkeys(name for target in wanted for name in rows[target]))
    mix = np.array([[rows[target].get(name, 0) for name in used] for target in wanted], np.float32)
    return Match([*map(have.index, used)], None if tuple(used) == wanted else mix, missing)


def _splines(known: list[str], missing: list[str]) -> dict[str, dict[str, float]]:
    """MNE's spherical splines, as weights: what they make of an impulse at each known channel."""
    import mne

    impulses = np.eye(len(known) + len(missing), len(known))
    raw = mne.io.RawArray(impulses, located(known + missing), verbose="error")
    raw.info["bads"] = missing
    weights = raw.interpolate_bads(origin=(0, 0, 0.04), verbose="error").get_data(missing)
    return {x: dict(zip(known, row, strict=True)) for x, row in zip(missing, weights, strict=True)}
