"""BERTScore (Zhang et al. 2020): F1 of greedily matched token vectors, unweighted and unscaled."""

from pathlib import Path

import numpy as np

from hexad_summarize.networks import encode_with
from hexad_training.summarize.bases import ENCODER
from hexad_training.summarize.metrics import Similarity

LAYER = 10  # the one that its authors chose for roberta-base
LONGEST = 512


def bertscore(device: str) -> Similarity:
    lower = ENCODER.model_copy(update={"changes": ENCODER.changes | {"num_hidden_layers": LAYER}})
    model, tokenizer = lower.load_base(Path())
    encode = encode_with(model.to(device))

    def vectors(text: str) -> np.ndarray:
        given = tokenizer(
            f" {text}", max_length=LONGEST, truncation=True, return_overflowing_tokens=True
        )
        found = np.concatenate([each[1:-1] for each in encode(given.input_ids)])
        return found / np.linalg.norm(found, axis=1, keepdims=True)

    def score(reference: str, summary: str) -> float:
        alike = vectors(reference) @ vectors(summary).T
        recall, precision = alike.max(1).mean(), alike.max(0).mean()
        return float(2 * precision * recall / (precision + recall))

    return score
