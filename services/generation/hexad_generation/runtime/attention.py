"""A transformers model as a plain function, with its key-value cache among the arguments.

Attention is swapped for our own, which reads the cache where it lies. The stock one copies all of
it twice at every token.
"""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch
from safetensors.torch import load
from torch import Tensor, nn
from transformers import AttentionInterface

from hexad.models.pretrained import Pretrained, first_position
from hexad.models.store import Bundle
from hexad_generation.config import HEAD_FILE
from hexad_generation.runtime.networks import Shape

NAME = "hexad"


@dataclass
class _Call:
    mask: Tensor
    past: tuple[Tensor, ...]  # keys, then values, for each layer
    new_cache: list[Tensor] = field(default_factory=list)


_call: ContextVar[_Call] = ContextVar("call")


def _attend(
    _: nn.Module, query: Tensor, key: Tensor, value: Tensor, *__: Any, **kwargs: Any
) -> tuple[Tensor, None]:
    call = _call.get()
    past = call.past[len(call.new_cache) :][:2] or (key[:, :, :0], value[:, :, :0])
    call.new_cache += [key, value]
    # Sizes come from tensors that all layers share, so that ONNX Runtime works them out once.
    rows, _, count, slots = call.mask.shape  # type: ignore[assignment]
    heads, kv_heads, width = int(query.shape[1]), int(key.shape[1]), int(query.shape[3])
    query = (query * (kwargs.get("scaling") or width**-0.5)).reshape(rows, kv_heads, -1, width)
    scores = torch.cat([query @ past[0].transpose(2, 3), query @ key.transpose(2, 3)], 3)
    if cap := kwargs.get("softcap"):
        scores = (scores / cap).tanh() * cap
    weights = (scores + call.mask.repeat(1, 1, heads // kv_heads, 1)).softmax(3)
    attended = weights[..., : slots - count] @ past[1] + weights[..., slots - count :] @ value
    return attended.reshape(rows, heads, count, width).transpose(1, 2).contiguous(), None


AttentionInterface.register(NAME, _attend)


def context_length(model: Any) -> int:
    """Return a model's context in tokens, capped at any sliding window, which we do not apply."""
    limits = (getattr(model.config, x, None) for x in ("max_position_embeddings", "sliding_window"))
    return min(filter(None, limits), default=2**20) - first_position(model)


class Cached(nn.Module):
    """An encoder with its `head`, or a causal language model, with its cache as inputs."""

    def __init__(self, model: Any, head: nn.Module | None) -> None:
        super().__init__()
        self.model, self.head, self.first = model, head, first_position(model)
        model.set_attn_implementation(NAME)

    def forward(
        self, vectors: Tensor, positions: Tensor, mask: Tensor, wanted: Tensor, *past: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the outputs at the `wanted` tokens, and every token's keys and values.

        `vectors` are embeddings, [row, token, width], and `mask` is additive,
        [row, 1, token, slots + tokens].
        """
        token = _call.set(call := _Call(mask, past))
        kwargs = {"inputs_embeds": vectors, "position_ids": positions + self.first}
        try:
            if self.head:
                outputs = self.head(self.model(**kwargs).last_hidden_state[:, wanted])
            else:
                outputs = self.model(**kwargs, use_cache=False, logits_to_keep=wanted).logits
        finally:
            _call.reset(token)
        return outputs, torch.stack(call.new_cache)

    def embed(self, ids: Tensor) -> Tensor:
        """Return the input embeddings of token ids."""
        return self.model.get_input_embeddings()(ids)

    @torch.inference_mode()
    def shape(self) -> Shape:
        """Find the cache's dimensions by running one token."""
        one = torch.zeros(1, 1, dtype=torch.long)
        _, new_cache = self(self.embed(one), one, torch.zeros(1, 1, 1, 1), one[0])
        parts, _, heads, _, width = new_cache.shape
        return Shape(parts=parts, heads=heads, width=width)


def load_head(network: Pretrained, bundle: Bundle) -> nn.Linear | None:
    """Return the parser's output layer, or None for a language model."""
    if HEAD_FILE not in network.files(bundle):
        return None
    weights = load(bundle.read(HEAD_FILE))
    head = nn.Linear(weights["weight"].shape[1], len(weights["bias"]))
    head.load_state_dict(weights)
    return head
