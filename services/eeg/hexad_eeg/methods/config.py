"""The config that an EEG model's manifest stores."""

from typing import Literal

from hexad.models.config import ModelConfig
from hexad_eeg.signal.windows import Preprocessing

DESIGN = 2
NETWORKS = ("cnn3d-gru", "conv-transformer", "cnn-lstm")


class EegConfig(ModelConfig):
    """A model's method, its preprocessing and its classes."""

    migrations = {1: lambda config: config}  # the newer fields' defaults are how it behaved

    design: int = DESIGN
    method: Literal["linear", "wavelets", "cnn3d-gru", "conv-transformer", "spectra", "cnn-lstm"]
    preparation: Preprocessing
    labels: list[str]
    marks: list[str] = []  # the event markers that it was trained on
    recentre: bool = False  # whether each run is re-centred on its own mean covariance
    slow: bool = False  # whether slow potentials are features
    cells: list[int] = []  # each channel's cell in the scalp raster
    layers: int = 8  # of the transformer
    horizon: float = 0  # minutes before a seizure that are preictal
    step: float = 1  # seconds between windows that slide
    lead: float = 0  # minutes before a seizure by which an alarm must have sounded to count
    gain_free: bool = False  # whether spectra leave out each channel's amplitude
    screens: list[str] = []  # the tests of `screening` that its training data passed
    people: list[str] = []  # whom it was trained on, where the files named them
    caps: list[str] = []  # parts of its bundle: models for fewer channels
    notes: list[str] = []  # that go with each of its results
