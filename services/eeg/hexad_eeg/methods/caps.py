"""A bundle may hold smaller models for caps that lack its own model's channels."""

from collections.abc import Sequence

from hexad.errors import BadInput
from hexad.models.store import Bundle
from hexad_eeg.methods.config import EegConfig
from hexad_eeg.signal import channels
from hexad_eeg.signal.recording import Recording


def parts(bundle: Bundle) -> list[Bundle]:
    """Return the bundle and then its caps' models, from the most channels to the fewest."""
    return [bundle, *map(bundle.part, EegConfig.of(bundle).caps)]


def choose(configs: Sequence[EegConfig], recordings: Sequence[Recording]) -> int:
    """Return the index of the first model whose channels every recording has, or else 0."""
    # BioSemi numbers its electrodes A1 to D32, and its C3 is not that of the 10-20 system.
    if any({"C11", "C12"} <= set(x.channels) for x in recordings):
        return 0
    for index, config in enumerate(configs):
        try:
            for x in recordings:
                wanted = tuple(config.preparation.channels)
                channels.match(tuple(x.channels), wanted, x.bad_channels, x.reference)
        except BadInput:
            continue
        return index
    return 0


def for_recordings(bundle: Bundle, recordings: Sequence[Recording]) -> Bundle:
    """Return the part of a bundle that suits the recordings' channels."""
    every = parts(bundle)
    return every[choose(list(map(EegConfig.of, every)), recordings)]
