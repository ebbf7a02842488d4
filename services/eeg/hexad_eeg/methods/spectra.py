"""The seizure baseline's features, channel by channel."""

import numpy as np

EDGES = (1, 4, 8, 13, 20, 30, 45, 70)  # Hz
FLOOR = 1e-5  # of a channel's power


def features(windows: np.ndarray, rate: float, gain_free: bool = False) -> np.ndarray:
    """Return each channel's log relative band powers, power and line length, [window, feature].

    If `gain_free`, the power is left out and the line length is relative to the amplitude.
    """
    length = windows.shape[-1]
    power = abs(np.fft.rfft(windows * np.hanning(length).astype(np.float32))) ** 2
    hertz = np.fft.rfftfreq(length, 1 / rate)
    mains = (abs(hertz - 50) < 2) | (abs(hertz - 60) < 2)
    band_masks = (np.searchsorted(EDGES, hertz)[:, None] == np.arange(1, len(EDGES))) & ~mains[
        :, None
    ]
    bands = power @ band_masks.astype(np.float32) + 1e-12
    total, line_length = bands.sum(-1, keepdims=True), abs(np.diff(windows)).mean(-1, keepdims=True)
    parts = [bands / total, total, line_length + 1e-12]
    if gain_free:  # the floor too is relative, or an empty band would tell the gain
        parts = [(bands / total).clip(FLOOR), line_length / np.sqrt(total) + 1e-12]
    return np.log(np.concatenate(parts, -1)).reshape(len(windows), -1)
