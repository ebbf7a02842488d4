"""What a model's manifest says of how it reads a window."""

from typing import Literal

from hexad.models.config import ModelConfig
from hexad_eeg.signal.windows import Preparation

DESIGN = 1
NETWORKS = ("cnn3d-gru", "conv-transformer", "cnn-lstm")


class EegConfig(ModelConfig):
    design: int = DESIGN
    method: Literal["linear", "wavelets", "cnn3d-gru", "conv-transformer", "spectra", "cnn-lstm"]
    preparation: Preparation
    labels: list[str]
    marks: list[str] = []  # the events that were its trials
    recentre: bool = False  # whether a run's trials are judged against each other
    slow: bool = False  # whether slow potentials are features
    cells: list[int] = []  # each channel's on the raster
    layers: int = 8  # of the transformer
    horizon: float = 0  # minutes before a seizure that count as leading up to it
    step: float = 1  # seconds between windows that slide
