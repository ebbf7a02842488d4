"""Load a network, and find out by trying it whether it can use our attention."""

from typing import Any, NamedTuple

import numpy as np
import torch
from tokenizers import Tokenizer

from hexad.errors import BadInput
from hexad.models.pretrained import Pretrained
from hexad.models.store import Bundle
from hexad.progress import say
from hexad.runtime.device import Placement
from hexad_generation.runtime.attention import Cached, context_length, load_head
from hexad_generation.runtime.layers import keep_as_stored
from hexad_generation.runtime.networks import Network, NetworkInfo
from hexad_generation.runtime.torch_networks import TorchNetwork

SAMPLE = "The launch was delayed, because the wind had risen in the night."


class ProbeResult(NamedTuple):
    """A loaded network, with a sample input and its reference outputs."""

    module: Cached
    tokenizer: Tokenizer
    info: NetworkInfo
    ids: np.ndarray  # of the sample
    expected: np.ndarray  # transformers' own outputs for it


@torch.no_grad()
def probe(network: Pretrained, bundle: Bundle, *, as_stored: bool = False) -> ProbeResult:
    """Load a network, and check our attention against transformers' own on a sample.

    `as_stored` is for conversion: it is slow, but does not widen the weights to float32.
    """
    dtype = "auto" if as_stored and not network.adapter else "float32"
    model, tokenizer = network.load(bundle, dtype=dtype)
    if as_stored:
        keep_as_stored(model)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise BadInput(f"{network.name} has no tokenizer.json; choose a model that has")
    head, ids = load_head(network, bundle), np.array([tokenizer.encode(SAMPLE)])
    reference = model(torch.tensor(ids))
    expected = (head(reference.last_hidden_state) if head else reference.logits).numpy()
    info = NetworkInfo(shape=None, context=context_length(model))
    if not head:
        ends = [tokenizer.eos_token_id, model.generation_config.eos_token_id]
        info.ends = sorted({int(x) for end in ends if end is not None for x in np.ravel(end)})
        info.pieces = _pieces(tokenizer, expected.shape[-1])
        if tokenizer.chat_template:
            info.chat_template = tokenizer.get_chat_template()
            info.named_tokens = {k: str(x) for k, x in tokenizer.special_tokens_map.items()}

    module = Cached(model, head).eval()
    try:
        shape = module.shape()
        full_precision = outputs_of(
            TorchNetwork(shape, module, Placement("cpu")), ids, causal=not head
        )
        info.shape = shape if drift(full_precision, expected) < 1e-3 else None
    except (RuntimeError, TypeError, ValueError, AttributeError, IndexError):
        pass  # an architecture with attention of its own, such as BLOOM's; told just below
    if not info.shape and head:
        raise BadInput(f"{network.name} cannot be the encoder; choose one like BERT or RoBERTa")
    if not info.shape:
        say(f"hexad: {network.name} does not convert, so it will run on Torch and unbatched")
    return ProbeResult(module, tokenizer.backend_tokenizer, info, ids, expected)


def _pieces(tokenizer: Any, count: int) -> list[str]:
    """Decoded after another token, since some tokenizers drop a text's first space."""
    backend = tokenizer.backend_tokenizer
    before = backend.encode("a", add_special_tokens=False).ids
    texts = backend.decode_batch([[*before, token] for token in range(count)])
    return [text.removeprefix(backend.decode(before)) for text in texts]


def outputs_of(network: Network, ids: np.ndarray, *, causal: bool) -> np.ndarray:
    """Run `ids`, [1, token]. A causal model gets half through its cache, which checks that too."""
    count = ids.shape[1]
    half, every = count // 2 if causal else count, np.arange(count)
    attends = np.tri(count, dtype=bool)[None] | (not causal)
    first_mask = np.pad(attends[:, :half, :half], [(0, 0), (0, 0), (1, 0)])
    first, past = network(
        ids[:, :half], every[None, :half], first_mask, every[:half], network.cache(1, 1)
    )
    if not causal:
        return first
    second, _ = network(ids[:, half:], every[None, half:], attends[:, half:], every[:-half], past)
    return np.concatenate([first, second], 1)


def drift(outputs: np.ndarray, expected: np.ndarray) -> float:
    """Return the median error over the outputs' standard deviation, ignoring a constant shift."""
    return float(np.median((outputs - expected).std(-1) / expected.std(-1)))
