"""Load liblsl so that it looks for streams on this machine alone, and find them."""

import os
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from hexad.errors import BadInput, NotFound, Unavailable, needs
from hexad_eeg.signal.channels import name_list

# A query to 127.0.0.1 reaches only one of several outlets; as a known peer, each is asked.
LOOPBACK = """
[ports]
IPv6 = disable
[multicast]
ResolveScope = machine
ListenAddress = 127.0.0.1
MachineAddresses = {127.0.0.1}
Interfaces = {127.0.0.1}
[lab]
KnownPeers = {127.0.0.1}
"""
QUIET = "[log]\nlevel = -3\n"
CONFIG_FILES = ("lsl_api.cfg", "~/lsl_api/lsl_api.cfg", "/etc/lsl_api/lsl_api.cfg")  # liblsl's own
SEARCH_SECONDS = 1  # of one round of queries


def library(network: bool = False) -> Any:
    """Return pylsl, configured. A lab's own lsl_api.cfg is left to decide, if it has one."""
    try:
        with needs("eeg"):
            import pylsl
    except RuntimeError:
        hint = "install it (conda-forge has liblsl), and name it in PYLSL_LIB"
        raise Unavailable(f"pylsl has no liblsl for this platform; {hint}") from None
    if (named := os.environ.get("LSLAPICFG")) and not os.path.isfile(named):
        raise BadInput(f"LSLAPICFG names {named}, which is no file; correct or unset it")
    if not (named or any(Path(name).expanduser().is_file() for name in CONFIG_FILES)):
        pylsl.set_config_content(QUIET if network else LOOPBACK + QUIET)
    return pylsl


def _one(streams: list[Any], name: str | None, types: Collection[str], flag: str) -> Any:
    found = [x for x in streams if (x.name() == name if name else x.type().lower() in types)]
    if len(found) > 1:
        names = name_list(sorted(x.name() for x in found))
        raise BadInput(
            f"several streams would do: {names}; name one with {flag}, or stop the others"
        )
    return found[0] if found else None


def find(lsl: Any, eeg: str | None, markers: str | None, seconds: float) -> tuple[Any, Any]:
    """Return the descriptions of the EEG stream and of the marker stream, which may be None."""
    until, rounds = time.monotonic() + seconds, 0
    while True:
        streams = lsl.resolve_streams(SEARCH_SECONDS)
        signal = _one(streams, eeg, ("eeg", "exg"), "--stream")
        cues = markers != "none" and _one(streams, markers, ("markers", "marker"), "--markers")
        rounds += signal is not None  # a program may open its marker stream a moment later
        if signal and (cues or markers == "none" or (not markers and rounds > 1)):
            return signal, cues or None
        if time.monotonic() > until and (markers or not signal):
            wanted = markers if signal else eeg or "of the type EEG"
            seen = name_list([f"{x.name()} ({x.type()})" for x in streams])
            raise NotFound(
                f"no stream {wanted} appeared in {seconds:g} s; those found are: {seen}. "
                "Start it, or add --network if it is on another machine"
            )
