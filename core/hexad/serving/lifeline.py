"""Child processes that end with their parent."""

import ctypes
import signal
import sys

PR_SET_PDEATHSIG = 1


def stop_with_parent(how: signal.Signals = signal.SIGTERM) -> None:
    """Have Linux send this process a signal if its parent is killed outright."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, how)
