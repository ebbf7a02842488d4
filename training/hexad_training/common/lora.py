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

UNSCORED = Report(model="", split="", metrics={}, baseline={}, baseline_method="", headline="")


def latest_revision(name: str) -> str:
    with loading(name):
        # The download lands in a folder that is named after the commit.
        return Path(hf_hub_download(name, "config.json")).parent.name


def named(name: str, usual: Pretrained) -> tuple[Pretrained, dict[str, bytes]]:
    """A model in `usual`'s place: pinned if on the hub, or else with its files for the bundle."""
    if name == usual.name:
        return usual, {}
    folder = Path(name).expanduser()
    if not folder.is_dir():
        revision = latest_revision(name)
        return Pretrained(role=usual.role, name=name, revision=revision, loader=usual.loader), {}
    network = Pretrained(role=usual.role, name=folder.resolve().name, loader=usual.loader)
    with TemporaryDirectory() as copy:
        for part in network.load_base(folder):  # saved again, so that no pickle is kept
            part.save_pretrained(copy)
        paths = filter(Path.is_file, Path(copy).iterdir())
        return network, {f"{usual.role}/base/{path.name}": path.read_bytes() for path in paths}


def trainable(
    network: Pretrained,
    model: Any,
    trainer: Trainer,
    rank: int,
    frozen: float = 0,
    whole: Sequence[str] = (),
) -> tuple[Pretrained, Any]:
    """The model with an adapter, unless it came with one, on all its linear layers but the
    lowest share `frozen` of them. The parts named in `whole` are trained in full."""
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
    weights = get_peft_model_state_dict(model, save_embedding_layers=False)
    return {network.adapter_file: save({name: x.half().cpu() for name, x in weights.items()})}


def draft_bundle(
    scratch: Path, task: str, config: dict[str, Any], files: Mapping[str, bytes]
) -> Bundle:
    """A model that is not finished, stored so that it runs exactly as it will once it is saved."""
    names = {"name": "draft", "task": task, "recipe": task}
    manifest = Manifest(**names, version=new_version(), config=config, report=UNSCORED)
    return Store([scratch]).save(manifest, files)
