"""Convert a network once: export it to ONNX with its cache as inputs, in 8 bits, and check it."""

import gc
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from numpy.lib.format import write_array_header_1_0
from tokenizers import Tokenizer

from hexad.models.conversion import GRAPH, NETWORK_INFO, TOKENIZER, fall_back, opened
from hexad.models.quantising import Layer, quantise_layers
from hexad_generation.runtime import networks
from hexad_generation.runtime.attention import Cached
from hexad_generation.runtime.layers import WEIGHT, StoredLinear
from hexad_generation.runtime.networks import OnnxNetwork, Shape
from hexad_generation.runtime.probing import drift, outputs_of, probe

CALIBRATION = (
    "Shares rose 4% after the club won its third match, although nobody could say why. "
    '"We were lucky," said Dr. Okafor, who has run it since 2019. If you want a ticket, ask early! '
    "El río se desbordó porque llovió toda la semana, y los vecinos, que ya lo esperaban, "
    "salvaron sus muebles. ¿Quién pagará ahora las obras?"
)
ROTATION = 64  # channels. It cuts the outputs' error to under a half
MOST_DRIFT = 0.1
EMBEDDING_ROWS = 4096  # written at a time


def convert(folder: Path, bundle_folder: str, described: str) -> None:
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    network, bundle = opened(bundle_folder, described)
    module, tokenizer, info, ids, expected = probe(network, bundle, as_stored=True)
    tokenizer.save(str(folder / TOKENIZER))
    (folder / NETWORK_INFO).write_text(info.model_dump_json())
    if not info.shape:
        return
    causal, exported = not module.head, _export(module, tokenizer, info.shape, folder)
    del module
    gc.collect()  # the weights and their conversion are never in memory together
    fast = exported and OnnxNetwork(info.shape, folder, 1)
    if not fast or not drift(outputs_of(fast, ids, causal=causal), expected) < MOST_DRIFT:
        fall_back(network, folder)


def _export(module: Cached, tokenizer: Tokenizer, shape: Shape, folder: Path) -> bool:
    positions = torch.arange(3).repeat(2, 1)
    past = [torch.zeros(2, shape.heads, 5, shape.width) for _ in range(shape.parts)]
    example = (module.embed(positions), positions, torch.zeros(2, 1, 3, 8), positions[0, :2], *past)
    names = [*networks.INPUTS, *(f"past{index}" for index in range(shape.parts))]
    axes = {name: {0: "rows", 2: "slots"} for name in names} | {
        "vectors": {0: "rows", 1: "tokens"},
        "positions": {0: "rows", 1: "tokens"},
        "mask": {0: "rows", 2: "tokens", 3: "seen"},
        "wanted": {0: "wanted"},
    }
    path = folder / GRAPH
    try:
        torch.onnx.export(
            module,
            example,
            path,
            dynamo=False,
            opset_version=20,
            input_names=names,
            dynamic_axes=axes,
        )
    except torch.onnx.OnnxExporterError:  # an operation that ONNX lacks
        return False
    model, layers = onnx.load(path), _calibrated(module, tokenizer)
    nodes = model.graph.node
    named = {x.output[0]: layers[x.attribute[0].s.decode()] for x in nodes if x.op_type == WEIGHT}
    for index in reversed(range(len(nodes))):
        if nodes[index].op_type == WEIGHT:
            del nodes[index]
    quantise_layers(model, lambda _, weight: named.get(weight), folder / f"{GRAPH}.data")
    onnx.save(model, path)
    _save_embeddings(module, folder / networks.EMBEDDINGS)
    return True


def _calibrated(module: Cached, tokenizer: Tokenizer) -> dict[str, Layer]:
    """Each linear layer, with its inputs on a sample.

    A language model's first token is left out: as an attention sink, it is unlike any other.
    """
    ids = torch.tensor([tokenizer.encode(CALIBRATION).ids])
    every = torch.arange(ids.shape[1])
    hidden = (every > every[:, None]) & (not module.head)
    module(module.embed(ids), every[None], hidden[None, None] * float(networks.MASKED), every)
    first = 0 if module.head else 1
    return {
        x.name: Layer(x.columns, x.inputs.flatten(0, -2)[first:].numpy(), ROTATION)
        for x in module.modules()
        if isinstance(x, StoredLinear)
    }


def _save_embeddings(module: Cached, path: Path) -> None:
    ids = torch.arange(module.model.get_input_embeddings().num_embeddings)
    shape = (len(ids), module.embed(ids[:1]).shape[1])
    with path.open("wb") as file:
        write_array_header_1_0(file, {"descr": "<f2", "fortran_order": False, "shape": shape})
        for rows in torch.split(ids, EMBEDDING_ROWS):
            file.write(module.embed(rows).numpy().astype(np.dtype("<f2")).data)
