"""SimCSP: a nucleotide BERT whose [CLS] vector is classified."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from hexad.errors import needs
from hexad.models.store import Bundle
from hexad.runtime import Graph, cores, in_batches, load_graphs
from hexad_splice import dna
from hexad_splice.dna import Codes, Floats, Ints
from hexad_splice.window.candidate import resized
from hexad_splice.window.config import Shape

TOKENIZER = "tokenizer.json"
TOKEN_BYTES = 40e3  # of a GPU's memory, in a network of SpliceBERT's size


def token_ids(tokenizer: Tokenizer, shape: Shape, windows: Sequence[Codes]) -> Ints:
    """[window, token], with room for a token a base and the two marks around them."""
    texts = [dna.decode(row) for row in resized(windows, shape.length)]
    if shape.word:
        starts = range(shape.length - shape.word + 1)
        texts = [" ".join([text[at : at + shape.word] for at in starts]) for text in texts]
    ids = np.full((len(texts), shape.length + 2), shape.pad)
    for row, encoded in zip(ids, tokenizer.encode_batch_fast(texts), strict=True):
        row[: len(encoded)] = encoded.ids
    return ids


class Bert:
    """A loaded SimCSP classifier. Call it with windows of base codes."""

    def __init__(self, tokenizer: Tokenizer, shape: Shape, graph: Graph) -> None:
        self.tokenizer, self.shape, self.graph = tokenizer, shape, graph

    @classmethod
    def load(cls, bundle: Bundle, device: str) -> "Bert":
        """The classifier in `bundle`, on `device`."""
        shape = Shape.model_validate(bundle.manifest.config["bert"])

        def build() -> Any:
            from hexad_splice.window.networks import BertNetworks

            with needs("train"):  # the extra that has transformers
                return BertNetworks.of_shape(shape)

        row_bytes = shape.length * TOKEN_BYTES
        graphs = load_graphs(bundle, ["classifier"], build, device, cores(), row_bytes=row_bytes)
        return cls(Tokenizer.from_buffer(bundle.read(TOKENIZER)), shape, graphs["classifier"])

    def __call__(self, windows: Sequence[Codes]) -> tuple[Floats, Floats]:
        """Each window's log odds, and its embedding."""
        found = in_batches(self.graph, 16, token_ids(self.tokenizer, self.shape, windows))
        return found[:, 0], found[:, 1:]
