"""The shapes of the window classifiers' inputs."""

from typing import Any

import numpy as np

from hexad.schema import Schema

SPAN = 400  # the bases that the network reads; the scanner reads them all
# Distances into the intron. The best site of each kind between two of them is one feature.
BANDS = np.array([-200, -150, -110, -75, -45, -20, -7, 0, 1, 8, 21, 40, 56, 76, 111, 151])


class Shape(Schema):
    """How SimCSP's encoder tokenises a window, and its architecture."""

    length: int  # the bases that it reads
    word: int  # bases in a token, each a base after the last; 0 leaves the cutting to the tokenizer
    pad: int
    mask: int
    encoder: dict[str, Any]  # its configuration in transformers
