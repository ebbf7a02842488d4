"""SimCSP's nucleotide BERT: a new small one, one from the hub or a folder, or a stored model's."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import BertConfig, BertModel

from hexad.errors import BadInput
from hexad.models.pretrained import Pretrained, first_position
from hexad.models.store import Bundle
from hexad.runtime import load_weights
from hexad_splice.window.bert import TOKENIZER
from hexad_splice.window.config import Shape
from hexad_splice.window.networks import BertNetworks
from hexad_training.common.lora import latest_revision

VOCABULARY = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"NACGT")


class Encoder(NamedTuple):
    """A nucleotide BERT with its tokenizer."""

    networks: BertNetworks
    tokenizer: Tokenizer
    shape: Shape
    origin: str | None = None  # of one from outside the store


def new_encoder(length: int, layers: int, width: int) -> Encoder:
    """A base a token, as in SpliceBERT."""
    tokenizer = Tokenizer(models.WordLevel({x: i for i, x in enumerate(VOCABULARY)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(list(VOCABULARY[:5]))
    sizes: dict[str, Any] = {
        "vocab_size": len(VOCABULARY),
        "hidden_size": width,
        "num_hidden_layers": layers,
        "num_attention_heads": width // 32,
        "intermediate_size": 2 * width,
        "max_position_embeddings": length + 2,
        "attention_probs_dropout_prob": 0,  # it would rule out the fused attention kernel
        "initializer_range": width**-0.5,  # BERT's 0.02 suits a network ten times as wide
    }
    model = BertModel(BertConfig(**sizes))
    return _encoder(model, tokenizer, length, 0, 4)


def stored_encoder(bundle: Bundle) -> Encoder:
    if "bert" not in bundle.manifest.config:
        raise BadInput(f"{bundle.manifest.name} is no BERT; train on from it with splice-window")
    shape = Shape.model_validate(bundle.manifest.config["bert"])
    load_weights(bundle, networks := BertNetworks.of_shape(shape))
    return Encoder(networks, Tokenizer.from_buffer(bundle.read(TOKENIZER)), shape)


def outside_encoder(name: str, length: int) -> Encoder:
    folder = Path(name).expanduser()
    revision = None if folder.is_dir() else latest_revision(name)
    base = Pretrained(role="encoder", name=name, revision=revision, loader="AutoModel")
    model, given = base.load_base(folder)
    if not hasattr(given, "backend_tokenizer") or None in (given.pad_token_id, given.mask_token_id):
        raise BadInput(f"{name} needs a tokenizer.json with tokens for padding and masking")
    room = getattr(model.config, "max_position_embeddings", 10**6) - first_position(model) - 2
    if length > room:
        raise BadInput(f"{name} reads at most {room} tokens; use --set length={room}")
    tokenizer = given.backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    found = _encoder(model, tokenizer, length, given.pad_token_id, given.mask_token_id)
    sample = " ".join(["ACGTAC"[: found.shape.word or 6]] * 2)
    if given.unk_token_id in tokenizer.encode(sample, add_special_tokens=False).ids:
        raise BadInput(f"{name} has no tokens for A, C, G and T; choose a model of DNA")
    return found._replace(origin=f"{name}@{revision}" if revision else folder.resolve().name)


def _encoder(model: Any, tokenizer: Tokenizer, length: int, pad: int, mask: int) -> Encoder:
    """A vocabulary of all k-mers of one k is read as DNABERT's is; any other cuts for itself."""
    sizes = Counter(len(x) for x in tokenizer.get_vocab() if re.fullmatch("[ACGT]+", x.upper()))
    word, count = max(sizes.items(), default=(0, 0))
    config = model.config.to_dict() | {"_name_or_path": ""}  # a folder is no part of the model
    word = word if len(sizes) == 1 and count >= 4**word else 0
    shape = Shape(length=length, word=word, pad=pad, mask=mask, encoder=config)
    return Encoder(BertNetworks(model, pad), tokenizer, shape)
