"""The seizure baseline's features, channel by channel."""

import numpy as np

EDGES = (1, 4, 8, 13, 20, 30, 45, 70)  # Hz


def features(windows: np.ndarray, rate: float) -> np.ndarray:
    """Return each channel's log relative band powers, power and line length, [window, feature]."""
    length = windows.shape[-1]
    power = abs(np.fft.rfft(windows * np.hanning(length).astype(np.float32))) ** 2
    hertz = np.fft.rfftfreq(length, 1 / rate)
    mains = (abs(hertz - 50) < 2) | (abs(hertz - 60) < 2)
    band_masks = (np.searchsorted(EDGES, hertz)[:, None] == np.arange(1, len(EDGES))) & ~mains[
        :, None
    ]
    bands = power @ band_masks.astype(np.float32) + 1e-12
    total, line_length = bands.sum(-1, keepdims=True), abs(np.diff(windows)).mean(-1, keepdims=True)
    return np.log(np.concatenate([bands / total, total, line_length + 1e-12], -1)).reshape(
        len(windows), -1
    )
