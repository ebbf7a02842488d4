"""Features of the wavelet method: packets, and the log variance through each one's CSP filters."""

import numpy as np

WAVELET, LEVEL, RATE = "db10", 5, 250  # each packet is then 3.9 Hz wide
PACKETS = slice(1, 9)  # eight, without the lowest, which holds eye movements


def covariances(windows: np.ndarray) -> np.ndarray:
    """Map [trial, channel, sample] to covariances, [trial, packet, channel, channel]."""
    import pywt

    tree = pywt.WaveletPacket(windows, WAVELET, "periodization", LEVEL)
    # In the order of frequency, the path to packet n is its Gray code.
    paths = (f"{n ^ n >> 1:0{LEVEL}b}".translate({48: "a", 49: "d"}) for n in range(32)[PACKETS])
    packets = np.stack([tree[path].data for path in paths], 1).astype(float)
    return packets @ packets.swapaxes(-1, -2) / packets.shape[-1]


def log_variances(covariances: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Return CSP log-variances, [trial, feature], for `filters` of [packet, component, channel]."""
    variances = ((filters @ covariances) * filters).sum(-1)
    return np.log(variances.clip(1e-20)).reshape(len(covariances), -1)
