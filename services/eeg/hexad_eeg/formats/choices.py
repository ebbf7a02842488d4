"""What a user may say of how a file is to be read."""

from collections.abc import Collection
from typing import NamedTuple


class Choices(NamedTuple):
    """The options `sfreq`, `marker` and `stream`, and the markers that `labels` names."""

    rate: float | None = None
    marker: str | None = None
    stream: str | None = None
    wanted: Collection[str] = ()
