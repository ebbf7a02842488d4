"""The pretrained networks that a model starts from, and their adapters."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from peft import get_peft_model_state_dict
from safetensors.torch import save
from torch import nn

from hexad.models.pretrained import Adapter, Pretrained, loading
from hexad.models.store import Bundle, Manifest, Report, Store, new_version
from hexad_training.common.trainer import Trainer

EMPTY_REPORT = Report(model="", split="", metrics={}, baseline={}, baseline_method="", headline="")


def latest_revision(name: str) -> str:
    """Return the commit hash of a hub model's main branch."""
    with loading(name):
        # The download lands in a folder that is named after the commit.
        return Path(hf_hub_download(name, "config.json")).parent.name


def named(name: str, default: Pretrained) -> tuple[Pretrained, dict[str, bytes]]:
    """Resolve a hub name or a folder to replace `default`; return it and any files to bundle.

    A hub model is pinned to its latest commit, and a folder is copied.
    """
    if name == default.name:
        return default, {}
    folder = Path(name).expanduser()
    if not folder.is_dir():
        revision = latest_revision(name)
        return Pretrained(
            role=default.role, name=name, revision=revision, loader=default.loader
        ), {}
    network = Pretrained(role=default.role, name=folder.resolve().name, loader=default.loader)
    with TemporaryDirectory() as copy:
        for part in network.load_base(folder):  # saved again, so that no pickle is kept
            part.save_pretrained(copy)
        paths = filter(Path.is_file, Path(copy).iterdir())
        return network, {f"{default.role}/base/{path.name}": path.read_bytes() for path in paths}


def trainable(
    network: Pretrained,
    model: Any,
    trainer: Trainer,
    rank: int,
    frozen: float = 0,
    whole: Sequence[str] = (),
) -> tuple[Pretrained, Any]:
    """Attach a LoRA adapter, unless the model has one; return the updated description and model.

    It covers the linear layers but for the lowest fraction `frozen`. The modules named in `whole`
    are trained in full.
    """
    torch.manual_seed(trainer.seed)
    if not network.adapter:
        vocabulary = model.get_output_embeddings()  # it shares its weights with the input's
        linear = [
            name
            for name, part in model.named_modules()
            if isinstance(part, nn.Linear) and part is not vocabulary
            if not set(name.split(".")) & set(whole)
        ]
        kinds = sorted({name.rpartition(".")[2] for name in linear})
        modules = linear[round(frozen * len(linear)) :] if frozen else kinds
        adapter = Adapter(rank=rank, alpha=2 * rank, modules=modules, whole=list(whole))
        network, model = network.model_copy(update={"adapter": adapter}), adapter.attach(model)
    if trainer.has_bfloat16:  # or autocast would convert the frozen weights at every step
        for weight in model.parameters():
            weight.data = weight.data if weight.requires_grad else weight.data.bfloat16()
    return network, model


def adapter_file(network: Pretrained, model: Any) -> dict[str, bytes]:
    """Return the adapter's weights, in half precision, as a bundle's file."""
    weights = get_peft_model_state_dict(model, save_embedding_layers=False)
    return {network.adapter_file: save({name: x.half().cpu() for name, x in weights.items()})}


def draft_bundle(
    scratch: Path, task: str, config: dict[str, Any], files: Mapping[str, bytes]
) -> Bundle:
    """Store an unfinished model in `scratch`, so that it is scored exactly as it will be served."""
    names = {"name": "draft", "task": task, "recipe": task}
    manifest = Manifest(**names, version=new_version(), config=config, report=EMPTY_REPORT)
    return Store([scratch]).save(manifest, files)
