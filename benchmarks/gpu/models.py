"""The models that check.py runs: the shipped ones, and seeded random weights for the rest."""

import hashlib
import shutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import count, islice, product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import orjson

from hexad.errors import Unavailable
from hexad.models.pretrained import Pretrained, loading
from hexad.models.store import Bundle, Store
from hexad.runtime import WEIGHTS

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
_IDS = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
_ROBERTA = {"max_position_embeddings": 514, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
# Where each base's configuration differs from the defaults of its type.
ARCHITECTURES: dict[str, dict[str, Any]] = {
    "FacebookAI/roberta-base": {"model_type": "roberta", "vocab_size": 50265, **_ROBERTA},
    "FacebookAI/xlm-roberta-base": {"model_type": "xlm-roberta", "vocab_size": 250002, **_ROBERTA},
    "distilbert/distilbert-base-uncased": {"model_type": "distilbert"},
    "intfloat/e5-small-v2": {"model_type": "bert", "hidden_size": 384, "intermediate_size": 1536},
    "HuggingFaceTB/SmolLM2-360M": {
        "model_type": "llama",
        "vocab_size": 49152,
        "hidden_size": 960,
        "intermediate_size": 2560,
        "num_attention_heads": 15,
        "num_key_value_heads": 5,
        "max_position_embeddings": 8192,
        "rms_norm_eps": 1e-5,
        "rope_theta": 100000,
        "tie_word_embeddings": True,
    },
    "HuggingFaceTB/SmolLM3-3B": {"model_type": "smollm3", "rope_theta": 5000000},
    "google/flan-t5-base": {
        "model_type": "t5",
        "d_model": 768,
        "num_layers": 12,
        "num_heads": 12,
        "feed_forward_proj": "gated-gelu",
        "tie_word_embeddings": False,
        "decoder_start_token_id": 1,
    },
}
ARCHITECTURES["sentence-transformers/all-MiniLM-L6-v2"] = ARCHITECTURES["intfloat/e5-small-v2"] | {
    "num_hidden_layers": 6
}


class Models:
    """`notes` gathers which of the weights that were handed out are random."""

    def __init__(self, root: Path, scratch: Path, *, offline: bool) -> None:
        self._store = Store(sorted(root.glob("services/*/*/models")))
        self._examples, self._scratch, self._offline = root / "examples", scratch, offline
        self._numbers, self._failed = count(), set[str]()
        self.notes = set[str]()

    def shipped(self, name: str, *roles: str) -> Bundle:
        """`roles` are its pretrained networks that will run. If the hub cannot give one, a random
        base takes its place, under the shipped adapter."""
        bundle = self._store.open(name)
        config, copy = bundle.manifest.config, self._scratch / name
        for role in roles:
            described = config[role].get("network", config[role])
            network = Pretrained.model_validate(described)
            if not self._offline and self._on_hub(network):
                continue
            if not copy.exists():
                shutil.copytree(bundle.folder, copy)
            if not (base := copy / role / "base").exists():
                base.parent.mkdir(exist_ok=True)
                base.symlink_to(self._random_base(network))
            described["revision"], bundle = None, replace(bundle, folder=copy)
            cause = "--offline" if self._offline else "the hub did not give it"
            self.notes.add(f"seeded random weights for {network.name}: {cause}")
        return bundle

    def _on_hub(self, network: Pretrained) -> bool:
        if network.name not in self._failed:
            try:
                network.load_base(Path())
            except Unavailable:
                self._failed.add(network.name)
        return network.name not in self._failed

    def _random_base(self, network: Pretrained) -> Path:
        import torch

        folder = self._scratch / "bases" / network.name / network.loader
        if not folder.exists():
            torch.manual_seed(0)
            with loading(network.name) as transformers:
                config = transformers.AutoConfig.for_model(**ARCHITECTURES[network.name], **_IDS)
                model = getattr(transformers, network.loader).from_config(config)
                model.half().save_pretrained(folder)  # half the disk; it is loaded in float32
                self._tokenizer(config).save_pretrained(folder)
        return folder

    def _tokenizer(self, config: Any) -> Any:
        """Learned from the examples, and filled to the network's size with made-up words."""
        from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
        from transformers import PreTrainedTokenizerFast

        learned = Tokenizer(models.BPE())
        learned.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        learned.decoder = decoders.ByteLevel()
        if config.model_type not in ("llama", "smollm3"):
            learned.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(
            special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
        )
        kinds = ("text", "meetings", "discourse")
        learned.train(
            [str(x) for kind in kinds for x in (self._examples / kind).iterdir()], trainer
        )
        stored = orjson.loads(learned.to_str())
        known = stored["model"]["vocab"]
        words = ("Ġ" + "".join(letters) for letters in product(ascii_lowercase, repeat=4))
        for word in islice((x for x in words if x not in known), config.vocab_size - len(known)):
            known[word] = len(known)
        names = ("bos_token", "pad_token", "eos_token", "unk_token", "mask_token")
        return PreTrainedTokenizerFast(
            tokenizer_object=Tokenizer.from_str(orjson.dumps(stored).decode()),
            **dict(zip(names, SPECIAL, strict=True)),
        )

    def untrained(
        self, config: dict[str, Any], build: Callable[[], Any], files: Mapping[str, bytes] = {}
    ) -> Bundle:
        """For a network that has no shipped model."""
        import torch
        from safetensors.torch import save

        torch.manual_seed(0)
        module = build()
        for weight in module.parameters():
            if not weight.any():  # a layer that starts at zero would hide all that is before it
                torch.nn.init.normal_(weight, std=0.02)
        folder = self._scratch / f"untrained-{next(self._numbers)}"
        folder.mkdir()
        checksums = {}
        for name, content in {WEIGHTS: save(module.state_dict()), **files}.items():
            (folder / name).write_bytes(content)
            checksums[name] = hashlib.sha256(content).hexdigest()
        self.notes.add("seeded random weights: no model is shipped")
        own = {"name": folder.name, "config": config, "checksums": checksums}
        return Bundle(folder, self._store.open("hic-tads").manifest.model_copy(update=own))
