"""Normalise channel names, and map a recording's channels onto a model's."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from hexad.errors import BadInput

RENAMED = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}
SITE = re.compile(r"(FP|AF|FC|FT|CP|TP|PO|[FCTPOI])(Z|[1-9]|10)")
REFERENCE = re.compile(r"[-:_](REF|LE|RE|AVG?|AR|[AM][12]|A1A2)$")
REFERRED = re.compile(rf"({SITE.pattern}|T[3-6])[-:_/]+(?P<reference>.+)")
NOT_EEG = re.compile(
    r"EOG|ECG|EKG|EMG|STI|STATUS|TRIG|MARK|AUX|RESP|SPO2|SAO2|^POL|^ACC|^-*\d?-+\d*$"
    r"|GYRO|ANALOG|DIGITAL|NOTUSED|^OTHER|BATTERY|COUNTER|PACKET|TIMESTAMP|VALIDATION"
)
MAX_INTERPOLATED = 0.15  # of a model's channels may be interpolated


def canonical_name(name: str) -> str:
    """Normalise a name, so that `EEG Fp1-Ref`, `fp1.` and `FP1` are equal, as are T3 and T7."""
    name = re.sub(r"^(EEG|RAW)[ ._:-]*(?=[A-Z])|[\s.]+", "", name.strip().upper())
    name = re.sub(r"(?<=[A-Z\d])-\d$", "", name) if SITE.match(name) else name  # MNE's duplicates
    parts = REFERENCE.sub("", name).split("-")
    return "-".join(RENAMED.get(part, part) for part in parts)


def without_reference(names: Sequence[str]) -> tuple[list[str], str | None]:
    """Turn C3-CPZ, C4-CPZ, ... into C3, C4, ..., and return the reference that they share."""
    found = [REFERRED.fullmatch(name) for name in names]
    counts = Counter(x["reference"] for x in dict(zip(names, found, strict=True)).values() if x)
    reference, count = max(counts.items(), key=lambda pair: pair[1], default=("", 0))
    others = counts.total() - count + sum(bool(SITE.fullmatch(name)) for name in names)
    if count < max(2, 3 * others) or reference.isdigit():
        return list(names), None
    return [
        RENAMED.get(x[1], x[1]) if x and x["reference"] == reference else name
        for name, x in zip(names, found, strict=True)
    ], RENAMED.get(reference, reference)


def is_site(name: str) -> bool:
    """Whether a canonical name is a 10-10 electrode, or a bipolar pair of them."""
    return all(SITE.fullmatch(part) for part in name.split("-"))


def pick_eeg(names: Sequence[str]) -> list[str]:
    """Return the distinct 10-10 channels if over a quarter are, or else all that may be EEG."""
    once = list(dict.fromkeys(names))
    sites = [name for name in once if is_site(name)]
    return sites if 4 * len(sites) > len(once) else [x for x in once if not NOT_EEG.search(x)]


def mirror_indices(names: Sequence[str]) -> list[int] | None:
    """Return the index of each channel's homologue across the midline; None unless all have one."""

    def homologue(name: str) -> str:
        return re.sub(r"\d+", lambda n: str(int(n[0]) + (1 if int(n[0]) % 2 else -1)), name)

    if not all(is_site(name) and homologue(name) in names for name in names):
        return None
    return [names.index(homologue(name)) for name in names]


@cache
def _montage() -> Any:
    import mne

    names = mne.channels.get_builtin_montages()
    return mne.channels.make_standard_montage(next(x for x in names if x.endswith("_1005")))


def standard_info(names: Sequence[str]) -> Any:
    """Return an `mne.Info` with the channels at their standard 10-05 positions."""
    import mne

    info = mne.create_info(list(names), 1.0, "eeg")
    return info.set_montage(_montage(), match_case=False, verbose="error")


def positions_2d(names: Sequence[str]) -> np.ndarray:
    """Return (x, y) in metres from Cz for each channel.

    A bipolar one lies between its electrodes.
    """
    if odd := [name for name in names if not is_site(name)]:
        raise BadInput(
            f"{name_list(odd)} have no place in the 10-10 system; rename or leave them out"
        )
    known = {x.upper(): at[:2] for x, at in _montage().get_positions()["ch_pos"].items()}
    return (
        np.array([np.mean([known[x] for x in name.split("-")], 0) for name in names]) - known["CZ"]
    )


