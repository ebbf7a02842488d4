"""Convert a network once: export it to ONNX, in 8 bits, and check it against Torch."""

import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from hexad.errors import Unavailable
from hexad.models.conversion import GRAPH, NETWORK_INFO, TOKENIZER, fall_back, opened
from hexad.models.quantising import quantise
from hexad.runtime import onnx_graph
from hexad_text_defense.runtime.networks import Network
from hexad_text_defense.runtime.torch_networks import module_of

SAMPLES = (
    "The launch was delayed, because the wind had risen in the night.",
    "Dull, and far too long.",
    "Shares rose after the club won its third match, and the crowd could not have been happier.",
    "A warm and funny story, with a cast that clearly loves it.",
    "i ca n't say why (or how) it cost $1,200 - but NASA's new software is the worst!",
    "Talks between the two governments broke down on Monday.",
)
MOST_DRIFT = 0.2  # the error against the outputs' own spread


def convert(folder: Path, bundle_folder: str, described: str) -> None:
    warnings.simplefilter("ignore")
    network, bundle = opened(bundle_folder, described)
    model, tokenizer = network.load(bundle)
    model.set_attn_implementation("eager")  # it exports with the fewest steps
    slow = Network.on_torch(network, model, tokenizer, "cpu")
    slow.tokenizer.save(str(folder / TOKENIZER))
    (folder / NETWORK_INFO).write_text(slow.info.model_dump_json())
    masks = [] if slow.info.mask is None else [slow.info.mask]
    windows = [slow.windows([*ids[:2], *masks, *ids[3:]])[0] for ids in slow.encode(SAMPLES)]
    expected, path = np.array(slow.run(windows)), folder / GRAPH
    try:
        _export(module_of(network, model), slow.arrays(windows[::2]), path)
        fast = Network(onnx_graph(str(path), 1), slow.tokenizer, slow.info, 1)
        drift = (np.array(fast.run(windows)) - expected).std() / expected.std()
    except torch.onnx.OnnxExporterError:  # an operation that ONNX lacks
        drift = np.inf
    except Exception as error:  # it may pass, as a lack of memory or disk does, so it is not stored
        raise Unavailable(f"converting {network.name} failed ({type(error).__name__})") from error
    if not drift < MOST_DRIFT:
        fall_back(network, folder)


def _export(module: torch.nn.Module, example: tuple[np.ndarray, ...], path: Path) -> None:
    axes = {"ids": {0: "rows", 1: "tokens"}, "mask": {0: "rows", 1: "tokens"}, "wanted": {0: "n"}}
    with torch.no_grad():
        torch.onnx.export(
            module.eval(),
            tuple(map(torch.tensor, example)),
            path,
            dynamo=False,
            opset_version=20,
            input_names=list(axes),
            dynamic_axes=axes,
        )
    model = onnx.load(path)
    quantise(model, dict(zip(axes, example, strict=True)))
    onnx.save(model, path)
