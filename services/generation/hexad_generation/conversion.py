"""Convert a network once: export it to ONNX with its cache as inputs, in 8 bits, and check it."""

import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from torch import nn
from transformers.pytorch_utils import Conv1D

from hexad.errors import BadInput
from hexad.pretrained import Pretrained
from hexad.progress import say
from hexad.store import Bundle
from hexad_generation import networks
from hexad_generation.attention import Cached, context_of, load_head
from hexad_generation.networks import Facts, Network, OnnxNetwork, Shape, TorchNetwork

SAMPLE = "The launch was delayed, because the wind had risen in the night."
BLOCK = 32  # weights and activations have a scale for each block, and never one for a batch


def convert(folder: Path, bundle_folder: str, described: str) -> None:
    logging.disable(logging.WARNING)  # the quantiser logs every node
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    network, bundle = Pretrained.model_validate_json(described), Bundle.open(Path(bundle_folder))
    model, tokenizer = network.load(bundle)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise BadInput(f"{network.name} has no tokenizer.json; choose a model that has")
    tokenizer.backend_tokenizer.save(str(folder / networks.TOKENIZER))
    head, ids = load_head(network, bundle), np.array([tokenizer.encode(SAMPLE)])
    stock = model(torch.tensor(ids))
    expected = (head(stock.last_hidden_state) if head else stock.logits).numpy()
    facts = Facts(shape=None, context=context_of(model))
    if not head:
        ends = [tokenizer.eos_token_id, model.generation_config.eos_token_id]
        facts.ends = sorted({int(x) for end in ends if end is not None for x in np.ravel(end)})
        facts.pieces = _pieces(tokenizer, expected.shape[-1])

    module = Cached(model, head).eval()
    try:
        shape = module.shape()
        exact = _outputs(TorchNetwork(shape, module, "cpu"), ids, causal=not head)
        facts.shape = shape if _drift(exact, expected) < 1e-3 else None
    except (RuntimeError, TypeError, ValueError, AttributeError, IndexError):
        pass  # an architecture with attention of its own, such as BLOOM's; told just below
    if not facts.shape and head:
        raise BadInput(f"{network.name} cannot be the encoder; choose one like BERT or RoBERTa")
    if not facts.shape:
        say(f"hexad: {network.name} does not convert, so it will run on Torch and unbatched")
    elif not _exports(module, shape, folder, ids, expected):
        say(f"hexad: {network.name} does not hold up in 8-bit ONNX, so it will run on Torch")
        for path in folder.glob(f"{networks.GRAPH}*"):
            path.unlink()
    (folder / networks.FACTS).write_text(facts.model_dump_json())


def _pieces(tokenizer: Any, count: int) -> list[str]:
    """Decoded after another token, since some tokenizers drop a text's first space."""
    backend = tokenizer.backend_tokenizer
    before = backend.encode("a", add_special_tokens=False).ids
    texts = backend.decode_batch([[*before, token] for token in range(count)])
    return [text.removeprefix(backend.decode(before)) for text in texts]


def _outputs(network: Network, ids: np.ndarray, *, causal: bool) -> np.ndarray:
    """A language model is given half the text through its cache, so that this is checked too."""
    count = ids.shape[1]
    half, every = count // 2 if causal else count, np.arange(count)
    sees = np.tri(count, dtype=bool)[None] | (not causal)
    unseen = np.pad(sees[:, :half, :half], [(0, 0), (0, 0), (1, 0)])
    first, past = network(
        ids[:, :half], every[None, :half], unseen, every[:half], network.cache(1, 1)
    )
    if not causal:
        return first
    second, _ = network(ids[:, half:], every[None, half:], sees[:, half:], every[:-half], past)
    return np.concatenate([first, second], 1)


def _drift(outputs: np.ndarray, expected: np.ndarray) -> float:
    """The usual error against the outputs' own spread. An even shift is no error."""
    return float(np.median((outputs - expected).std(-1) / expected.std(-1)))


def _exports(
    module: Cached, shape: Shape, folder: Path, ids: np.ndarray, expected: np.ndarray
) -> bool:
    table = module.embed(torch.arange(module.model.get_input_embeddings().num_embeddings))
    np.save(folder / networks.EMBEDDINGS, table.half().numpy())
    _use_linear_layers(module)
    past = [torch.zeros(2, shape.heads, 5, shape.width) for _ in range(shape.parts)]
    positions = torch.arange(3).repeat(2, 1)
    example = (table[positions], positions, torch.zeros(2, 1, 3, 8), positions[0, :2], *past)
    del table
    names = [*networks.INPUTS, *(f"past{index}" for index in range(shape.parts))]
    axes = {name: {0: "rows", 2: "slots"} for name in names} | {
        "vectors": {0: "rows", 1: "tokens"},
        "positions": {0: "rows", 1: "tokens"},
        "mask": {0: "rows", 2: "tokens", 3: "seen"},
        "wanted": {0: "wanted"},
    }
    with TemporaryDirectory(dir=folder) as scratch:
        full = str(Path(scratch, networks.GRAPH))
        try:
            torch.onnx.export(
                module, example, full, dynamo=False, input_names=names, dynamic_axes=axes
            )
        except RuntimeError:  # an operation that ONNX lacks
            return False
        quantiser = MatMulNBitsQuantizer(full, 8, BLOCK, is_symmetric=True, accuracy_level=4)
        quantiser.process()
        quantiser.model.save_model_to_file(str(folder / networks.GRAPH), True)
    del quantiser
    fast = _outputs(OnnxNetwork(shape, folder, 1), ids, causal=not module.head)
    return _drift(fast, expected) < 0.1


def _use_linear_layers(module: nn.Module) -> None:
    """GPT-2's own layers export as Gemm, which the quantiser passes over."""
    for name, part in list(module.named_modules()):
        if isinstance(part, Conv1D):
            linear = nn.Linear(part.nx, part.nf)
            linear.weight, linear.bias = nn.Parameter(part.weight.T.contiguous()), part.bias
            module.set_submodule(name, linear)
