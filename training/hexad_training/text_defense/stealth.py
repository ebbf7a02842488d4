"""How well paraphrases pass for the rows that they replace."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hexad_text_defense.runtime.networks import Network
from hexad_training.common.perplexity import perplexity_on
from hexad_training.summarize.bases import EMBEDDER

MOST_ROWS = 300


class Stealth:
    """The perplexity of paraphrases and of their originals, and the cosine between the two."""

    def __init__(self, originals: Sequence[str], paraphrases: Sequence[str], device: str) -> None:
        # Evenly spaced, since the rows that keep their label come first.
        self.rows = list(range(0, len(originals), -(-len(originals) // MOST_ROWS)))
        before, after = ([texts[row] for row in self.rows] for texts in (originals, paraphrases))
        encoder, perplexity = EMBEDDER.model_copy(update={"role": "encoder"}), perplexity_on(device)
        network = Network.on_torch(encoder, *encoder.load_base(Path()), device)
        first, second = network.means(before)[:, 1], network.means(after)[:, 1]
        lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
        self.scores = {
            "perplexity": np.array([*map(perplexity, after)]),
            "perplexity_of_originals": np.array([*map(perplexity, before)]),
            "similarity": (first * second).sum(1) / lengths,
        }

    def of(self, kept: np.ndarray) -> dict[str, float]:
        """Medians over the paraphrases that were kept, or 0 if none was."""
        some = kept[self.rows]
        return {key: np.median(x[some]) if some.any() else 0 for key, x in self.scores.items()}
