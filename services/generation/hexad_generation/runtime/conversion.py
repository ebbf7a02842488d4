"""Convert a network once: export it to ONNX with its cache as inputs, in 8 bits, and check it."""

import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from torch import nn
from transformers import Conv1D

from hexad.models.conversion import GRAPH, NETWORK_INFO, TOKENIZER, fall_back, opened
from hexad_generation.runtime import networks
from hexad_generation.runtime.attention import Cached
from hexad_generation.runtime.networks import OnnxNetwork, Shape
from hexad_generation.runtime.probing import drift, outputs_of, probe

BLOCK = 32  # weights and activations have a scale for each block, and never one for a batch


def convert(folder: Path, bundle_folder: str, described: str) -> None:
    logging.disable(logging.WARNING)  # the quantiser logs every node
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    network, bundle = opened(bundle_folder, described)
    module, tokenizer, info, ids, expected = probe(network, bundle)
    tokenizer.save(str(folder / TOKENIZER))
    if info.shape and not _exports(module, info.shape, folder, ids, expected):
        fall_back(network, folder)
    (folder / NETWORK_INFO).write_text(info.model_dump_json())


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
        full = str(Path(scratch, GRAPH))
        try:
            torch.onnx.export(
                module, example, full, dynamo=False, input_names=names, dynamic_axes=axes
            )
        except torch.onnx.OnnxExporterError:  # an operation that ONNX lacks
            return False
        quantiser = MatMulNBitsQuantizer(full, 8, BLOCK, is_symmetric=True, accuracy_level=4)
        quantiser.process()
        quantiser.model.save_model_to_file(str(folder / GRAPH), True)
    del quantiser
    fast = outputs_of(OnnxNetwork(shape, folder, 1), ids, causal=not module.head)
    return drift(fast, expected) < 0.1


def _use_linear_layers(module: nn.Module) -> None:
    """GPT-2's own layers export as Gemm, which the quantiser passes over."""
    for name, part in list(module.named_modules()):
        if isinstance(part, Conv1D):
            linear = nn.Linear(part.nx, part.nf)
            linear.weight, linear.bias = nn.Parameter(part.weight.T.contiguous()), part.bias
            module.set_submodule(name, linear)
