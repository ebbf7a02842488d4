"""The pretrained networks that a model starts from, and their adapters."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from peft import get_peft_model_state_dict
from safetensors.torch import save
from torch import nn

from hexad.pretrained import Adapter, Pretrained, loading
from hexad_training.fitting import Trainer

RANK = 4  # both adapters together stay under 5 MB
ENCODER = Pretrained(
    role="encoder",
    name="FacebookAI/roberta-base",
    revision="e2da8e2f811d1448a5b465c236feacd80ffbac7b",
    loader="AutoModel",
    changes={"add_pooling_layer": False},
)
SUMMARISER = Pretrained(
    role="summariser",
    name="google/flan-t5-base",
    revision="7bcac572ce56db69c1ea7c8af255c5d7c9672fc2",
    loader="AutoModelForSeq2SeqLM",
)
EMBEDDER = Pretrained(
    role="embedder",
    name="sentence-transformers/all-MiniLM-L6-v2",
    revision="1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    loader="AutoModel",
)
WHISPER = Pretrained(
    role="whisper",
    name="openai/whisper-small",
    revision="973afd24965f72e36ca33b3055d56a652f456b4d",
    loader="AutoModelForSpeechSeq2Seq",
)


def named(name: str, usual: Pretrained) -> tuple[Pretrained, dict[str, bytes]]:
    """A model in `usual`'s place: pinned if on the hub, or else with its files for the bundle."""
    if name == usual.name:
        return usual, {}
    folder = Path(name).expanduser()
    if not folder.is_dir():
        with loading(name):
            # The download lands in a folder that is named after the commit.
            revision = Path(hf_hub_download(name, "config.json")).parent.name
        return Pretrained(role=usual.role, name=name, revision=revision, loader=usual.loader), {}
    network = Pretrained(role=usual.role, name=folder.resolve().name, loader=usual.loader)
    with TemporaryDirectory() as copy:
        for part in network.load_base(folder):  # saved again, so that no pickle is kept
            part.save_pretrained(copy)
        paths = filter(Path.is_file, Path(copy).iterdir())
        return network, {f"{usual.role}/base/{path.name}": path.read_bytes() for path in paths}


def trainable(network: Pretrained, model: Any, trainer: Trainer) -> tuple[Pretrained, Any]:
    """The model with an adapter on its linear layers, unless it came with one."""
    torch.manual_seed(trainer.seed)
    if not network.adapter:
        linear = (name for name, part in model.named_modules() if isinstance(part, nn.Linear))
        modules = sorted({name.rpartition(".")[2] for name in linear} - {"lm_head"})
        adapter = Adapter(rank=RANK, alpha=2 * RANK, modules=modules)
        network, model = network.model_copy(update={"adapter": adapter}), adapter.attach(model)
    if trainer.has_bfloat16:  # or autocast would convert the frozen weights at every step
        for weight in model.parameters():
            weight.data = weight.data if weight.requires_grad else weight.data.bfloat16()
    return network, model


def adapter_file(network: Pretrained, model: Any) -> dict[str, bytes]:
    weights = get_peft_model_state_dict(model, save_embedding_layers=False)
    return {network.adapter_file: save({name: x.half().cpu() for name, x in weights.items()})}
