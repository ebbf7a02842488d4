"""The networks as Torch modules with one signature, which a GPU runs and a CPU has exported."""

from typing import Any

import torch
from torch import Tensor, nn

from hexad.errors import BadInput
from hexad.models.pretrained import Pretrained, first_position
from hexad_text_defense.runtime.info import NetworkInfo

LONGEST = 512  # tokens at once; past this attention costs more than it brings
STYLE_LAYER = 4  # low layers hold wording and word order, and the last one holds meaning


class Scoring(nn.Module):
    """A classifier's logits. `mask` is 0 at padding; `wanted` counts tokens across the rows."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, mask: Tensor, wanted: Tensor) -> Tensor:
        """[text, label] logits, from [text, token] ids and their attention mask."""
        return self.model(input_ids=ids, attention_mask=mask).logits


class Filling(Scoring):
    """Logits over the vocabulary, whose head is half of the cost, at the wanted tokens alone."""

    def forward(self, ids: Tensor, mask: Tensor, wanted: Tensor) -> Tensor:
        """[mask, vocabulary] logits at the `wanted` positions of the flattened tokens."""

        def narrow(_module: object, _inputs: object, output: Any) -> None:
            output.last_hidden_state = output.last_hidden_state.flatten(0, 1)[wanted][None]

        with self.model.base_model.register_forward_hook(narrow):
            return super().forward(ids, mask, wanted)[0]


class Embedding(Scoring):
    """The tokens' mean vector in a low layer, and in the last."""

    def forward(self, ids: Tensor, mask: Tensor, wanted: Tensor) -> Tensor:
        """Each text's mean token vector in a lower layer (style) and in the last (meaning)."""
        layers = self.model(ids, attention_mask=mask, output_hidden_states=True).hidden_states
        share = (mask / mask.sum(1, keepdim=True))[..., None]
        chosen = layers[min(STYLE_LAYER, len(layers) // 2)], layers[-1]
        return torch.stack([(layer * share).sum(1) for layer in chosen], 1)


def module_of(network: Pretrained, model: Any) -> nn.Module:
    """The module for the network's role."""
    return {"classifier": Scoring, "filler": Filling, "encoder": Embedding}[network.role](model)


def info_of(network: Pretrained, model: Any, tokenizer: Any) -> NetworkInfo:
    """What running needs of a model. It also turns off the tokenizer's padding and truncation."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise BadInput(f"{network.name} has no tokenizer.json; choose a model that has")
    backend, config = tokenizer.backend_tokenizer, model.config
    backend.no_padding()
    backend.no_truncation()
    sample = backend.encode("a")
    inner = [index for index, sequence in enumerate(sample.sequence_ids) if sequence is not None]
    before, after = sample.ids[: inner[0]], sample.ids[inner[-1] + 1 :]
    positions = max(getattr(config, "max_position_embeddings", LONGEST), 0) or LONGEST
    longest = min(positions - first_position(model.base_model), LONGEST)
    info = NetworkInfo(before=before, after=after, pad=config.pad_token_id, longest=longest)
    if network.role == "filler":
        info.mask = tokenizer.mask_token_id
        # Decoded after another token, a piece that starts a word brings its space.
        start = sample.ids[inner[0] : inner[-1] + 1]
        texts = backend.decode_batch([[*start, x] for x in range(backend.get_vocab_size())])
        pieces = (text.split(" ") for text in texts)
        info.words = {x: p[1] for x, p in enumerate(pieces) if len(p) == 2 and p[1].isalpha()}
    return info
