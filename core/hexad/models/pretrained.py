"""Pretrained networks in a bundle: a base from the hub or a folder, and perhaps an adapter."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import orjson
from pydantic import ValidationError

from hexad.errors import Unavailable
from hexad.models import cache
from hexad.models.store import Bundle
from hexad.progress import say
from hexad.schema import Schema

# The bases whose results were measured to hold in half precision. Any other might overflow.
HOLD_IN_HALF = {
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "HuggingFaceTB/SmolLM2-360M",
    "distilbert/distilbert-base-uncased",
    "intfloat/e5-small-v2",
    "sentence-transformers/all-MiniLM-L6-v2",
}
# The large downloads of the shipped models, which are announced before they start.
GIGABYTES = {
    "FacebookAI/roberta-base": 0.5,
    "FacebookAI/xlm-roberta-base": 1.1,
    "HuggingFaceTB/SmolLM2-360M": 0.7,
    "HuggingFaceTB/SmolLM3-3B": 6.2,
    "distilbert/distilbert-base-uncased": 0.3,
    "google/flan-t5-base": 1.0,
    "intfloat/e5-small-v2": 0.1,
}
WEIGHTS = "model.safetensors"


class Converter(NamedTuple):
    """How a network is converted. If any of this changes, it is converted again."""

    function: str  # "module:function", given a folder, the bundle's, and the network as JSON
    version: int  # raise it when the function's result changes
    libraries: tuple[str, ...]  # that write or run the result, beside Torch and transformers


class Adapter(Schema):
    """A LoRA adapter's shape."""

    rank: int
    alpha: float
    modules: list[str]
    whole: list[str] = []  # modules that are trained and kept in full, such as a new head

    def attach(self, model: Any) -> Any:
        """The model with a new adapter of this shape, for training."""
        from peft import LoraConfig, get_peft_model

        shape = LoraConfig(
            r=self.rank,
            lora_alpha=self.alpha,  # type: ignore[arg-type]
            target_modules=self.modules,
            modules_to_save=self.whole or None,
        )
        return get_peft_model(model, shape)

    def merge(self, model: Any, weights: Mapping[str, Any]) -> Any:
        """Add an adapter, as peft saved it, to the model's linear layers. It needs no peft."""
        model.requires_grad_(False)
        for key, weight in weights.items():
            name = key.removeprefix("base_model.model.")
            if ".lora_A." in name:
                change = weights[key.replace(".lora_A.", ".lora_B.")].float() @ weight.float()
                own = model.get_parameter(name.replace(".lora_A.", "."))
                own += change * (self.alpha / self.rank)
            elif ".lora_B." not in name:
                model.get_parameter(name).copy_(weight)
        return model


class Pretrained(Schema):
    """Its files in a bundle are ROLE/adapter.safetensors and, if it has no revision, ROLE/base/."""

    role: str
    name: str
    revision: str | None = None  # a commit on the hub; a folder's model is copied into the bundle
    loader: str  # the class in transformers
    changes: dict[str, Any] = {}  # to the base's configuration
    adapter: Adapter | None = None

    @property
    def adapter_file(self) -> str:
        """Its adapter's name in the bundle."""
        return f"{self.role}/adapter.safetensors"

    @property
    def holds_in_half(self) -> bool:
        """Whether a GPU may run it in half precision."""
        return self.name in HOLD_IN_HALF

    def files(self, bundle: Bundle) -> dict[str, str]:
        """Its files' checksums."""
        checksums = bundle.manifest.checksums
        return {name: checksums[name] for name in checksums if name.startswith(f"{self.role}/")}

    def load(
        self, bundle: Bundle, *, merged: bool = True, dtype: str = "float32"
    ) -> tuple[Any, Any]:
        """The Torch model and its tokenizer. The `dtype` "auto" leaves the weights as stored."""
        if self.revision is None:
            for name in self.files(bundle):
                bundle.read(name)  # checks it
        model, tokenizer = self.load_base(bundle.folder / self.role / "base", dtype)
        if not self.adapter:
            return model, tokenizer
        from safetensors.torch import load

        weights = load(bundle.read(self.adapter_file))
        if merged:
            return self.adapter.merge(model, weights), tokenizer
        from peft import set_peft_model_state_dict

        model = self.adapter.attach(model)
        set_peft_model_state_dict(model, weights)
        return model.eval(), tokenizer

    def load_base(self, folder: Path, dtype: str = "float32") -> tuple[Any, Any]:
        """`folder` is used only if there is no revision."""
        with loading(self.name) as transformers:
            if size := self.gigabytes_missing():
                say(f"hexad: downloading {self.name}, {size} GB, from the Hugging Face hub")
            place = self.name if self.revision else folder
            given: dict[str, Any] = {"revision": self.revision, "trust_remote_code": False}
            loader = getattr(transformers, self.loader)
            model = loader.from_pretrained(place, dtype=dtype, **given, **self.changes)
            return model.eval(), transformers.AutoTokenizer.from_pretrained(place, **given)

    def gigabytes_missing(self) -> float:
        """What is still to be downloaded, if it is in `GIGABYTES`. The hub is not asked."""
        if not self.revision or self.name not in GIGABYTES:
            return 0
        from huggingface_hub import try_to_load_from_cache

        def cached(file: str) -> str | None:
            found = try_to_load_from_cache(self.name, file, revision=self.revision)
            return found if isinstance(found, str) else None

        files = [WEIGHTS]
        if index := cached(f"{WEIGHTS}.index.json"):
            files = list(orjson.loads(Path(index).read_bytes())["weight_map"].values())
        return 0 if all(map(cached, set(files))) else GIGABYTES[self.name]

    def converted(self, bundle: Bundle, converter: Converter) -> Path:
        """The folder in the cache that holds what `converter` made of this network."""
        libraries = {x: version(x) for x in ("torch", "transformers", *converter.libraries)}
        identity = [self.model_dump(), self.files(bundle), converter.version, libraries]
        source, described = str(bundle.folder), self.model_dump_json()
        return cache.built(self.name, identity, converter.function, source, described)


def gigabytes_missing(config: Any) -> float:
    """What the first run of a model downloads, for the networks anywhere in its config."""
    if not isinstance(config, dict):
        return 0
    with suppress(ValidationError):
        return Pretrained.model_validate(config).gigabytes_missing()
    return round(sum(map(gigabytes_missing, config.values())), 1)


def first_position(model: Any) -> int:
    """RoBERTa's family counts positions from after its padding token."""
    return getattr(getattr(model, "embeddings", None), "padding_idx", -1) + 1


@contextmanager
def loading(name: str) -> Iterator[Any]:
    """transformers, with progress bars on a terminal only, and its failures put into words."""
    import transformers

    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    if not sys.stderr.isatty():
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        yield transformers
    except (OSError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise Unavailable(
            f"{name} could not be loaded ({cause}); check its name, and that this machine "
            "reaches the Hugging Face hub or has the model in HF_HOME"
        ) from None
