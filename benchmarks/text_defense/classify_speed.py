"""text-classify against the same method and weights, batched on transformers in float32.

python -m benchmarks.text_defense.classify_speed MODEL LABELLED.jsonl [COUNT]

The peer is given our masks and our choice of fills, and runs all the copies of a text as one batch.
"""

import sys
import time

import numpy as np
import torch

from benchmarks.common import arguments
from hexad.files import Source
from hexad.models.loaded import Model
from hexad.models.store import Store
from hexad.records import json_records
from hexad_text_defense.classify.purifier import Purifier
from hexad_text_defense.runtime.networks import Network


class Stock(Network):
    """One padded batch, and the vocabulary head at every token, as transformers runs it."""

    def run(self, windows):
        ids, mask, _ = map(torch.tensor, self.arrays(windows))
        with torch.inference_mode():
            logits = self.model(input_ids=ids, attention_mask=mask).logits
        if self.info.mask is None:
            return list(logits.numpy())
        return [
            row[given == self.info.mask].numpy() for row, given in zip(logits, ids, strict=True)
        ]


def on_transformers(purifier: Purifier, bundle) -> None:
    networks = []
    for described in (purifier.config.filler, purifier.config.classifier):
        model, tokenizer = described.load(bundle)
        networks.append(Stock.on_torch(described, model, tokenizer, "cpu"))
        networks[-1].model = model
    purifier.filler.network, purifier.classifier = networks


def main(name: str, path: str, count: int = 100) -> None:
    bundle = Store().open(name)
    rows = [record.fields for record in json_records(Source.of(path))]
    rows = rows[:: max(len(rows) // count, 1)][:count]
    model = Model(bundle)
    task, truth = model.task, [model.task.labels[row["label"]] for row in rows]
    inputs = [task.input(text=row.get("perturbed") or row["text"]) for row in rows]

    def timed(stop: str, size: int) -> tuple[float, np.ndarray, float]:
        task.predict([task.input(**task.example)], task.options(), int)
        start, found = time.perf_counter(), []
        for first in range(0, len(inputs), size):
            found += task.predict(inputs[first : first + size], task.options(stop=stop), int)
        speed = len(inputs) / (time.perf_counter() - start)
        copies = np.mean([sum(x.votes.values()) for x in found])
        return speed, np.array([x.label for x in found]), copies

    results = {f"Hexad, stop={stop}": timed(stop, 50) for stop in ("clear", "settled", "never")}
    on_transformers(task.purifier, bundle)
    peer = results["transformers"] = timed("never", 1)
    for way, (speed, labels, copies) in results.items():
        print(
            f"{way:22}{speed:7.2f} texts/s {speed / peer[0]:5.1f} times {copies:5.1f} copies  "
            f"accuracy {np.mean(labels == truth):.3f}  as the peer {np.mean(labels == peer[1]):.3f}"
        )


if __name__ == "__main__":
    main(*arguments()[:2], *map(int, sys.argv[3:]))