def name_list(names: Sequence[str], most: int = 30, longest: int = 40) -> str:
    """Join up to `most` names for a message, each of up to `longest` characters."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return (", ".join(name[:longest] for name in names[:most]) or "none") + more


class ChannelMapping(NamedTuple):
    """How to compute a model's channels from a recording's: `mix @ data[picks]`."""

    picks: list[int]  # of the recording's channels
    mix: np.ndarray | None  # [model channel, pick]; None for the identity
    interpolated: list[str]


def derivations(
    available: Sequence[str], wanted: Sequence[str], reference: str | None = None
) -> dict[str, dict[str, float]]:
    """Return each wanted channel that is an exact sum of available ones, with their weights.

    A channel is the difference of two electrodes, so any chain of them from one to the other will
    do: F7-P7 is F7 less P7, or F7-T7 and T7-P7. An electrode that is the `reference` is zero.
    """
    links: dict[str, dict[str, dict[str, float]]] = {"": {}}
    if reference:
        links = {"": {reference: {}}, reference: {"": {}}}
    for name in available:
        first, _, second = name.partition("-")
        links.setdefault(first, {}).setdefault(second, {name: 1})
        links.setdefault(second, {}).setdefault(first, {name: -1})
    rows: dict[str, dict[str, float]] = {name: {name: 1} for name in wanted if name in available}
    for name in set(wanted) - set(rows):
        first, _, second = name.partition("-")
        paths: dict[str, dict[str, float]] = {first: {}}
        for electrode in (waiting := [first]):
            for other, step in links.get(electrode, {}).items():
                if other not in paths:
                    paths[other] = paths[electrode] | step
                    waiting.append(other)
        if second in paths:
            rows[name] = paths[second]
    return {name: rows[name] for name in wanted if name in rows}


@lru_cache(64)
def match(
    available: tuple[str, ...],
    wanted: tuple[str, ...],
    bad: Collection[str],
    reference: str | None = None,
) -> ChannelMapping:
    """Map channels by name, deriving bipolar ones and interpolating a few missing or `bad` ones."""
    good = [name for name in dict.fromkeys(available) if name not in bad]
    rows = derivations(good, wanted, reference)
    if missing := [name for name in wanted if name not in rows]:
        if len(missing) > MAX_INTERPOLATED * len(wanted) or not all(map(SITE.fullmatch, wanted)):
            raise BadInput(
                f"it lacks {len(missing)} of the model's {len(wanted)} channels, "
                f"{name_list(missing)}; it has {name_list(good)}. "
                "Name them with --set rename=OLD:NEW,..., or train a model on these"
            )
        for name, weights in _splines(list(rows), missing).items():
            rows[name] = {
                x: sum(weight * rows[known].get(x, 0) for known, weight in weights.items())
                for x in good
                if any(x in rows[known] for known in weights)
            }
    used = list(dict.fromkeys(name for target in wanted for name in rows[target]))
    if not used:
        raise BadInput(f"{name_list(wanted)} is its reference, and holds no signal")
    mix = np.array([[rows[target].get(name, 0) for name in used] for target in wanted], np.float32)
    return ChannelMapping(
        [*map(available.index, used)], None if tuple(used) == wanted else mix, missing
    )


def _splines(known: list[str], missing: list[str]) -> dict[str, dict[str, float]]:
    """MNE's spherical splines, as weights: what they make of an impulse at each known channel."""
    import mne

    impulses = np.eye(len(known) + len(missing), len(known))
    raw = mne.io.RawArray(impulses, standard_info(known + missing), verbose="error")
    raw.info["bads"] = missing
    weights = raw.interpolate_bads(origin=(0, 0, 0.04), verbose="error").get_data(missing)
    return {x: dict(zip(known, row, strict=True)) for x, row in zip(missing, weights, strict=True)}
